package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/tokenfeed/tokenfeed/remote/internal/transfer"
)

// ErrChanged matches the error for an object that changed while it was in use.
var ErrChanged = errors.New("it changed while in use")

// A problem is a permanent error that this package detects itself, with its hint.
type problem struct {
	error
	hint string
}

func (p problem) Unwrap() error { return transfer.Permanent(p.error) }

func changed() error { return problem{ErrChanged, "start again once nothing else writes to it"} }

// A failure is the error that callers get. It does not wrap its cause, whose text may hold secrets.
type failure struct {
	text string
	kind error
}

func (f failure) Error() string { return f.text }
func (f failure) Unwrap() error { return f.kind }

// explain turns any failure at an object into what callers get.
func (f *Folder) explain(verb, url string, err error) error {
	if err == nil {
		return nil
	}
	var kind error
	cause, hint := transfer.Describe(err), "check the network and the store's endpoint; TOKENFEED_STORE_TIMEOUT sets how long to wait"
	found, isProblem := errors.AsType[problem](err)
	switch status := transfer.Status(err); {
	case isProblem:
		kind, cause, hint = found.error, transfer.Describe(found.error), found.hint
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case errors.Is(err, context.DeadlineExceeded):
		kind = context.DeadlineExceeded
	case errors.Is(err, errExpired):
		kind, cause, hint = fs.ErrPermission, errExpired.Error(), "log in again, or "+credentialsHint(f.scheme)
	case status == http.StatusNotFound || status == http.StatusGone:
		kind, hint = fs.ErrNotExist, "check the spelling, in which capitals count"
		if strings.Contains(cause, "NoSuchBucket") {
			hint += "; a new bucket must be made first, with the store's own tools"
		}
	case status == http.StatusUnauthorized || status == http.StatusForbidden || errors.Is(err, errCredentials):
		kind, hint = fs.ErrPermission, "check the spelling, and "+credentialsHint(f.scheme)
		if f.scheme == "s3" {
			hint += "; for a bucket whose readers pay, set AWS_REQUEST_PAYER=requester"
		}
		if f.anonymous {
			cause += ", and no usable credentials were found"
		}
	case status != 0 && !transfer.Transient(err):
		hint = "check the store's endpoint and region, and " + credentialsHint(f.scheme)
	}
	return failure{fmt.Sprintf("cannot %s %q: %s\nhint: %s", verb, url, cause, hint), kind}
}

// errCredentials stands for a provider's own error, which may quote what it could not parse.
var errCredentials = errors.New("the credentials could not be renewed")

func credentialsHint(scheme string) string {
	switch scheme {
	case "s3":
		return "give valid credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or by AWS_PROFILE"
	case "gs":
		return `give valid credentials by GOOGLE_APPLICATION_CREDENTIALS, or run "gcloud auth application-default login"`
	case "az":
		return "give valid credentials in AZURE_STORAGE_CONNECTION_STRING, or name AZURE_STORAGE_ACCOUNT " +
			`and give AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN or run "az login"`
	case "hf":
		return "accept the dataset's terms if it is gated, and set HF_TOKEN to a token that may read it"
	}
	return "see that any password or signature in the address is still valid"
}
