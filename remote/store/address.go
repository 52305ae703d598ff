package store

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// IsURL tells an address that Open takes from a local path.
func IsURL(s string) bool {
	scheme, _, ok := strings.Cut(s, "://")
	switch strings.ToLower(scheme) {
	case "s3", "gs", "az", "http", "https":
		return ok
	}
	return false
}

// IsWebURL tells an http:// or https:// address, at which nothing can be listed or written.
func IsWebURL(s string) bool {
	scheme, _, ok := strings.Cut(s, "://")
	return ok && isHTTP(scheme)
}

// Redact returns an address without its user, password, query and fragment.
// Anything that has no "://" is returned as it is.
func Redact(address string) string {
	scheme, rest, ok := strings.Cut(address, "://")
	if !ok {
		return address
	}
	_, rest = cutUser(rest)
	rest, _ = cutQuery(scheme, rest)
	return scheme + "://" + rest
}

// Join returns the address of a name within a folder's address, with any query kept.
func Join(address, name string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	user, rest := cutUser(rest)
	rest, query := cutQuery(scheme, rest)
	if isHTTP(scheme) {
		name = escapePath(name)
	}
	if query != "" {
		name += "?" + query
	}
	return scheme + "://" + user + strings.TrimRight(rest, "/") + "/" + name
}

func escapePath(name string) string { return strings.ReplaceAll(url.PathEscape(name), "%2F", "/") }

// cutUser also finds a password with a bare "/", as keys have, which URLs do not allow.
func cutUser(rest string) (user, after string) {
	end := strings.IndexAny(rest+"/", "/?#")
	at := strings.LastIndexByte(rest[:end], '@')
	if _, port, ok := strings.Cut(rest[:end], ":"); at < 0 && ok && rest[0] != '[' &&
		(port == "" || strings.Trim(port, "0123456789") != "") {
		at = strings.IndexByte(rest, '@')
	}
	return rest[:at+1], rest[at+1:]
}

// cutQuery leaves a bucket's "?" alone unless a setting follows: it may be part of a glob.
func cutQuery(scheme, rest string) (before, query string) {
	before, query, _ = strings.Cut(rest, "?")
	if isHTTP(scheme) {
		before, _, _ = strings.Cut(before, "#")
		return before, query
	}
	if name, _, ok := strings.Cut(query, "="); !ok || strings.Contains(name, "/") {
		return rest, ""
	}
	return before, query
}

func isHTTP(scheme string) bool {
	return strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https")
}

// An address is a parsed URL. A bucket's path is literal, as in the stores' own tools.
type address struct {
	scheme, bucket, path, query string
	web                         *url.URL // in place of those, for HTTP
}

func parseAddress(text string) (a address, err error) {
	scheme, rest, _ := strings.Cut(text, "://")
	a.scheme = strings.ToLower(scheme)
	hint := "write it like s3://bucket/folder, gs://bucket/folder, az://container/folder or https://host/folder"
	user, rest := cutUser(rest)
	rest, a.query = cutQuery(scheme, rest)
	a.bucket, a.path, _ = strings.Cut(rest, "/")
	switch {
	case !IsURL(text) || a.bucket == "" || strings.ContainsFunc(text, unicode.IsControl):
		err = errors.New("is not the address of a store")
	case isHTTP(scheme):
		if a.web, err = url.Parse(text); err != nil || a.web.Host != a.bucket {
			err, hint = errors.New("is not a valid URL"), `write "%" as %25, and "/" in a password as %2F`
		}
	case user != "" || a.query != "" && a.scheme != "az":
		err, hint = errors.New("has credentials or settings in it"), credentialsHint(a.scheme)
	case strings.Trim(strings.ToLower(a.bucket), "abcdefghijklmnopqrstuvwxyz0123456789.-_$") != "":
		err = errors.New("does not start with the name of a bucket")
	}
	if err != nil {
		return a, fmt.Errorf("%q %w\nhint: %s", Redact(text), err, hint)
	}
	return a, nil
}
