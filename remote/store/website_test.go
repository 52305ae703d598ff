package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"
)

// A site is a loopback server that counts.
type site struct {
	*httptest.Server
	requests, connections atomic.Int64
}

func newSite(t testing.TB, handler http.HandlerFunc) *site {
	s := new(site)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handler(w, r)
	}))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func (s *site) folder(t testing.TB) *Folder { return mustOpen(t, s.URL+"/in?signature=secret") }

func serving(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", fmt.Sprintf(`"%x"`, data[:min(len(data), 4)]))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

func withoutRange(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Range")
		handler(w, r)
	}
}

// altered passes a handler's reply through change.
func altered(handler http.HandlerFunc, change func(w http.ResponseWriter, status int, body []byte)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		recorder := httptest.NewRecorder()
		handler(recorder, r)
		for name, values := range recorder.Header() {
			w.Header()[name] = values
		}
		change(w, recorder.Code, recorder.Body.Bytes())
	}
}

func cutAfter(size int, handler http.HandlerFunc) http.HandlerFunc {
	return altered(handler, func(w http.ResponseWriter, status int, body []byte) {
		w.WriteHeader(status)
		_, _ = w.Write(body[:min(size, len(body))])
	})
}

func withHeader(name, value string, handler http.HandlerFunc) http.HandlerFunc {
	return altered(handler, func(w http.ResponseWriter, status int, body []byte) {
		w.Header().Set(name, value)
		w.WriteHeader(status)
		_, _ = w.Write(body)
	})
}

func firstTimes(count int64, first, later http.HandlerFunc) http.HandlerFunc {
	var seen atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		if seen.Add(1) <= count {
			first(w, r)
		} else {
			later(w, r)
		}
	}
}

func refusing(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Error(w, "<Code>"+r.URL.String()+"</Code>", status) }
}

func gzipped(data []byte) []byte {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, _ = w.Write(data)
	w.Close()
	return buffer.Bytes()
}

func TestOddServersGiveTheRightBytes(t *testing.T) {
	for _, data := range [][]byte{nil, bytes.Repeat(randomBytes(1001), 900)} {
		plain := serving(data)
		for name, handler := range map[string]http.HandlerFunc{
			"plain":              plain,
			"no ranges":          withoutRange(plain),
			"no ranges, cut":     firstTimes(2, cutAfter(400_000, withoutRange(plain)), withoutRange(plain)),
			"no length":          func(w http.ResponseWriter, _ *http.Request) { w.(http.Flusher).Flush(); _, _ = w.Write(data) },
			"always cut":         cutAfter(300_001, plain),
			"stored compressed":  withHeader("Content-Encoding", "gzip", serving(gzipped(data))),
			"always compressing": withHeader("Content-Encoding", "gzip", withoutRange(serving(gzipped(data)))),
			"busy":               firstTimes(2, refusing(429), plain),
			"other ranges": func(w http.ResponseWriter, r *http.Request) {
				var start int
				if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &start); err == nil {
					r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", start&^4095, start+300_000))
				}
				plain(w, r)
			},
		} {
			t.Run(fmt.Sprint(name, len(data)), func(t *testing.T) {
				t.Parallel()
				ctx, f := t.Context(), newSite(t, handler).folder(t)
				wantContent(t, f, "file", data)
				part := make([]byte, len(data)/2)
				if err := f.ReadAt(ctx, "file", part, int64(len(data)/3)); err != nil || !bytes.HasPrefix(data[len(data)/3:], part) {
					t.Errorf("a range has other bytes, or %v", err)
				}
				for _, offset := range []int{len(data), len(data) + 1} {
					wantError(t, f.ReadAt(ctx, "file", make([]byte, 1), int64(offset)), io.ErrUnexpectedEOF, "/in/file")
				}
				r, err := f.NewReader(ctx, "file")
				must(t, err)
				defer r.Close()
				if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, data) || r.Size() != int64(len(data)) {
					t.Errorf("a reader of size %d gives %d bytes and %v", r.Size(), len(got), err)
				}
			})
		}
	}
}

func TestReaderKeepsTheContractsOfIO(t *testing.T) {
	data := randomBytes(200)
	for _, handler := range []http.HandlerFunc{serving(data), withoutRange(serving(data))} {
		r, err := newSite(t, handler).folder(t).NewReader(t.Context(), "file")
		must(t, err)
		must(t, iotest.TestReader(r, data))
		must(t, r.Close())
	}
}

func TestReaderAsksForLittleAtFirstAndThenForMuch(t *testing.T) {
	data := randomBytes(40 << 20)
	s := newSite(t, serving(data))
	r, err := s.folder(t).NewReader(t.Context(), "file")
	must(t, err)
	defer r.Close()
	for _, offset := range []int64{30 << 20, 5} {
		got := make([]byte, 4096)
		_, err = r.Seek(offset, io.SeekStart)
		must(t, err)
		if _, err = io.ReadFull(r, got); err != nil || !bytes.HasPrefix(data[offset:], got) || r.requested != firstPiece {
			t.Fatalf("at %d: other bytes, %d requested, or %v", offset, r.requested, err)
		}
	}
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, data[4101:]) || s.requests.Load() > 20 {
		t.Errorf("the rest has other bytes, took %d requests, or %v", s.requests.Load(), err)
	}
}

func TestConnectionsAreKept(t *testing.T) {
	s := newSite(t, serving(randomBytes(100_000)))
	f := s.folder(t)
	for offset := range int64(50) {
		must(t, f.ReadAt(t.Context(), "file", make([]byte, 50_000), offset))
	}
	if s.requests.Load() != 50 || s.connections.Load() > 2 {
		t.Errorf("50 reads took %d requests on %d connections", s.requests.Load(), s.connections.Load())
	}
}

func TestVersionsAreNeverMixed(t *testing.T) {
	before, after := serving(bytes.Repeat([]byte{1}, 1<<20)), serving(bytes.Repeat([]byte{2}, 1<<20))
	f := newSite(t, firstTimes(1, cutAfter(100, before), after)).folder(t)
	wantError(t, f.ReadAt(t.Context(), "file", make([]byte, 200), 0), ErrChanged, "/in/file")

	r, err := newSite(t, firstTimes(2, before, after)).folder(t).NewReader(t.Context(), "file")
	must(t, err)
	got, err := io.ReadAll(r)
	if wantError(t, err, ErrChanged, "/in/file"); bytes.Contains(got, []byte{2}) {
		t.Error("the reader gave bytes of the second version")
	}
}

func TestLastingFailuresTakeOneRequest(t *testing.T) {
	plain := serving(randomBytes(100))
	for _, c := range []struct {
		handler http.HandlerFunc
		kind    error
		text    string
	}{
		{refusing(404), fs.ErrNotExist, "404 Not Found"},
		{refusing(403), fs.ErrPermission, "403 Forbidden"},
		{refusing(400), nil, "400 Bad Request"},
		{withHeader("Retry-After", "3600", refusing(503)), nil, "503"},
		{withHeader("Content-Encoding", "br", plain), nil, "compressed"},
		{withHeader("Content-Range", "bytes 11-20/100", plain), nil, "another part"},
		{withHeader("Content-Range", "bytes 0-9/100", plain), nil, "another part"},
		{withHeader("Content-Range", "bytes 10-29/100", plain), nil, "without saying"},
		{withHeader("Content-Range", "", plain), nil, "without saying"},
	} {
		s := newSite(t, c.handler)
		if wantError(t, s.folder(t).ReadAt(t.Context(), "file", make([]byte, 10), 10), c.kind, c.text); s.requests.Load() != 1 {
			t.Errorf("%s took %d requests", c.text, s.requests.Load())
		}
	}
}

func TestRetriesEnd(t *testing.T) {
	t.Setenv("TOKENFEED_STORE_TIMEOUT", "0.3")
	closed := newSite(t, nil)
	closed.Close()
	for want, s := range map[string]*site{
		"503":             newSite(t, refusing(503)),
		"EOF":             newSite(t, cutAfter(0, serving(randomBytes(100)))),
		"nothing arrived": newSite(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }),
		"unexpected": newSite(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Range", "bytes 0-99/100")
			w.WriteHeader(http.StatusPartialContent)
			w.(http.Flusher).Flush()
		}),
		"refused": closed,
	} {
		f := s.folder(t)
		t.Run(want, func(t *testing.T) {
			_, err := f.ReadAll(t.Context(), "file", 100)
			wantError(t, err, nil, want)
		})
	}
}

func TestCancelling(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	f := newSite(t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() }).folder(t)
	if _, err := f.Stat(ctx, "file"); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestSecretsGoToEveryFileAndNowhereElse(t *testing.T) {
	elsewhere := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Referer(), r.Header.Get("Authorization"), r.URL.RawQuery)
	})
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); strings.HasSuffix(r.URL.Path, "away") {
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		} else {
			fmt.Fprint(w, password, " ", r.RequestURI)
		}
	})
	url := strings.Replace(s.URL, "://", "://me:secret@", 1) + "/a%2Bb/?signature=secret%2F"
	f := mustOpen(t, url)
	wantContent(t, f, "in/50% ?", []byte("secret /a%2Bb/in/50%25%20%3F?signature=secret%2F"))
	wantContent(t, f, "away", nil)
	_, err := f.ReadAll(t.Context(), "file", 3)
	wantError(t, err, nil, s.URL+`/a%2Bb/file": it is larger than the limit`)
	_, err = f.List(t.Context(), "")
	wantError(t, err, errors.ErrUnsupported, "s3://")
	for _, name := range []string{"", "../file", "/file", `..\file`} {
		_, err = f.Stat(t.Context(), name)
		wantError(t, err, nil, "not the name of a file")
	}
	found, err := Find(t.Context(), Join(url, "a.txt"))
	if err != nil || found[0].Name != "a.txt" || found[0].URL() != s.URL+"/a%2Bb/a.txt" {
		t.Errorf("Find gives %v and %v", found, err)
	}
}

func FuzzReply(f *testing.F) {
	f.Add("bytes 0-9/100", "", int64(10), true)
	f.Add("bytes 5-9/*", "gzip", int64(-1), false)
	f.Add("bytes 0-9223372036854775807/1", "", int64(-1), true)
	f.Fuzz(func(t *testing.T, contentRange, encoding string, length int64, partial bool) {
		response := &http.Response{
			StatusCode: http.StatusOK, ContentLength: max(length, -1),
			Header: http.Header{"Content-Range": {contentRange}, "Content-Encoding": {encoding}},
		}
		if partial {
			response.StatusCode = http.StatusPartialContent
		}
		if r, err := parseReply(response); err == nil && (r.start < 0 || r.end >= 0 && r.end < r.start || r.size >= 0 && r.end > r.size) {
			t.Errorf("%+v is no part of an object", r)
		}
	})
}

func TestOnlyAStrongTagIsAVersion(t *testing.T) {
	for tag, want := range map[string]string{`"1"`: "1", `W/"1"`: "", "": ""} {
		s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Etag", tag)
			http.ServeContent(w, r, "", time.Unix(1e9, 0), strings.NewReader("content"))
		})
		if o, err := s.folder(t).Stat(t.Context(), "a"); err != nil || o.Version != want {
			t.Errorf("the tag %s gave the version %q, %v", tag, o.Version, err)
		}
	}
}
