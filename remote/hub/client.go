package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	attempts     = 3
	maxRedirects = 10
	// fileTime ends a download that trickles without ever stalling.
	fileTime = 10 * time.Minute
)

// A client requests the files of one model.
type client struct {
	settings
	origin *url.URL
	model  string
}

func newClient(s settings, model string) (*client, error) {
	origin, err := url.Parse(s.endpoint)
	if err != nil || origin.Host == "" || origin.Scheme != "https" && origin.Scheme != "http" {
		return nil, errors.New("HF_ENDPOINT is not an HTTP address\nhint: write it like \"https://huggingface.co\", or unset it")
	}
	return &client{s, origin, model}, nil
}

// An answer is a file, or for a HEAD request only what the hub says of it.
type answer struct {
	data   []byte
	commit string // "" if the hub does not say
	hash   string
}

// A refusal is an answer with a status other than success.
type refusal struct {
	status int
	code   string // the hub's X-Error-Code
}

func (r *refusal) Error() string { return fmt.Sprintf("%d %s", r.status, http.StatusText(r.status)) }

func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

func (c *client) request(ctx context.Context, method, revision, name string, retry bool) (answer, error) {
	address := c.endpoint + "/" + c.model + "/resolve/" + url.PathEscape(revision) + "/" + name
	for attempt := 1; ; attempt++ {
		got, err := c.try(ctx, method, address)
		status := statusOf(err)
		passing := status == 0 && !errors.Is(err, errTooLarge) || status == http.StatusTooManyRequests || status >= 500
		if err == nil || !passing || !retry || attempt == attempts {
			return got, err
		}
		select {
		case <-ctx.Done():
			return answer{}, ctx.Err()
		case <-time.After(c.pause << (attempt - 1)):
		}
	}
}

func (c *client) try(ctx context.Context, method, address string) (answer, error) {
	ctx, stop := context.WithTimeout(ctx, fileTime)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.stall, func() { cancel(fmt.Errorf("nothing arrived for %v", c.stall)) })
	defer watchdog.Stop()

	var got answer
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return got, err
	}
	request.Header.Set("User-Agent", "tokenfeed")
	c.authorize(request)
	follower := http.Client{CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		c.note(&got, next.Response)
		c.authorize(next)
		switch {
		case method == http.MethodHead && got.commit != "":
			return http.ErrUseLastResponse
		case len(earlier) >= maxRedirects:
			return errors.New("too many redirects")
		case c.origin.Scheme == "https" && next.URL.Scheme != "https":
			return errors.New("redirected away from HTTPS")
		}
		return nil
	}}
	response, err := follower.Do(request)
	if err != nil {
		return answer{}, errors.Unwrap(err) // without the address, which may be signed
	}
	defer response.Body.Close()
	switch c.note(&got, response); {
	case method == http.MethodHead && response.StatusCode < http.StatusBadRequest:
		return got, nil
	case response.StatusCode != http.StatusOK:
		return answer{}, &refusal{response.StatusCode, response.Header.Get("X-Error-Code")}
	case response.ContentLength > maxFileSize:
		return answer{}, errTooLarge
	}
	if got.data, err = readAtMost(watched{response.Body, func() { watchdog.Reset(c.stall) }}); err != nil {
		return answer{}, err
	}
	if !hashMatches(got.data, got.hash) {
		return answer{}, errors.New("what arrived does not have the hash that the hub gave")
	}
	return got, nil
}

func (c *client) isHub(u *url.URL) bool {
	return u.Scheme == c.origin.Scheme && strings.EqualFold(u.Host, c.origin.Host)
}

// authorize gives the token to the hub's origin alone. net/http would also
// pass it to other ports and to subdomains, where large files are served.
func (c *client) authorize(request *http.Request) {
	if request.Header.Del("Authorization"); c.token != "" && c.isHub(request.URL) {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
}

// note takes the commit and the hash from the first answers of the hub that have them.
func (c *client) note(got *answer, response *http.Response) {
	if !c.isHub(response.Request.URL) {
		return
	}
	if commit := response.Header.Get("X-Repo-Commit"); got.commit == "" && isCommit(commit) {
		got.commit = commit
	}
	tag := response.Header.Get("X-Linked-Etag")
	if tag == "" && response.StatusCode == http.StatusOK {
		tag = response.Header.Get("Etag")
	}
	got.hash = cmp.Or(got.hash, strings.Trim(strings.TrimPrefix(tag, "W/"), `"`))
}

// watched tells of each read that returns.
type watched struct {
	io.Reader
	progress func()
}

func (w watched) Read(p []byte) (int, error) {
	defer w.progress()
	return w.Reader.Read(p)
}
