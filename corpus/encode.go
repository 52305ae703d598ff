package corpus

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/tokenfeed/tokenfeed/shards"
)

// Encode writes one line for each document: a JSON array of its ids, exactly
// as Hugging Face tokenizers gives them. So the tokenizer's template applies,
// no EOS is added, and special-token text is parsed unless the options say otherwise.
func Encode(ctx context.Context, o Options, out io.Writer) error {
	if o.Tokenizer == "" {
		return errors.New("there is no tokenizer\nhint: pass --tokenizer")
	}
	o.Task, o.SpecialTokens = shards.TaskClassify, cmp.Or(o.SpecialTokens, SpecialParsed)
	p, err := newPlan(ctx, o)
	if err != nil {
		return err
	}
	stages, buffer := &pipeline{plan: p}, bufio.NewWriterSize(out, 64<<10)
	var line []byte
	err = stages.run(ctx, func(b *batch) error {
		start := 0
		for _, e := range b.examples {
			line = appendIDs(line[:0], b.tokens[start:e.tokensEnd])
			if _, err := buffer.Write(line); err != nil {
				return err
			}
			start = e.tokensEnd
		}
		if len(b.rejects) > 0 {
			return fmt.Errorf("%s: %w", b.source.place(b.rejects[0].line), b.rejects[0].err)
		}
		defer stages.recycle(b)
		return b.err
	})
	return cmp.Or(err, buffer.Flush())
}

func appendIDs(line []byte, ids []uint32) []byte {
	line = append(line, '[')
	for i, id := range ids {
		if i > 0 {
			line = append(line, ',')
		}
		line = strconv.AppendUint(line, uint64(id), 10)
	}
	return append(line, ']', '\n')
}
