package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/shards"
)

// An opening asks a private server to offer a path. It comes over the owner's pipe, so that no
// call on the socket ever names a path.
type opening struct {
	Path string `json:"path"`
	shards.Options
}

type privateReply struct {
	Address string `json:"address,omitempty"`
	Name    string `json:"name,omitempty"`
	Error   string `json:"error,omitempty"`
}

// ServePrivately serves the process that started this one, and ends with it. It writes a line of
// JSON with its address, and then answers each line that names a path with the dataset's name.
func ServePrivately(ctx context.Context, requests io.Reader, replies io.Writer, config Config) error {
	owner := os.Getppid()
	dir, err := os.MkdirTemp(socketHome(), "tokenfeed-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	listener, err := listenUnix(filepath.Join(dir, "socket"))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	catalog := NewCatalog()
	go func() {
		defer stop()
		answerOpenings(requests, json.NewEncoder(replies), catalog, Address(listener))
	}()
	// The pipe outlives an owner whose forked children hold it open.
	go func() {
		defer stop()
		for ctx.Err() == nil && os.Getppid() == owner {
			time.Sleep(250 * time.Millisecond)
		}
	}()
	return Serve(ctx, listener, catalog, config)
}

func answerOpenings(requests io.Reader, replies *json.Encoder, catalog *Catalog, address string) {
	decoder := json.NewDecoder(requests)
	for reply := (privateReply{Address: address}); replies.Encode(reply) == nil; {
		var line json.RawMessage
		if decoder.Decode(&line) != nil {
			return
		}
		reply = privateReply{Name: fmt.Sprintf("%016x", xxh3.Hash(line))}
		if err := catalog.addPath(reply.Name, line); err != nil {
			reply = privateReply{Error: err.Error()}
		}
	}
}

func (c *Catalog) addPath(name string, request json.RawMessage) error {
	if _, err := c.entry(name); err == nil {
		return nil
	}
	var o opening
	if err := json.Unmarshal(request, &o); err != nil {
		return errors.New("dtype must be the name of a type, and eos_id a whole number")
	}
	dataset, err := shards.Open(o.Path, o.Options)
	if err != nil {
		return err
	}
	return c.Add(name, dataset)
}
