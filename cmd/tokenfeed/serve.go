package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tokenfeed/tokenfeed/report"
	"github.com/tokenfeed/tokenfeed/server"
)

const tokenVariable = "TOKENFEED_TOKEN"

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [NAME=]DATASET...",
		Short: "Serve datasets and token files over gRPC",
		Long: "Serve datasets and token files over gRPC. A dataset's name is its base name, unless given as NAME=PATH.\n" +
			"Calls must carry the token in " + tokenVariable + ", if that is set.",
		Example: "  tokenfeed serve mag web --listen 127.0.0.1:7070\n  tokenfeed serve 'owt=data/train_*.bin' --dtype uint16 --eos-id 50256",
	}
	open := addOpenFlags(cmd)
	flags := cmd.Flags()
	address := flags.String("listen", "", "HOST:PORT or unix:PATH (default: a Unix socket that only this user can reach)")
	noAuth := flags.Bool("no-auth", false, "let anyone who can reach the port read the data")
	maxStreams := flags.Int("max-streams", server.DefaultMaxStreams, "most calls in progress")
	bufferMB := flags.Int("buffer-mb", server.DefaultBufferBytes>>20, "most memory for batches on their way to clients, in MB")
	private := flags.Bool("private", false, "serve only the parent process, which names paths on standard input")
	_ = flags.MarkHidden("private")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if min(*maxStreams, *bufferMB) < 1 || max(*maxStreams, *bufferMB) > 1<<20 {
			return errors.New("--max-streams and --buffer-mb must be from 1 to 1048576")
		}
		config := server.Config{MaxStreams: *maxStreams, BufferBytes: *bufferMB << 20}
		if *private {
			return server.ServePrivately(cmd.Context(), os.Stdin, os.Stdout, config)
		}
		if len(args) == 0 {
			return errors.New("there is nothing to serve\nhint: name one or more datasets")
		}
		config.StopGrace = time.Second
		if !*noAuth {
			config.Token = strings.TrimSpace(os.Getenv(tokenVariable))
		}
		catalog := server.NewCatalog()
		for _, arg := range args {
			name, path := nameAndPath(arg)
			dataset, err := open(path)
			if err != nil {
				return err
			}
			if name == "" {
				name = filepath.Base(dataset.Path)
			}
			if err := catalog.Add(name, dataset); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "serving %s as %q\n", report.Printable(dataset.Path), name)
		}
		listener, err := server.Listen(*address, config.Token, *noAuth)
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "listening on", report.Printable(server.Address(listener)))
		return server.Serve(cmd.Context(), listener, catalog, config)
	}
	return cmd
}

// nameAndPath reads [NAME=]PATH. A path may itself hold a "=", as partitioned folders do.
func nameAndPath(arg string) (name, path string) {
	name, path, named := strings.Cut(arg, "=")
	if _, err := os.Stat(arg); !named || err == nil || strings.Contains(name, "/") {
		return "", arg
	}
	return name, path
}

func relayCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "relay ADDRESS",
		Short:  "Make calls for a forked Python process, whose socket is standard input",
		Args:   cobra.ExactArgs(1),
		Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			owner, err := net.FileConn(os.Stdin)
			if err != nil {
				return err
			}
			return server.Relay(cmd.Context(), args[0], os.Getenv(tokenVariable), owner, owner)
		},
	}
}
