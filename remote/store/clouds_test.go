package store

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// useS3 makes a loopback server the only one that the environment names.
func useS3(t testing.TB, endpoint string) *Folder {
	for name, value := range map[string]string{
		"ENDPOINT_URL": endpoint, "ENDPOINT_URL_S3": endpoint, "ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "secret",
		"SESSION_TOKEN": "", "PROFILE": "", "REGION": "", "DEFAULT_REGION": "", "EC2_METADATA_DISABLED": "true",
		"CONFIG_FILE": os.DevNull, "SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv("AWS_"+name, value)
	}
	return mustOpen(t, "s3://bucket/in")
}

func TestS3FindsTheRegion(t *testing.T) {
	for _, status := range []int{http.StatusMovedPermanently, http.StatusBadRequest} {
		s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.Header.Get("Authorization"), "/sa-east-1/s3/") {
				fmt.Fprint(w, r.URL.Path)
			} else {
				withHeader("X-Amz-Bucket-Region", "sa-east-1", refusing(status))(w, r)
			}
		})
		f := useS3(t, s.URL)
		wantContent(t, f, "a", []byte("/bucket/in/a"))
		if wantContent(t, f, "b", []byte("/bucket/in/b")); s.requests.Load() != 3 {
			t.Errorf("two reads took %d requests", s.requests.Load())
		}
	}
}

func TestS3ThatIgnoresRange(t *testing.T) {
	got := make([]byte, 3)
	must(t, useS3(t, newSite(t, withoutRange(serving([]byte("0123456789")))).URL).ReadAt(t.Context(), "a", got, 4))
	if string(got) != "456" {
		t.Errorf("got %q", got)
	}
}

func TestS3TrustsOnlyKnownCertificates(t *testing.T) {
	s := httptest.NewUnstartedServer(serving([]byte("content")))
	s.EnableHTTP2, s.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	defer s.Close()
	t.Setenv("AWS_CA_BUNDLE", "")
	_, err := useS3(t, s.URL).Stat(t.Context(), "a")
	wantError(t, err, nil, "certificate")

	bundle := filepath.Join(t.TempDir(), "bundle.pem")
	must(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}), 0o600))
	t.Setenv("AWS_CA_BUNDLE", bundle)
	wantContent(t, useS3(t, s.URL), "a", []byte("content"))
}

func TestGoogleSendsItsToken(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token": "secret", "expires_in": 3600}`)
		case r.URL.Path == "/bucket/in/a" && r.Header.Get("Authorization") == "Bearer secret":
			fmt.Fprint(w, "content")
		default:
			refusing(403)(w, r)
		}
	})
	path := filepath.Join(t.TempDir(), "credentials.json")
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", path)
	t.Setenv("STORAGE_EMULATOR_HOST", "")
	defer func(real string) { googleEndpoint = real }(googleEndpoint)
	googleEndpoint = s.URL
	must(t, os.WriteFile(path, []byte("secret"), 0o600))
	_, err := Open(t.Context(), "gs://bucket/in")
	wantError(t, err, nil, "not name a valid file")

	must(t, os.WriteFile(path, fmt.Appendf(nil, `{"type": "authorized_user", "refresh_token": "secret", "token_uri": "%s/token"}`, s.URL), 0o600))
	f := mustOpen(t, "gs://bucket/in")
	wantContent(t, f, "a", []byte("content"))
	_, err = f.List(t.Context(), "")
	wantError(t, err, fs.ErrPermission, "gcloud")
}

func TestAzureKeepsItsSignatureOutOfErrors(t *testing.T) {
	t.Setenv("TOKENFEED_STORE_TIMEOUT", "0.2")
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("sig") == "secret" && r.URL.Path == "/account/container/in/a" {
			withHeader("Last-Modified", "Sat, 02 Jan 2027 00:00:00 GMT", serving([]byte("content")))(w, r)
		} else {
			refusing(403)(w, r)
		}
	})
	for name, value := range map[string]string{
		"ACCOUNT": "account", "IS_LOCAL_EMULATOR": "true", "PROTOCOL": "http", "DOMAIN": s.Listener.Addr().String(),
	} {
		t.Setenv("AZURE_STORAGE_"+name, value)
	}
	f, unreachable := mustOpen(t, "az://container/in?sv=1&sig=secret"), mustOpen(t, "az://container/in?sv=1&sig=secret")
	wantContent(t, f, "a", []byte("content"))
	wantError(t, f.Create(t.Context(), "b", nil), fs.ErrPermission, "az://container/in/b")
	s.Close()
	_, err := unreachable.List(t.Context(), "")
	wantError(t, err, nil, "refused")
}

func BenchmarkReadAt(b *testing.B) {
	s := newSite(b, serving(randomBytes(4<<20)))
	for name, f := range map[string]*Folder{"http": s.folder(b), "s3": useS3(b, s.URL)} {
		for _, size := range []int{16 << 10, 1 << 20} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				into := make([]byte, size)
				b.SetBytes(int64(size))
				b.ReportAllocs()
				for b.Loop() {
					must(b, f.ReadAt(b.Context(), "file", into, 4096))
				}
			})
		}
	}
}
