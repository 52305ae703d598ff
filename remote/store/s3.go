package store

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tokenfeed/tokenfeed/remote/internal/transfer"
)

// s3Bucket uses Amazon's client, for Amazon's store and those that imitate it.
type s3Bucket struct {
	name    string
	client  *s3.Client
	uploads *transfermanager.Client
}

func openS3(ctx context.Context, name string, stall time.Duration) (_ bucket, anonymous bool, _ error) {
	settings, err := loadAWSSettings(ctx)
	if err != nil {
		return nil, false, err
	}
	style, err := addressingStyle()
	if err != nil {
		return nil, false, err
	}
	pays, err := requesterPays()
	if err != nil {
		return nil, false, err
	}
	route := &s3Route{client: bucketClient(s3Connections(settings), stall), style: style}
	first, err := settings.Credentials.Retrieve(ctx)
	anonymous = err != nil
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.Region = cmp.Or(o.Region, "us-east-1")
		route.EndpointResolverV2 = o.EndpointResolverV2
		o.EndpointResolverV2, o.HTTPClient, o.Retryer = route, route, aws.NopRetryer{}
		o.Credentials = aws.AnonymousCredentials{}
		if !anonymous {
			credentials := newS3Credentials(first, settings, route)
			o.Credentials, o.HTTPClient = credentials, credentials
		}
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		// Other makers' stores seldom have Amazon's newer checksums.
		if o.BaseEndpoint != nil && os.Getenv("AWS_REQUEST_CHECKSUM_CALCULATION") == "" {
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
		if pays {
			o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue("X-Amz-Request-Payer", "requester"))
		}
	})
	uploads := transfermanager.New(client, func(o *transfermanager.Options) {
		o.RequestChecksumCalculation = client.Options().RequestChecksumCalculation
	})
	return &s3Bucket{name, client, uploads}, anonymous, nil
}

// s3Connections returns a pool that trusts AWS_CA_BUNDLE, if that is set.
func s3Connections(settings aws.Config) *http.Transport {
	own, ok := settings.HTTPClient.(*awshttp.BuildableClient)
	if !ok || own.GetTransport().TLSClientConfig.RootCAs == nil {
		return connections()
	}
	pool := transfer.Connections()
	pool.TLSClientConfig = own.GetTransport().TLSClientConfig.Clone()
	pool.TLSClientConfig.NextProtos = nil
	return pool
}

func (b *s3Bucket) get(ctx context.Context, key string, offset, length int64) (*http.Response, error) {
	input := &s3.GetObjectInput{Bucket: &b.name, Key: &key, Range: unlessEmpty(byteRange(offset, length))}
	output, err := b.client.GetObject(ctx, input)
	if err != nil {
		return nil, err
	}
	response := awsmiddleware.GetRawResponse(output.ResultMetadata).(*smithyhttp.Response).Response
	response.Body = output.Body
	return response, nil
}

func (b *s3Bucket) list(ctx context.Context, prefix, token string) ([]Object, string, error) {
	asked := prefix
	// A directory bucket, of S3 Express, lists only whole folders.
	if strings.HasSuffix(b.name, "--x-s3") || strings.HasSuffix(b.name, "--xa-s3") {
		asked = prefix[:strings.LastIndexByte(prefix, '/')+1]
	}
	page, err := b.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{
		Bucket:            &b.name,
		Prefix:            unlessEmpty(asked),
		ContinuationToken: unlessEmpty(token),
		MaxKeys:           aws.Int32(1000),
	})
	if err != nil {
		return nil, "", err
	}
	var objects []Object
	for _, entry := range page.Contents {
		if key := aws.ToString(entry.Key); strings.HasPrefix(key, prefix) {
			objects = append(objects, Object{
				Name:     key,
				Size:     aws.ToInt64(entry.Size),
				Modified: aws.ToTime(entry.LastModified),
				Version:  strings.Trim(aws.ToString(entry.ETag), `"`),
			})
		}
	}
	return objects, aws.ToString(page.NextContinuationToken), nil
}

func (b *s3Bucket) put(ctx context.Context, key string, content io.Reader, when condition) error {
	input := &transfermanager.UploadObjectInput{
		Bucket: &b.name, Key: &key, Body: content, ContentType: new(contentType),
	}
	if when.absent {
		input.IfNoneMatch = new("*")
	} else if when.version != "" {
		input.IfMatch = new(`"` + when.version + `"`)
	}
	_, err := b.uploads.UploadObject(ctx, input)
	return err
}

func (b *s3Bucket) copy(ctx context.Context, key, fromKey string) error {
	// Stores differ on whether "+" is a space, so neither is written as one.
	source := strings.ReplaceAll(url.QueryEscape(b.name+"/"+fromKey), "+", "%20")
	_, err := b.client.CopyObject(ctx, &s3.CopyObjectInput{Bucket: &b.name, Key: &key, CopySource: &source})
	return err
}

func (b *s3Bucket) remove(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key})
	return err
}

// unlessEmpty returns nil for "", which is how the clients are told to leave a parameter out.
func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
