// Driver lets the Python tests call the tokenizer package. It answers each JSON
// request on its standard input with one line of JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"

	"github.com/tokenfeed/tokenfeed/remote/hub"
	"github.com/tokenfeed/tokenfeed/tokenizer"
)

type request struct {
	Load        string // a name or a path, which later requests go on using
	WithSpecial *struct{ EOS, Pad string }
	Encode      []string
	AsText      bool
	Decode      [][]uint32
	Describe    bool
}

type driver struct {
	tokenizer *tokenizer.Tokenizer
	// encoders outlive a request, so that their caches are tested too.
	encoders map[bool]*tokenizer.Encoder
}

func main() {
	var d driver
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var r request
		if err := in.Decode(&r); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		result, err := d.answer(r)
		reply := map[string]any{"result": result}
		if err != nil {
			reply["error"] = err.Error()
		}
		if err := out.Encode(reply); err != nil {
			log.Fatal(err)
		}
	}
}

func (d *driver) answer(r request) (result any, err error) {
	switch {
	case r.Load != "":
		files, err := hub.Tokenizer(context.Background(), r.Load)
		if err != nil {
			return nil, err
		}
		d.encoders = map[bool]*tokenizer.Encoder{}
		d.tokenizer, err = tokenizer.Load(files)
		return nil, err
	case r.WithSpecial != nil:
		clear(d.encoders)
		d.tokenizer, err = d.tokenizer.WithSpecial(r.WithSpecial.EOS, r.WithSpecial.Pad)
		return nil, err
	case r.Describe:
		return d.describe(), nil
	case r.Decode != nil:
		texts := []string{}
		for _, ids := range r.Decode {
			texts = append(texts, d.tokenizer.Decode(ids))
		}
		return texts, nil
	}
	if d.encoders[r.AsText] == nil {
		d.encoders[r.AsText] = d.tokenizer.NewEncoder(!r.AsText)
	}
	ids := make([][]uint32, len(r.Encode))
	for i, text := range r.Encode {
		if ids[i], err = d.encoders[r.AsText].Append([]uint32{}, []byte(text)); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func (d *driver) describe() map[string]any {
	t, files := d.tokenizer, map[string]string{}
	for name, data := range t.Files() {
		files[name] = string(data)
	}
	return map[string]any{
		"special": t.Special(), "special_ids": t.SpecialIDs(), "size": t.Size(), "files": files,
		"one": t.Template(false), "pair": t.Template(true),
	}
}
