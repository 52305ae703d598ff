package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tokenfeed/tokenfeed/remote/internal/transfer"
	"github.com/tokenfeed/tokenfeed/remote/store"
)

// mostPages, of a thousand entries each, is well above the hub's own limits.
const mostPages = 5000

// IsURL tells an hf:// address from anything else.
func IsURL(s string) bool { return len(s) >= 5 && strings.EqualFold(s[:5], "hf://") }

// DatasetFiles returns, sorted by name, the files at hf://datasets/owner/name[@revision]/path,
// where the path is a file, a folder, a glob or nothing. All come from the one
// commit that the revision is at now. They are streamed, and never cached.
func DatasetFiles(ctx context.Context, address string) ([]store.Object, error) {
	return datasetFiles(ctx, readSettings(), address)
}

func datasetFiles(ctx context.Context, s settings, address string) ([]store.Object, error) {
	shown := store.Redact(address)
	r, pattern, ok := parseDataset(address)
	if !ok {
		return nil, fmt.Errorf("%q is not the address of a dataset's files\n"+
			"hint: write it like hf://datasets/owner/name/data/*.parquet, with any @revision after the name", shown)
	}
	if s.offline {
		return nil, fmt.Errorf("cannot read %q offline\nhint: unset HF_HUB_OFFLINE, or name files on this machine", shown)
	}
	c, err := newClient(s, r.name)
	if err != nil {
		return nil, err
	}
	commit, err := c.datasetCommit(ctx, r.revision)
	if err != nil {
		return nil, explainDataset(err, shown)
	}
	entries, err := c.datasetEntries(ctx, commit, pattern)
	if err != nil {
		return nil, explainDataset(err, shown)
	}
	root := strings.TrimSuffix(address, pattern)
	folder, err := store.OpenFixed(ctx, c.origin.JoinPath("datasets", r.name, "resolve", commit), "hf"+root[2:], c.authorized)
	if err != nil {
		return nil, err
	}
	objects := make([]store.Object, len(entries))
	for i, e := range entries {
		if objects[i], err = folder.Listed(e.Path, e.Size, e.OID); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(objects, func(a, b store.Object) int { return strings.Compare(a.Name, b.Name) })
	return store.Select(objects, pattern, shown)
}

// parseDataset reads an address as huggingface_hub does: a "/" in a revision is
// written %2F, except in refs/convert/NAME and refs/pr/NUMBER.
func parseDataset(address string) (r repo, pattern string, ok bool) {
	parts := strings.Split(address, "/")
	if !IsURL(address) || len(parts) < 5 || parts[2] != "datasets" {
		return r, "", false
	}
	name, path := parts[3]+"/"+parts[4], parts[5:]
	if strings.HasSuffix(name, "@refs") && len(path) >= 2 &&
		(path[0] == "convert" || path[0] == "pr" && strings.Trim(path[1], "0123456789") == "") {
		name, path = name+"/"+path[0]+"/"+path[1], path[2:]
	}
	name, revision, pinned := strings.Cut(name, "@")
	if revision, _ = url.PathUnescape(revision); !pinned {
		revision = "main"
	}
	r, ok = parseRepo(name)
	r.revision = revision
	ok = ok && strings.Contains(name, "/") && strings.Trim(revision, ".") != "" && !slices.Contains(path, "..")
	return r, strings.Join(path, "/"), ok
}

func (c *client) datasetCommit(ctx context.Context, revision string) (string, error) {
	var info struct{ SHA string }
	_, err := c.getJSON(ctx, c.datasetAPI()+"/revision/"+url.PathEscape(revision)+"?expand=sha", &info)
	if err == nil && !isCommit(info.SHA) {
		err = errors.New("the hub names no commit")
	}
	return info.SHA, err
}

func (c *client) datasetAPI() string { return c.endpoint + "/api/datasets/" + c.name }

type entry struct {
	Type, Path, OID string
	Size            int64
}

// datasetEntries returns at least the files that a pattern names. It goes no
// deeper than it must, since some datasets have hundreds of thousands.
func (c *client) datasetEntries(ctx context.Context, commit, pattern string) ([]entry, error) {
	fixed := pattern[:strings.IndexAny(pattern+"*", "*?[{")]
	cut := strings.LastIndexByte(fixed, '/')
	folder, rest := fixed[:max(cut, 0)], pattern[cut+1:]
	entries, err := c.tree(ctx, commit, folder, rest == "" || strings.Contains(rest, "/") || strings.Contains(rest, "**"))
	if err == nil && slices.ContainsFunc(entries, func(e entry) bool { return e.Path == pattern && e.Type != "file" }) {
		entries, err = c.tree(ctx, commit, pattern, true)
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return e.Type != "file" }), err
}

func (c *client) tree(ctx context.Context, commit, folder string, recursive bool) (entries []entry, err error) {
	next := strings.TrimSuffix(c.datasetAPI()+"/tree/"+commit+"/"+url.PathEscape(folder), "/") + fmt.Sprint("?recursive=", recursive)
	for pages := 0; next != ""; pages++ {
		if pages == mostPages {
			return nil, errors.New("its list of files does not end")
		}
		var page []entry
		if next, err = c.getJSON(ctx, next, &page); err != nil {
			return nil, err
		}
		entries = append(entries, page...)
	}
	return entries, nil
}

// getJSON returns the address of the next page, or "".
func (c *client) getJSON(ctx context.Context, address string, into any) (next string, err error) {
	got, err := c.retried(ctx, http.MethodGet, address, attempts)
	if err == nil && json.Unmarshal(got.data, into) != nil {
		err = errors.New("the hub's answer is not the JSON that it should be")
	}
	return got.next, err
}

// nextPage returns the Link whose relation is "next", or "".
func nextPage(response *http.Response) string {
	for link := range strings.SplitSeq(strings.Join(response.Header.Values("Link"), ","), "<") {
		target, parameters, _ := strings.Cut(link, ">")
		if strings.Contains(strings.ReplaceAll(parameters, `"`, ""), "rel=next") {
			if next, err := response.Request.URL.Parse(target); err == nil {
				return next.String()
			}
		}
	}
	return ""
}

func explainDataset(err error, shown string) error {
	cause, hint := errors.New(transfer.Describe(err)), "check the network and HF_ENDPOINT"
	switch transfer.Status(err) {
	case http.StatusNotFound:
		cause, hint = fmt.Errorf("%w (%w)", fs.ErrNotExist, cause), "check the spelling of the dataset, its revision and the path"
	case http.StatusUnauthorized, http.StatusForbidden:
		hint = "check the spelling; if the dataset is private or gated, accept its terms and set HF_TOKEN to a token that may read it"
	case http.StatusTooManyRequests:
		hint = "try again in five minutes, or set HF_TOKEN for a higher limit"
	}
	return fmt.Errorf("cannot list %q: %w\nhint: %s", shown, cause, hint)
}
