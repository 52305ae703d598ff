package store

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/tokenfeed/tokenfeed/remote/internal/transfer"
)

// OpenFixed opens an HTTP folder of a service that has credentials and lists of its
// own, and whose files never change. Messages call it shown. Every request passes
// through authorize, those after a redirect too.
func OpenFixed(ctx context.Context, base *url.URL, shown string, authorize func(http.RoundTripper) http.RoundTripper) (*Folder, error) {
	scheme, _, _ := strings.Cut(shown, "://")
	f, err := open(ctx, address{scheme: scheme, web: base}, shown)
	if err == nil {
		site := f.source.(*website)
		site.client.Transport = authorize(site.client.Transport)
		f.source = &fixedSite{website: site}
	}
	return f, err
}

// Listed returns an object that the caller knows of from a list of its own.
func (f *Folder) Listed(name string, size int64, version string) (Object, error) {
	o, err := f.object(name)
	o.Size, o.Version = size, version
	return o, err
}

// A fixedSite goes straight to where a file was last found, since the service
// that redirects limits the rate of requests, and a large file takes thousands.
type fixedSite struct {
	*website
	found sync.Map // from key to *url.URL
}

func (s *fixedSite) get(ctx context.Context, key string, offset, length int64) (*http.Response, error) {
	if place, ok := s.found.Load(key); ok {
		direct := website{place.(*url.URL), s.client}
		if response, err := direct.get(ctx, "", offset, length); transfer.Status(err) == 0 {
			return response, err
		}
		s.found.Delete(key) // its signature may have expired
	}
	response, err := s.website.get(ctx, key, offset, length)
	if err == nil && response.Request.Response != nil {
		s.found.Store(key, response.Request.URL)
	}
	return response, err
}
