package store

import (
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	for address, want := range map[string]string{
		"s3://bucket/a b/c#d@e":                     "s3://bucket/a b/c#d@e",
		"s3://bucket/part-?/lang=ko/x":              "s3://bucket/part-?/lang=ko/x",
		"s3://id:secret@bucket/a":                   "s3://bucket/a",
		"s3://id:secret/secret+@bucket/a":           "s3://bucket/a",
		"az://container/a?sv=1&sig=secret":          "az://container/a",
		"https://me@work:secret@host:8443/a#secret": "https://host:8443/a",
		"https://me:sec?ret#@host/a":                "https://host/a",
		"HTTPS://host/@name/a?secret":               "HTTPS://host/@name/a",
		"http://[::1]:80/a@b?c=secret":              "http://[::1]:80/a@b",
		"https://host?next=me@secret":               "https://host",
		"hf://datasets/owner/name@v1/a":             "hf://datasets/owner/name@v1/a",
		"local/what?.txt":                           "local/what?.txt",
	} {
		if got := Redact(address); got != want {
			t.Errorf("%s becomes %s, want %s", address, got, want)
		}
	}
}

func TestJoin(t *testing.T) {
	for folder, want := range map[string]string{
		"s3://bucket":             "s3://bucket/a b/c?",
		"gs://bucket/in/":         "gs://bucket/in/a b/c?",
		"https://u:p@host/in?s=1": "https://u:p@host/in/a%20b/c%3F?s=1",
	} {
		if got := Join(folder, "a b/c?"); got != want {
			t.Errorf("%s gives %s, want %s", folder, got, want)
		}
	}
}

func TestBadAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"ftp://host/a":               "not the address of a store",
		"s3:///a":                    "not the address of a store",
		"s3://bucket/\x1b[2J":        `\x1b`,
		"s3://my bucket/a":           "name of a bucket",
		"s3://id:secret@bucket/a":    "AWS_SECRET_ACCESS_KEY",
		"gs://bucket/a?token=secret": "GOOGLE_APPLICATION_CREDENTIALS",
		"https://me:secret/@host/a":  "not a valid URL",
		"https://host/100%?secret":   "%25",
	} {
		_, err := parseAddress(address)
		wantError(t, err, nil, want)
	}
}

func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"s3://b/a", "https://u:p@h:1/a?q#f", "az://c?sig=1", "://", "http://:@", "http://[::1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Join(text, "name")
		a, err := parseAddress(text)
		if err != nil || a.web == nil {
			return
		}
		if shown, err := parseAddress(Redact(text)); err == nil && (shown.web.User != nil || shown.web.RawQuery != "") ||
			strings.Contains(Redact(text), "?") {
			t.Errorf("%q is shown as %q", text, Redact(text))
		}
	})
}
