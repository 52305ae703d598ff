package loader

import "testing"

func TestARunHasABoundedNumberOfTexts(t *testing.T) {
	for _, texts := range []int{2, 128, 129, MaxNegatives + 2} {
		for stepRows := int64(1); stepRows*int64(texts) <= MaxStepTexts; stepRows += 1 + stepRows/8 {
			rows := runLength(stepRows, texts)
			if rows%stepRows != 0 || rows < fewestRunSteps*stepRows || rows*int64(texts) > runTexts {
				t.Errorf("steps of %d rows of %d texts have runs of %d rows", stepRows, texts, rows)
			}
		}
	}
}
