package store

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tokenfeed/tokenfeed/remote/internal/transfer"
)

// An identity is what a reply says about the whole object.
type identity struct {
	size     int64 // -1 if the reply does not say
	version  string
	strong   bool // no two contents share the version
	modified time.Time
	ranged   bool // the server sends the part that is asked for
}

func (i identity) differs(other identity) bool {
	return i.version != other.version || i.size >= 0 && other.size >= 0 && i.size != other.size
}

// A reply is what a response holds, whatever was asked for.
type reply struct {
	identity
	start, end int64 // of the body within the object; end is -1 if unknown
	gzipped    bool
}

func parseReply(response *http.Response) (r reply, err error) {
	header := response.Header
	r.modified, _ = http.ParseTime(header.Get("Last-Modified"))
	tag := strings.Trim(strings.TrimPrefix(header.Get("Etag"), "W/"), `"`)
	r.version = cmp.Or(header.Get("X-Goog-Generation"), tag, header.Get("Last-Modified"))
	r.strong = header.Get("X-Goog-Generation") != "" || tag != "" && !strings.HasPrefix(header.Get("Etag"), "W/")
	r.size, r.end = response.ContentLength, response.ContentLength
	switch response.StatusCode {
	case http.StatusOK:
		// Some servers send a part under this status.
		r.ranged = header.Get("Content-Range") != ""
	case http.StatusPartialContent:
		r.ranged = true
	default:
		return r, misbehaved(fmt.Sprintf("the server answered with status %d", response.StatusCode))
	}
	if r.ranged {
		var last int64
		var size string
		_, err := fmt.Sscanf(header.Get("Content-Range"), "bytes %d-%d/%s", &r.start, &last, &size)
		if r.end, r.size = last+1, -1; err == nil && size != "*" {
			_, err = fmt.Sscanf(size, "%d", &r.size)
		}
		if err != nil || r.start < 0 || r.end < r.start || size != "*" && r.size < r.end ||
			response.ContentLength >= 0 && response.ContentLength != r.end-r.start {
			return r, misbehaved("the server sent a part without saying rightly which")
		}
	}
	if encoding := header.Get("Content-Encoding"); strings.EqualFold(strings.TrimPrefix(encoding, "x-"), "gzip") {
		r.gzipped, r.size, r.end = true, -1, -1
	} else if !transfer.IsUnencoded(encoding) {
		return r, misbehaved(transfer.ErrEncoded.Error())
	}
	return r, nil
}

func misbehaved(what string) error {
	return problem{errors.New(what), "serve the file as it is, from a server that supports Range, or copy it to a local disk"}
}
