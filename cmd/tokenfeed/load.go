package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/build"
	"github.com/tokenfeed/tokenfeed/corpus/load"
	"github.com/tokenfeed/tokenfeed/loader"
)

// A loadRequest is what tokenfeed.load sends. It does not know which keywords are the build's and which
// are Dataset's, so it gives each in both forms.
type loadRequest struct {
	Inputs []string `json:"inputs"`
	// Repeatable lists the inputs whose rows can be sent twice.
	Repeatable []int `json:"repeatable"`
	Keywords   map[string]struct {
		Flags []string        `json:"flags"`
		Value json.RawMessage `json:"value"`
	} `json:"keywords"`
}

type loadReply struct {
	// Refusal says what is wrong with the keywords, and comes alone.
	Refusal  string   `json:"refusal,omitempty"`
	Folder   string   `json:"folder"`
	Splits   []string `json:"splits"`
	HoldFile string   `json:"hold_file"`
	// ForDataset names the keywords that the build did not take.
	ForDataset []string `json:"for_dataset"`
}

// loadCommand is what tokenfeed.load talks to. It reads a request and writes a reply, each a line of JSON.
// Lines before the reply ask for rows. It then holds the dataset until the client, which by then has a hold of
// its own, ends it. If its input ends, the client has died, and the work stops.
func loadCommand() *cobra.Command {
	return &cobra.Command{Use: "load", Hidden: true, RunE: func(command *cobra.Command, _ []string) error {
		var request loadRequest
		if err := json.NewDecoder(command.InOrStdin()).Decode(&request); err != nil {
			return err
		}
		ctx, stop := context.WithCancel(command.Context())
		defer stop()
		go func() {
			_, _ = io.Copy(io.Discard, command.InOrStdin())
			stop()
		}()
		replies := json.NewEncoder(command.OutOrStdout())
		reply, result, err := answerLoad(ctx, &request, replies, command.ErrOrStderr())
		if err != nil {
			return err
		}
		if err := replies.Encode(reply); err != nil || result == nil {
			return err
		}
		<-ctx.Done()
		result.Held.Release()
		return nil
	}}
}

// answerLoad runs the build command, and so takes every flag that it has, with the cache in place of a folder.
func answerLoad(
	ctx context.Context, request *loadRequest, replies *json.Encoder, messages io.Writer,
) (reply loadReply, result *load.Result, err error) {
	var command *cobra.Command
	started := false
	command = buildCommand(func(ctx context.Context, o corpus.Options) (*build.Summary, error) {
		started = true
		if quiet, _ := command.Flags().GetBool("quiet"); quiet {
			messages = io.Discard
		}
		waiting := func(builder string) { fmt.Fprintf(messages, "waiting for %s to build the dataset\n", builder) }
		r := load.Request{Options: o, Again: map[int]io.Reader{}, Program: programVersion(), Waiting: waiting}
		// Listing many files makes many small objects, which are costly to collect as often as a build's buffers.
		collectOften(400)
		r.Building = func() { collectOften(30) }
		for i, input := range o.Inputs {
			if input.Pipe != nil {
				o.Inputs[i].Pipe = askFirst(input, replies)
			}
			if slices.Contains(request.Repeatable, i) {
				r.Again[i] = askFirst(input, replies)
			}
		}
		if result, err = load.Load(ctx, r); err != nil {
			return nil, err
		}
		if result.Summary == nil {
			printNotes(messages, result.Notes)
		}
		return result.Summary, nil
	})
	flags, forDataset, err := request.sortKeywords(command)
	if err == nil {
		command.SilenceUsage, command.SilenceErrors = true, true
		command.SetOut(messages)
		command.SetErr(messages)
		command.SetArgs(slices.Concat(flags, []string{"--"}, request.Inputs))
		refuseLostValues(command)
		err = command.ExecuteContext(ctx)
	}
	switch {
	case err != nil && started:
		return reply, nil, err
	case err != nil:
		return loadReply{Refusal: err.Error()}, nil, nil
	}
	reply = loadReply{Folder: result.Folder, Splits: result.Splits, ForDataset: forDataset}
	if result.Held != nil {
		reply.HoldFile = result.Held.HoldFile()
	}
	return reply, result, nil
}

// sortKeywords gives the build's keywords as flags, and checks the others as options of a dataset.
func (r *loadRequest) sortKeywords(command *cobra.Command) (flags, forDataset []string, err error) {
	values := map[string]json.RawMessage{}
	for _, name := range slices.Sorted(maps.Keys(r.Keywords)) {
		flag := command.Flags().Lookup(strings.ReplaceAll(name, "_", "-"))
		// Both have pad_id. A dataset's does the same for any data, and needs no new build.
		if flag != nil && !flag.Hidden && name != "json" && name != "pad_id" {
			flags = append(flags, r.Keywords[name].Flags...)
		} else {
			values[name] = r.Keywords[name].Value
		}
	}
	options, _ := json.Marshal(values) // they were read as JSON
	err = loader.CheckOptions(string(options))
	if err != nil && strings.HasPrefix(err.Error(), "unknown option") {
		err = fmt.Errorf("%w, and the flags of \"tokenfeed build --help\"", err)
	}
	return flags, slices.AppendSeq([]string{}, maps.Keys(values)), err
}

// askedRows are sent only once they are read, so that a refusal uses up none and a cached table is sent once.
type askedRows struct {
	ask  func() error
	pipe io.Reader
}

func askFirst(input corpus.Input, replies *json.Encoder) io.Reader {
	ask := func() error { return replies.Encode(map[string]string{"send": input.Path}) }
	return askedRows{sync.OnceValue(ask), input.Pipe}
}

func (r askedRows) Read(data []byte) (int, error) {
	if err := r.ask(); err != nil {
		return 0, err
	}
	return r.pipe.Read(data)
}

// programVersion includes the commit, if the program was compiled in a checkout.
func programVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return version + " " + info.Main.Version
	}
	return version
}
