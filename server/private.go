package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc/status"

	"github.com/tokenfeed/tokenfeed/internal/cache"
	"github.com/tokenfeed/tokenfeed/internal/machine"
	"github.com/tokenfeed/tokenfeed/shards"
)

// An opening asks a private server to offer a path. It comes over the owner's pipe, so that no
// call on the socket ever names a path.
type opening struct {
	Path string `json:"path"`
	// Name is the one that an earlier opening gave, if any. A server that knows it opens nothing.
	Name string `json:"name"`
	// Environment comes with a URL, since the owner may have set credentials after the server started.
	Environment map[string]string `json:"environment"`
	shards.Options
}

type privateReply struct {
	Address string `json:"address,omitempty"`
	Name    string `json:"name,omitempty"`
	// Path is the one asked for, without a URL's secrets.
	Path string `json:"path,omitempty"`
	// HoldFile is what the owner must lock to keep the dataset, if that lies in the cache.
	HoldFile string `json:"hold_file,omitempty"`
	Error    string `json:"error,omitempty"`
}

// ServePrivately serves the process that started this one, and ends with it. It writes a line of
// JSON with its address, and then answers each line that names a path with the dataset's name.
func ServePrivately(ctx context.Context, requests io.Reader, replies io.Writer, config Config) error {
	owner := os.Getppid()
	machine.WakeWhenOrphaned()
	dir, err := os.MkdirTemp(socketHome(), "tokenfeed-")
	if err != nil {
		// The owner shows this in place of an address. Its standard error may be out of sight, as in a notebook.
		problem := fmt.Sprintf("cannot make a folder for the server's socket: %s\n"+
			"hint: set TMPDIR to a folder that you can write to", err)
		return json.NewEncoder(replies).Encode(privateReply{Error: problem})
	}
	defer os.RemoveAll(dir)
	listener, err := listenUnix(filepath.Join(dir, "socket"))
	if err != nil {
		return err
	}
	if config.direct, err = listenUnix(filepath.Join(dir, "fetch")); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	catalog := NewCatalog()
	pager := shards.NewPrivatePager()
	defer pager.Close()
	go func() {
		defer stop()
		answerOpenings(ctx, requests, json.NewEncoder(replies), catalog, pager, Address(listener))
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

func answerOpenings(
	ctx context.Context, requests io.Reader, replies *json.Encoder,
	catalog *Catalog, pager *shards.Pager, address string,
) {
	decoder := json.NewDecoder(requests)
	for reply := (privateReply{Address: address}); replies.Encode(reply) == nil; {
		line, err := catalog.nextOpening(decoder)
		if err != nil {
			return
		}
		if name, dataset, err := catalog.addPath(ctx, pager, line); err != nil {
			reply = privateReply{Error: err.Error()}
		} else {
			reply = privateReply{Name: name, Path: dataset.Path, HoldFile: holdFileOf(dataset.Path)}
		}
	}
}

// holdFileOf returns "" for a path outside the cache. The server keeps no hold itself, as it never closes a dataset.
func holdFileOf(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return ""
	}
	held, _ := cache.Hold(target) // a cache that cannot be written to can still be read
	if held == nil {
		return ""
	}
	defer held.Release()
	return held.HoldFile()
}

// nextOpening first carries out any lines that release a dataset by its name. They get no reply.
func (c *Catalog) nextOpening(decoder *json.Decoder) (json.RawMessage, error) {
	for {
		var line json.RawMessage
		if err := decoder.Decode(&line); err != nil {
			return nil, err
		}
		var request struct{ Release string }
		_ = json.Unmarshal(line, &request) // addPath refuses a line that is neither
		if request.Release == "" {
			return line, nil
		}
		c.release(request.Release)
	}
}

func (c *Catalog) addPath(
	ctx context.Context, pager *shards.Pager, request json.RawMessage,
) (name string, _ *shards.Dataset, _ error) {
	var o opening
	if err := json.Unmarshal(request, &o); err != nil {
		return "", nil, errors.New("dtype must be the name of a type, and eos_id a whole number")
	}
	name = cmp.Or(o.Name, fmt.Sprintf("%.8x", sha256.Sum256(request)))
	c.keep(name)
	e, err := c.entry(name)
	switch {
	case err != nil:
		e, err = c.openPath(ctx, pager, name, o)
	case o.Name == "":
		// A new Dataset learns here that its files are gone. A call would wait for them, as in an outage.
		if _, err = e.refresh(ctx); err != nil {
			err = errors.New(status.Convert(err).Message())
		}
	}
	if err != nil {
		return "", nil, err
	}
	e.justOpened.Store(o.Name == "") // a name comes from a client that has opened it before
	return name, e.dataset.Load(), nil
}

func (c *Catalog) openPath(ctx context.Context, pager *shards.Pager, name string, o opening) (*entry, error) {
	if o.Environment != nil {
		adoptEnvironment(o.Environment)
	}
	dataset, err := shards.Open(ctx, pager, o.Path, o.Options)
	if err != nil {
		return nil, err
	}
	if !dataset.IsForeign() && o.Options != (shards.Options{}) {
		return nil, fmt.Errorf("%s is a built dataset, and dtype and eos_id describe other tools' files\n"+
			"hint: leave them out", dataset.Path)
	}
	e := newEntry(dataset)
	e.checked.Store(new(time.Now()))
	return e, c.add(name, e)
}

// adoptEnvironment never clears the environment, which calls in progress may be reading.
func adoptEnvironment(variables map[string]string) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if _, kept := variables[name]; !kept {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range variables {
		_ = os.Setenv(name, value)
	}
}
