package transfer

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// A Refusal is a reply other than success. It keeps nothing of the reply's
// text but the name of the error, since servers quote requests back.
type Refusal struct {
	Status int
	Code   string // such as NoSuchBucket, or ""
	Header http.Header
}

// NewRefusal reads the start of the response's body.
func NewRefusal(response *http.Response) *Refusal {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 8<<10))
	_, code, _ := strings.Cut(string(body), "<Code>")
	code, _, _ = strings.Cut(code, "<")
	code = cmp.Or(response.Header.Get("X-Error-Code"), response.Header.Get("X-Ms-Error-Code"), code)
	if len(code) > 64 || strings.ContainsFunc(code, func(r rune) bool { return !unicode.IsLetter(r) }) {
		code = ""
	}
	return &Refusal{response.StatusCode, code, response.Header}
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%d %s", r.Status, cmp.Or(r.Code, http.StatusText(r.Status)))
}

// Status returns the status of a refusal, and 0 for any other error.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Status
	}
	return 0
}

type lasting struct{ error }

func (l lasting) Unwrap() error { return l.error }

// Lasting marks a failure that another try would not mend.
func Lasting(err error) error { return lasting{err} }

// Passing tells whether another try may succeed.
func Passing(err error) bool {
	if _, ok := errors.AsType[lasting](err); ok {
		return false
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return false
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		switch refusal.Status {
		case http.StatusRequestTimeout, http.StatusTooManyRequests:
			return true
		case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported:
			return false
		}
		return refusal.Status >= http.StatusInternalServerError ||
			refusal.Code == "RequestTimeout" || refusal.Code == "ConditionalRequestConflict"
	}
	return !errors.Is(err, http.ErrSchemeMismatch)
}

// ErrEncoded is the failure of a reply in an encoding that cannot be read.
var ErrEncoded = errors.New("the server compressed its reply in a way that was not asked for")

// IsUnencoded tells whether a Content-Encoding leaves the body as it is.
// Uploaders often leave a character set there, or the name of their own framing.
func IsUnencoded(encoding string) bool {
	return slices.Contains([]string{"", "identity", "none", "utf-8", "aws-chunked"}, strings.ToLower(encoding))
}

// UnknownHost tells whether the failure is that of a name with no address.
func UnknownHost(err error) bool {
	lookup, ok := errors.AsType[*net.DNSError](err)
	return ok && lookup.IsNotFound
}

// Describe says what went wrong in one printable line, which holds no password or query:
// libraries quote the addresses that they asked for, and those may be signed.
func Describe(err error) string {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Error()
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	for i, word := range words {
		word, _, _ = strings.Cut(word, "?")
		if scheme, rest, ok := strings.Cut(word, "://"); ok {
			word = scheme + "://" + rest[strings.LastIndexByte(rest, '@')+1:]
		}
		words[i] = word
	}
	return strings.Join(words, " ")
}

// Redirect is the least that an http.Client's CheckRedirect must do.
func Redirect(next *http.Request, earlier []*http.Request) error {
	// net/http would tell the next host the last address, with its signed query.
	next.Header.Del("Referer")
	if len(earlier) >= 10 {
		return Lasting(errors.New("too many redirects"))
	}
	return nil
}
