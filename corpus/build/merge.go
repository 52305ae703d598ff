package build

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/internal/check"
	"github.com/tokenfeed/tokenfeed/corpus/internal/convert"
	"github.com/tokenfeed/tokenfeed/corpus/internal/labels"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/corpus/internal/provenance"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/remote/store"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/write"
)

// MergeOptions say which parts to join.
type MergeOptions struct {
	// Parts are the parts' folders or URLs, or those that hold them, in any order.
	Parts     []string
	Out       string
	Overwrite bool
	// Rejects is where the parts' skipped records are listed. The default is beside Out.
	Rejects string
	// DeleteParts removes the parts once the dataset is published.
	DeleteParts bool
	// FromCopies says that the parts read equal copies of the inputs, whose times or versions differ.
	FromCopies bool
}

// Merge joins all parts of a build into the dataset that one build would have made. It links or
// copies their shards. If it fails, or the process dies, Out and the parts stay as they were.
func Merge(ctx context.Context, m MergeOptions) (*Summary, error) {
	o := corpus.Options{Out: m.Out, Overwrite: m.Overwrite, Rejects: m.Rejects}
	if err := cmp.Or(checkOutput(&o), check.ListPath(&o, "--rejects", m.Rejects)); err != nil {
		return nil, err
	}
	parts, err := readParts(ctx, m.Parts)
	if err != nil {
		return nil, err
	}
	if m.Rejects != "" && parts[0].recipe.Options.OnError != corpus.SkipOnError {
		return nil, errors.New("--rejects lists skipped records, and the parts were built to skip none\n" +
			"hint: leave it out")
	}
	if !m.FromCopies {
		if err := checkSameVersions(parts); err != nil {
			return nil, err
		}
	}
	summary, err := mergeParts(ctx, o, parts)
	if err != nil || !m.DeleteParts {
		return summary, err
	}
	for _, part := range parts {
		if err := part.Delete(ctx); err != nil {
			summary.Notes = append(summary.Notes, fmt.Sprintf("%s could not be deleted: %s", part, err))
		}
	}
	return summary, nil
}

func mergeParts(ctx context.Context, o corpus.Options, parts []*builtPart) (summary *Summary, err error) {
	p, err := planOfParts(ctx, o, parts[0])
	if err != nil {
		return nil, err
	}
	build, err := write.Begin(ctx, o.Out, o.Overwrite)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, build.Close()) }()
	existing, identity := build.Existing(), identifyParts(parts)
	var stored provenance.Recipe
	switch {
	case existing == nil:
	case existing.IsPart():
		return nil, fmt.Errorf("%q holds a part\nhint: choose another --out", store.Redact(o.Out))
	case json.Unmarshal(existing.Recipe, &stored) == nil && stored.Inputs.Parts == identity &&
		stored.Inputs.Appends == 0 && isIntact(ctx, o.Out, existing):
		return unchangedSummary(&o, existing), nil
	}
	if err := build.CheckOverwrite(); err != nil {
		return nil, err
	}
	m := &merger{writer: p.newWriter(build, startingShape{Shape: jointShape(parts)}), parts: parts}
	defer func() { _ = m.rejects.Close() }() // join reports its error
	m.inputs.Parts = identity
	if err := m.join(ctx); err != nil {
		return nil, err
	}
	return m.commit()
}

// planOfParts makes the plan that the parts followed, less its sources.
func planOfParts(ctx context.Context, o corpus.Options, first *builtPart) (p *plan, err error) {
	o.Recipe = first.recipe.Options
	p = &plan{Options: o, notes: first.report.Notes}
	tokenizerFiles, err := provenance.TakeTokenizer(ctx, &p.Options, first.Path, first.Tokenizer)
	if err != nil {
		return nil, err
	}
	return p, p.planExamples(ctx, tokenizerFiles)
}

func identifyParts(parts []*builtPart) (identity string) {
	first := parts[0].recipe
	shared := provenance.Recipe{
		Version: first.Version, Options: first.Options, Tokenizer: first.Tokenizer, Part: first.Part,
	}
	identity = provenance.Digest(string(shared.Encode()))
	for _, part := range parts {
		for _, split := range part.Splits {
			for _, shard := range split.Shards {
				identity = provenance.Digest(identity, split.Name, shard.Hash, shard.Fingerprint.String())
			}
		}
	}
	return identity
}

// jointShape is the shape that one build would have come to. Parts differ in theirs only where
// the start of the input wrongShape, and a later record then changed the shape of its own part.
func jointShape(parts []*builtPart) (s convert.Shape) {
	rank := func(label format.Field) int {
		return slices.Index([]format.Field{format.FieldValue, format.FieldClasses}, label)
	}
	for _, part := range parts {
		r := part.report
		s.LossMask = s.LossMask || r.LossMask
		s.Pairs = s.Pairs || r.Pairs
		if s.Label == "" || rank(r.Label) > rank(s.Label) {
			s.Label = r.Label
		}
	}
	return s
}

// A merger replays the parts' reports into a writer, which then commits as if it had written every example.
type merger struct {
	*writer
	parts []*builtPart
}

func (m *merger) join(ctx context.Context) error {
	for _, part := range m.parts {
		if err := m.addCounts(part); err != nil {
			return err
		}
	}
	if err := m.addSources(); err != nil {
		return err
	}
	for _, name := range m.parts[0].report.Order {
		if err := m.addGroup(ctx, name); err != nil {
			return err
		}
	}
	return m.rejects.Close()
}

// addCounts takes in all of a part that is not about one source or one group.
func (m *merger) addCounts(part *builtPart) error {
	r := part.report
	for _, s := range r.Sources {
		source := &pipeline.Source{
			Source: records.Streamed(nil, fmt.Sprintf("%q", s.Name)),
			ByRow:  s.Rows, DecimalComma: s.DecimalComma, ClassNames: s.ClassNames,
		}
		source.Path, source.Relative, source.Split, source.Size = s.Name, s.Origin, s.Split, s.Size
		source.Selection = s.Selection
		if s.Continues {
			source.Within = part.PartName.String()
		}
		part.sources = append(part.sources, source)
	}
	m.tally.Add(r.Tally)
	m.inputs.Unused.Add(r.Unused...)
	m.plan.schema.Templates.AddPresence(r.Presence)
	m.cleaned.Add(r.Cleaned)
	m.dropped += r.Dropped
	m.plan.schema.Inherited = r.Inherited
	m.labels.sawFraction = m.labels.sawFraction || r.Fraction
	if compressed, _ := part.Compression(); compressed {
		m.build.Compression = format.Zstd
	}
	for i := 0; i < len(r.Origins) && m.shape.Label != format.FieldValue; i++ {
		class, err := m.classAt(part.sources[r.Origins[i].Source], r.Origins[i].Line, []byte(part.Labels.Names[i]))
		if err != nil {
			return err
		}
		part.classes = append(part.classes, class)
	}
	if r.Rejects.Cut {
		m.plan.notes = append(m.plan.notes,
			fmt.Sprintf("the list of skipped records has only the first of part %s", part.PartName))
	}
	return m.rejects.AddReport(r.Rejects)
}

// addSources puts each file together from its cuts, and ends it as one build would.
func (m *merger) addSources() error {
	var sources []*pipeline.Source
	var ends []*fileReport
	for _, part := range m.parts {
		for i, r := range part.report.Sources {
			if r.Continues && ends != nil {
				sources[len(sources)-1].Size += r.Size
			} else {
				sources = append(sources, part.sources[i])
				ends = append(ends, &fileReport{End: pipeline.End{
					Format: r.Format, Seems: r.Seems, Digest: cmp.Or(r.Digest, r.Checksum.Sample), Checksum: r.Checksum,
				}})
			}
			end := ends[len(ends)-1]
			var linesBefore int64
			if r.OwnLines {
				linesBefore = end.Lines
			}
			end.Lines = linesBefore + r.Lines
			if i == 0 { // only a part's first file can have begun in another
				part.Start = format.Origin{File: int64(len(sources) - 1), Line: linesBefore}
			}
			if r.Continues {
				if !end.Checksum.Join(r.Checksum) {
					return fmt.Errorf("%s read another %q than the part before it\n"+
						"hint: build every part from the same files", part, r.Name)
				}
				r.Marks.Comma.Line, r.Marks.Point.Line = 0, 0 // they count from the cut
			}
			end.marks.Add(r.Marks)
			end.edges.Extend(r.Edges)
			end.Notes = append(end.Notes, r.Notes...)
		}
	}
	for i, source := range sources {
		if err := m.endSource(source, ends[i]); err != nil {
			return err
		}
	}
	for _, source := range sources {
		m.plan.sources = append(m.plan.sources, source.Source)
	}
	return nil
}

func (m *merger) addGroup(ctx context.Context, name string) error {
	var parts []*builtPart
	var pieces []*groupReport
	m.group = group{name: name}
	for _, part := range m.parts {
		groups := part.report.Groups
		if i := slices.IndexFunc(groups, func(g groupReport) bool { return g.Name == name }); i >= 0 {
			parts = append(parts, part)
			pieces = append(pieces, &groups[i])
			m.group.labelled = m.group.labelled || groups[i].Unlabelled == nil
		}
	}
	if pieces != nil {
		if err := m.openTargets(); err != nil {
			return err
		}
	}
	for i, piece := range pieces {
		if err := cmp.Or(ctx.Err(), m.addPiece(ctx, parts[i], piece)); err != nil {
			return err
		}
	}
	for _, source := range m.plan.sources {
		if source.Split == name {
			m.inputs.Last = source
		}
	}
	return m.endGroup()
}

// addPiece adds what one part has of the group.
func (m *merger) addPiece(ctx context.Context, part *builtPart, piece *groupReport) error {
	if len(piece.Splits) != len(m.group.targets) {
		return fmt.Errorf("%s has other splits than its options give\nhint: build the part again", part)
	}
	var examples int64
	for _, split := range piece.Splits {
		examples += split.Examples
	}
	if start := piece.Unlabelled; start != nil && m.group.labelled {
		return m.rejectUnlabelled(unlabelledRecords{examples, piece.Withheld, part.sources[start.Source], start.Line})
	}
	m.written += examples
	r := part.report
	if r.LossMask != m.shape.LossMask || r.Pairs != m.shape.Pairs || m.group.labelled && r.Label != m.shape.Label {
		return m.rewrite(ctx, part, piece)
	}
	for i, target := range m.group.targets {
		if split := &piece.Splits[i]; split.Examples > 0 {
			if err := target.writer.Borrow(part.Part, part.classes, split.LargestID); err != nil {
				return err
			}
			target.addReport(split, part.classes)
		}
	}
	return nil
}

// rewrite gives a piece's examples the joint shape.
func (m *merger) rewrite(ctx context.Context, part *builtPart, piece *groupReport) error {
	reshape, err := m.reshaper(part)
	if err != nil {
		return err
	}
	pager := shards.NewPager()
	defer pager.Close()
	dataset, err := part.Open(pager)
	if err != nil {
		return err
	}
	for i, target := range m.group.targets {
		if piece.Splits[i].Examples == 0 {
			continue
		}
		split, err := dataset.Split(target.name)
		if err == nil {
			err = split.EachExample(ctx, func(example *format.Example) error { return target.add(reshape(example)) })
		}
		if err != nil {
			return err
		}
	}
	const note = "some parts were rewritten, since only later records showed what examples carry; " +
		"--label-type or --loss-mask spares that"
	if !slices.Contains(m.plan.notes, note) {
		m.plan.notes = append(m.plan.notes, note)
	}
	return nil
}

func (m *merger) reshaper(part *builtPart) (func(*format.Example) *format.Example, error) {
	r := part.report
	if r.Label == format.FieldValue && m.shape.Label != r.Label {
		return nil, fmt.Errorf("the labels of %s are real numbers, and those of another part are lists\n"+
			"hint: build the parts with --label-type", part)
	}
	var values []float32
	for i := 0; i < len(r.Origins) && m.shape.Label == format.FieldValue; i++ {
		value, err := labels.ParseValue([]byte(part.Labels.Names[i]))
		if err != nil {
			return nil, part.sources[r.Origins[i].Source].ErrorAt(r.Origins[i].Line, err)
		}
		values = append(values, float32(value))
	}
	var ones []byte
	var class [1]uint32
	return func(example *format.Example) *format.Example {
		example.Origin = part.Place(example.Origin)
		if m.shape.Pairs && !r.Pairs {
			example.Boundary = len(example.Tokens)
		}
		switch {
		case m.shape.LossMask:
			for len(ones) < len(example.Tokens) {
				ones = append(ones, 1)
			}
			example.LossMask = ones[:len(example.Tokens)]
		case r.Label == format.FieldClasses:
			for i, own := range example.Classes {
				example.Classes[i] = part.classes[own]
			}
			slices.Sort(example.Classes)
		case r.Label != format.FieldClass || !m.group.labelled:
		case m.shape.Label == format.FieldValue:
			example.Value = values[example.Class]
		default:
			class[0] = part.classes[example.Class]
			example.Class, example.Classes = class[0], class[:]
		}
		return example
	}, nil
}
