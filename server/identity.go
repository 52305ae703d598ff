package server

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"google.golang.org/grpc/codes"

	"github.com/tokenfeed/tokenfeed/loader"
	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
	"github.com/tokenfeed/tokenfeed/shards"
)

// opened are rows that a server has ready, with what tells them from any others.
type opened struct {
	*loader.Rows
	// name is the dataset's, or "mixture".
	name    string
	sources []*opened
	// identity is the same on every replica. It has a hash for each aspect, so that a refusal can
	// say what differs. It ends with the data's size, by which the rows are found after an append.
	identity string
	// keyed is the dataset whose address is in the catalog's key.
	keyed *shards.Dataset
	// revisions has one entry, for this copy of the files, if they are another tool's.
	revisions map[uint64]uint64
	// turns has a token for each call that is collating these rows.
	turns chan struct{}
}

func newOpened(name string, rows *loader.Rows, sources []*opened) *opened {
	o := &opened{Rows: rows, name: name, sources: sources, turns: newTurns()}
	d := rows.Dataset
	var tokenizer string
	if d.Tokenizer != nil {
		tokenizer = d.Tokenizer.Hash
	}
	host, _ := os.Hostname()
	place, times, data := []string{host}, d.Revision, []string{rows.Identity}
	if len(sources) > 0 {
		o.name = "mixture"
	} else {
		place = append(place, d.Path)
	}
	for _, source := range sources {
		place, data = append(place, source.Dataset.Path), append(data, source.identity)
		times += source.Dataset.Revision
	}
	if times != "" {
		o.revisions = map[uint64]uint64{hash(place): hash(times)}
	}
	o.identity = fmt.Sprintf("%08x-%08x-%08x-%016x",
		uint32(hash(tokenizer)), uint32(hash(d.Labels)), uint32(hash(rows.Options)),
		hash(data, d.Labels, rows.Options, d.Task, d.Special, d.Template, d.KeptTensors(), d.Continuations))
	if len(sources) == 0 {
		size := rows.Size()
		o.identity += fmt.Sprintf(sizeMark+sizeFormat, size.Examples, size.Labels, size.LargestID)
	}
	return o
}

// hasOpened reports whether the client has seen just these token files here.
func hasOpened(part *pb.Selection, d *shards.Dataset) bool {
	if len(part.GetRevisions()) == 0 {
		return false
	}
	host, _ := os.Hostname()
	times, seen := part.GetRevisions()[hash([]string{host, d.Path})]
	return seen && times == hash(d.Revision)
}

const sizeMark, sizeFormat = "+", "%d-%d-%d"

func sizeIn(identity string) (size loader.Size, ok bool) {
	_, text, _ := strings.Cut(identity, sizeMark)
	_, err := fmt.Sscanf(text, sizeFormat, &size.Examples, &size.Labels, &size.LargestID)
	return size, err == nil
}

// openedIdentity is empty while a client is opening the rows. It may then give a size alone, to make a view of data
// that it opened before an append.
func openedIdentity(selection *pb.Selection) string {
	if identity := selection.GetIdentity(); !strings.HasPrefix(identity, sizeMark) {
		return identity
	}
	return ""
}

func hash(values ...any) uint64 {
	text, _ := json.Marshal(values)
	return xxh3.Hash(text)
}

// check fails unless these are the rows that the client opened, here or on a replica.
func (o *opened) check(ctx context.Context, selection *pb.Selection) error {
	for i, source := range selection.GetSources() {
		if err := o.sources[i].check(ctx, source); err != nil {
			return err
		}
	}
	what := o.Dataset.Path
	if len(o.sources) > 0 {
		what = "the mixture"
	}
	if want := openedIdentity(selection); want != "" && want != o.identity {
		wanted, own := strings.SplitN(want+"---", "-", 4), strings.Split(o.identity, "-")
		options, _ := json.Marshal(o.Options)
		switch {
		case wanted[0] != own[0]:
			return otherData(what, "another tokenizer", "")
		case wanted[1] != own[1]:
			return otherData(what, "other labels", "")
		case wanted[2] != own[2]:
			return otherData(what, "other data or defaults", "its options resolve to "+string(options))
		}
		return otherData(what, "other data", "")
	}
	for place, times := range o.revisions {
		if then, seen := selection.GetRevisions()[place]; seen && then != times {
			return failure(codes.DataLoss, fmt.Errorf("%s was modified after it was opened\n"+
				"hint: restore it with its times, or open it again and start a new run", what))
		}
	}
	return o.checkCopy(ctx, selection)
}

// checkCopy compares other tools' files with those that the client opened on another replica.
func (o *opened) checkCopy(ctx context.Context, selection *pb.Selection) error {
	d := o.Dataset
	if want := selection.GetDigest(); want != "" {
		own, err := d.Digest(ctx)
		if err != nil {
			return failure(codes.DataLoss, err)
		}
		if own != want {
			return otherData(d.Path, "other data", "")
		}
		return nil
	}
	known := slices.Collect(maps.Values(selection.GetRevisions()))
	if !d.IsForeign() || len(known) == 0 || slices.Contains(known, hash(d.Revision)) || o.Options.TrustCopy {
		return nil
	}
	return failure(codes.Aborted, fmt.Errorf("%s has other modification times than the files that were opened, and was not compared with them\n"+
		"hint: copy the files with their times (cp -p, rsync -t), or if they are a true copy, open the Dataset with trust_copy=True", d.Path))
}

// otherData refuses a call that another replica may serve.
func otherData(what, difference, detail string) error {
	if detail != "" {
		first, _, _ := strings.Cut(detail, "\n")
		detail = " (" + first + ")"
	}
	return failure(codes.Aborted, fmt.Errorf("%s has %s than was opened%s: it was rebuilt or modified, lacks an append, or is not a copy\n"+
		"hint: serve the data that was opened, or open it again and start a new run", what, difference, detail))
}
