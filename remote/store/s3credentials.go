package store

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"golang.org/x/sync/singleflight"

	"github.com/tokenfeed/tokenfeed/remote/internal/transfer"
)

const (
	// renewalLead is how long before their end credentials are renewed.
	renewalLead = 5 * time.Minute
	// renewalTime limits one renewal. Amazon's client gives a credential_process as long.
	renewalTime = time.Minute
)

var errExpired = errors.New("the credentials have expired, and could not be renewed")

// now is a variable for the tests.
var now = time.Now

// s3Credentials renews credentials shortly before they expire, and whenever the store says that they have.
// Amazon's client waits for the last moment by this machine's clock, and never reads a file twice.
type s3Credentials struct {
	client   aws.HTTPClient
	source   aws.CredentialsProviderFunc
	current  atomic.Pointer[lease]
	renewals singleflight.Group
	accepted atomic.Bool // the store has taken these, or earlier ones
}

type lease struct {
	aws.Credentials
	renewAt time.Time
}

func newS3Credentials(first aws.Credentials, settings aws.Config, client aws.HTTPClient) *s3Credentials {
	c := &s3Credentials{client: client, source: credentialSource(settings)}
	c.current.Store(newLease(first))
	return c
}

// credentialSource returns what asks anew for the credentials that these settings gave. It does not look at the
// environment again, which may by then name another identity for another dataset.
func credentialSource(settings aws.Config) aws.CredentialsProviderFunc {
	env, _ := config.NewEnvConfig() // the settings came from it, so it is valid
	fromEnvironment := env.Credentials.HasKeys() || env.WebIdentityTokenFilePath != ""
	profile := cmp.Or(env.SharedConfigProfile, config.DefaultSharedConfigProfile)
	configFile := cmp.Or(env.SharedConfigFile, config.DefaultSharedConfigFilename())
	keysFile := cmp.Or(env.SharedCredentialsFile, config.DefaultSharedCredentialsFilename())
	return func(ctx context.Context) (aws.Credentials, error) {
		if !fromEnvironment {
			reread, err := loadAWSSettings(ctx, config.WithSharedConfigProfile(profile),
				config.WithSharedConfigFiles([]string{configFile}), config.WithSharedCredentialsFiles([]string{keysFile}))
			if err == nil { // a machine's or a container's role needs no profile
				return reread.Credentials.Retrieve(ctx)
			}
		}
		if cached, ok := settings.Credentials.(*aws.CredentialsCache); ok {
			cached.Invalidate()
		}
		return settings.Credentials.Retrieve(ctx)
	}
}

// newLease waits for at least half of what time is left, since a provider may hand out the same credentials again.
func newLease(credentials aws.Credentials) *lease {
	left := credentials.Expires.Sub(now())
	return &lease{credentials, now().Add(max(left/2, max(left, 0)-renewalLead, time.Second))}
}

// Retrieve implements aws.CredentialsProvider.
func (c *s3Credentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	if held := c.current.Load(); held.CanExpire && now().After(held.renewAt) {
		c.renew(ctx, held)
	}
	return c.current.Load().Credentials, nil
}

// renew replaces a lease, unless another request already has. If that fails, the old
// credentials stay: they may have minutes left, and the store will say when they have not.
func (c *s3Credentials) renew(ctx context.Context, old *lease) {
	done := c.renewals.DoChan("", func() (any, error) {
		if c.current.Load() == old {
			c.current.Store(newLease(c.reload(context.WithoutCancel(ctx), old.Credentials)))
		}
		return nil, nil
	})
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// reload returns the newest credentials from where the old ones came, or else the old ones.
func (c *s3Credentials) reload(ctx context.Context, old aws.Credentials) aws.Credentials {
	ctx, cancel := context.WithTimeout(ctx, renewalTime)
	defer cancel()
	fresh, err := c.source(ctx)
	// While a file is being rewritten, the search may go on to another identity, such as the machine's.
	if err != nil || fresh.Source != old.Source {
		return old
	}
	return fresh
}

// Do sends a request. If its credentials have expired, it renews them for the retry.
func (c *s3Credentials) Do(request *http.Request) (*http.Response, error) {
	response, err := c.client.Do(request)
	refusal, ok := errors.AsType[*transfer.StatusError](err)
	if !ok || refusal.Code != "ExpiredToken" && refusal.Code != "TokenRefreshRequired" {
		if err == nil {
			c.accepted.Store(true)
		}
		return response, err
	}
	token := request.Header.Get("X-Amz-Security-Token")
	if held := c.current.Load(); held.SessionToken == token {
		c.renew(request.Context(), held)
	}
	// A job that is under way waits for new ones. One that is starting is told at once.
	if c.current.Load().SessionToken == token && !c.accepted.Load() {
		return nil, transfer.Permanent(errExpired)
	}
	return nil, errExpired
}
