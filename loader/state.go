package loader

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

const stateVersion = 1

// content is all that decides the rows. Saved states hold it, so its hashes never change.
type content struct {
	Data      string     `json:"data"`
	Examples  int64      `json:"examples"`
	Tokens    int64      `json:"tokens"`
	Tokenizer string     `json:"tokenizer"`
	Labels    string     `json:"labels"`
	Options   RowOptions `json:"options"`
}

type state struct {
	Version int `json:"version"`
	content
	Shuffle bool   `json:"shuffle"`
	Seed    uint64 `json:"seed"`
	Cursor
}

func (r *Rows) describeContent() content {
	c := content{Data: r.split.Fingerprint, Examples: r.Examples, Tokens: r.Tokens, Options: r.Options.RowOptions}
	if tokenizer := r.Dataset.Tokenizer; tokenizer != nil {
		c.Tokenizer = tokenizer.Hash
	}
	if labels := r.Dataset.Labels; labels != nil {
		hash := xxh3.New()
		fmt.Fprintf(hash, "%s %d\x00%s", labels.Type, labels.Count, strings.Join(labels.Names, "\x00"))
		c.Labels = fmt.Sprintf("%016x", hash.Sum64())
	}
	return c
}

// State is the JSON that restores a run at a cursor, on any world size and batch size. A client
// may advance its epoch and position.
func (o *Order) State(at Cursor) string {
	return mustJSON(state{stateVersion, o.Rows.content, o.Schedule.Shuffle, *o.Schedule.Seed, at})
}

// Restore checks that a state belongs to these rows, and returns the order that continues it and
// its cursor. The state's seed stands in for one that was not given.
func (o *Order) Restore(text string) (*Order, Cursor, error) {
	var required struct{ Version, Epoch, Position *int64 }
	_ = json.Unmarshal([]byte(text), &required)
	if version := valueOr(required.Version, 0); version > stateVersion {
		return nil, Cursor{}, fmt.Errorf("the state has version %d, and this tokenfeed reads up to version %d\nhint: upgrade tokenfeed", version, stateVersion)
	}
	var saved state
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&saved); err != nil {
		return nil, Cursor{}, fmt.Errorf("this is not a state that this tokenfeed can read: %w\nhint: pass what state_dict() returned", err)
	}
	if required.Version == nil || required.Epoch == nil || required.Position == nil {
		return nil, Cursor{}, fmt.Errorf("the state lacks its version, epoch or position\nhint: pass what state_dict() returned")
	}
	restored := *o
	if !o.seedGiven {
		restored.Schedule.Seed = &saved.Seed
	}
	if differences := restored.differences(saved); len(differences) > 0 {
		return nil, Cursor{}, fmt.Errorf("the state does not fit this loader: %s\nhint: resume with the data and options of the saved run, or start afresh without the state",
			strings.Join(differences, "; "))
	}
	at, err := restored.Seek(saved.Cursor, 0)
	return &restored, at, err
}

func (o *Order) differences(saved state) (found []string) {
	now := o.Rows.content
	differ := func(what string, then, now any) {
		if then != now {
			found = append(found, fmt.Sprintf("%s was %v and is now %v", what, then, now))
		}
	}
	amount := func(c content) string {
		return fmt.Sprintf("%d examples of %d tokens (fingerprint %q)", c.Examples, c.Tokens, c.Data)
	}
	differ("the data", amount(saved.content), amount(now))
	differ("the tokenizer", fmt.Sprintf("%q", saved.Tokenizer), fmt.Sprintf("%q", now.Tokenizer))
	differ("the hash of the label names", fmt.Sprintf("%q", saved.Labels), fmt.Sprintf("%q", now.Labels))
	before, after := optionValues(saved.Options), optionValues(now.Options)
	names := maps.Clone(before)
	maps.Copy(names, after)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		differ(name, optionText(before[name]), optionText(after[name]))
	}
	differ("shuffle", saved.Shuffle, o.Schedule.Shuffle)
	differ("seed", saved.Seed, *o.Schedule.Seed)
	return found
}

func optionValues(options RowOptions) (values map[string]json.RawMessage) {
	_ = json.Unmarshal([]byte(mustJSON(options)), &values)
	return values
}

func optionText(value json.RawMessage) string {
	if value == nil {
		return "not set"
	}
	return string(value)
}
