package store

import (
	"crypto/sha1"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

const farFuture = "2100-01-01T00:00:00Z"

func credentialsXML(token, expiry string) string {
	return fmt.Sprintf("<Credentials><AccessKeyId>id</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>"+
		"<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials>", token, expiry)
}

// An issuer is STS, SSO and S3 in one. Its tokens are numbered from 1.
type issuer struct {
	issued, expired atomic.Int64 // the last token that is so
	down            atomic.Bool
}

func newIssuer(t *testing.T, life time.Duration) *issuer {
	i := new(issuer)
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		token, _ := strconv.ParseInt(r.Header.Get("X-Amz-Security-Token"), 10, 64)
		switch action := r.PostFormValue("Action"); {
		case action != "" && i.down.Load():
			refuseWith(w, http.StatusForbidden, "AccessDenied")
		case action != "":
			expiry := time.Now().Add(life).UTC().Format(time.RFC3339Nano)
			credentials := credentialsXML(fmt.Sprint(i.issued.Add(1)), expiry)
			fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%[2]s</%[1]sResult></%[1]sResponse>", action, credentials)
		case r.URL.Path == "/federation/credentials":
			fmt.Fprintf(w, `{"roleCredentials": {"accessKeyId": "id", "secretAccessKey": "secret", `+
				`"sessionToken": "%d", "expiration": %d}}`, i.issued.Add(1), time.Now().Add(life).UnixMilli())
		case token <= i.expired.Load():
			refuseWith(w, http.StatusBadRequest, "ExpiredToken")
		default:
			fmt.Fprint(w, token)
		}
	})
	setAWS(t, s.URL)
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	return i
}

const role = "arn:aws:iam::123456789012:role/reader"

func useWebIdentity(t *testing.T) {
	t.Setenv("AWS_ROLE_ARN", role)
	setFile(t, "AWS_WEB_IDENTITY_TOKEN_FILE", "secret")
}

func useRole(t *testing.T) {
	setFile(t, "AWS_CONFIG_FILE", "[default]\nrole_arn = "+role+"\nsource_profile = own\n"+
		"[profile own]\naws_access_key_id = id\naws_secret_access_key = secret\n")
}

func useSSO(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	setFile(t, "AWS_CONFIG_FILE", "[default]\nsso_start_url = start\nsso_region = us-east-1\n"+
		"sso_account_id = 123456789012\nsso_role_name = reader\n")
	login := fmt.Sprintf("%s/.aws/sso/cache/%x.json", os.Getenv("HOME"), sha1.Sum([]byte("start")))
	must(t, os.MkdirAll(filepath.Dir(login), 0o700))
	must(t, os.WriteFile(login, []byte(`{"accessToken": "secret", "expiresAt": "`+farFuture+`"}`), 0o600))
}

// The store's clock decides, and it may be ahead of ours.
func TestS3RenewsCredentialsThatAreRefused(t *testing.T) {
	for _, use := range []func(*testing.T){useWebIdentity, useRole, useSSO} {
		i := newIssuer(t, time.Hour)
		use(t)
		f := mustOpen(t, "s3://bucket/in")
		wantContent(t, f, "a", []byte("1"))
		i.expired.Store(1)
		var group errgroup.Group
		for range 16 {
			group.Go(func() error { return f.ReadAt(t.Context(), "a", make([]byte, 1), 0) })
		}
		must(t, group.Wait())
		wantContent(t, f, "a", []byte("2"))
	}
}

func TestS3RenewsCredentialsEarly(t *testing.T) {
	t.Setenv("TOKENFEED_STORE_TIMEOUT", "0.2")
	i := newIssuer(t, time.Hour)
	useWebIdentity(t)
	defer func(usual func() time.Time) { now = usual }(now)
	f := mustOpen(t, "s3://bucket/in")
	wantContent(t, f, "a", []byte("1"))

	now = func() time.Time { return time.Now().Add(56 * time.Minute) }
	wantContent(t, f, "a", []byte("2"))
	wantContent(t, f, "a", []byte("2")) // though these too have only minutes left

	// The old ones serve for as long as the store takes them.
	i.down.Store(true)
	now = func() time.Time { return time.Now().Add(59 * time.Minute) }
	wantContent(t, f, "a", []byte("2"))
	i.expired.Store(2)
	_, err := f.Stat(t.Context(), "a")
	wantError(t, err, fs.ErrPermission, "expired")
}

func TestS3RereadsCredentialsFromTheirFile(t *testing.T) {
	const profile = "[default]\naws_access_key_id = id\naws_secret_access_key = secret\naws_session_token = "
	i := newIssuer(t, 0)
	setFile(t, "AWS_SHARED_CREDENTIALS_FILE", profile+"1")
	f := mustOpen(t, "s3://bucket/in")
	wantContent(t, f, "a", []byte("1"))
	must(t, os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte(profile+"2"), 0o600))
	i.expired.Store(1)
	wantContent(t, f, "a", []byte("2"))
}

func TestS3DoesNotWaitForCredentialsThatNeverWorked(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
		refuseWith(w, http.StatusBadRequest, "ExpiredToken")
	})
	_, err := useS3(t, s.URL).Stat(t.Context(), "a")
	if wantError(t, err, fs.ErrPermission, "expired"); s.requests.Load() != 1 {
		t.Errorf("it took %d requests", s.requests.Load())
	}
}

// A private server takes on its owner's environment whenever that opens another address.
func TestS3RenewsTheIdentityThatOpenedTheFolder(t *testing.T) {
	t.Setenv("TOKENFEED_STORE_TIMEOUT", "1")
	const profiles = "[first]\naws_access_key_id = id\naws_secret_access_key = secret\naws_session_token = %d\n" +
		"[second]\naws_access_key_id = id\naws_secret_access_key = secret\naws_session_token = 9\n"
	i := newIssuer(t, time.Hour)
	useWebIdentity(t)
	byIdentity := mustOpen(t, "s3://bucket/in")
	wantContent(t, byIdentity, "a", []byte("1"))

	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "")
	t.Setenv("AWS_PROFILE", "first")
	setFile(t, "AWS_SHARED_CREDENTIALS_FILE", fmt.Sprintf(profiles, 1))
	byProfile := mustOpen(t, "s3://bucket/in")
	wantContent(t, byProfile, "a", []byte("1"))

	t.Setenv("AWS_PROFILE", "second")
	must(t, os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), fmt.Appendf(nil, profiles, 3), 0o600))
	i.expired.Store(1)
	wantContent(t, byProfile, "a", []byte("3"))
	wantContent(t, byIdentity, "a", []byte("2"))
}
