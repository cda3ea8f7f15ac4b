package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	awscredentials "github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/s3/manager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"silt/internal/fault"
	"silt/manifest"
)

const (
	partSize    = 8 << 20
	partsAtOnce = 4
)

type bucket struct {
	client *s3.Client
	name   string
	prefix string // "" or ending with a slash

	stallTimeout time.Duration // for the next sign of life from the server
}

func splitURL(url string) (name, key string) {
	_, rest, _ := strings.Cut(url, "://")
	name, key, _ = strings.Cut(rest, "/")
	return name, key
}

func openS3(ctx context.Context, url string, c manifest.Credentials) (Store, error) {
	name, prefix := splitURL(url)
	if name == "" || strings.ContainsAny(name, "@:") {
		return nil, fault.WithHint(errors.New("the s3:// URL does not name a bucket"), "Write s3://BUCKET/FOLDER, and put keys under credentials.")
	}
	if (c.AWSAccessKeyID == "") != (c.AWSSecretAccessKey == "") {
		return nil, fmt.Errorf("credentials of %s: aws_access_key_id and aws_secret_access_key must be given together", url)
	}
	b := &bucket{name: name, stallTimeout: c.StallLimit()}
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		b.prefix = prefix + "/"
	}
	cfg, err := config.LoadDefaultConfig(ctx, configOptions(c)...)
	if err != nil {
		return nil, fmt.Errorf("AWS configuration: %w", err)
	}
	if c.EndpointURL != "" {
		cfg.BaseEndpoint = &c.EndpointURL
	}
	connect := func(region string) {
		b.client = s3.NewFromConfig(cfg, func(o *s3.Options) {
			o.Region = region
			o.UsePathStyle = c.S3URLStyle == "path" || c.S3URLStyle != "virtual" && o.BaseEndpoint != nil
			o.APIOptions = append(o.APIOptions, encryptWrites(c.Encryption))
			if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
				o.HTTPClient = client.WithTransportOptions(endStalls(b.stallTimeout))
			}
			if o.BaseEndpoint != nil { // many compatible stores reject the newer checksums
				o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
				o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
			}
		})
	}
	if cfg.Region != "" {
		connect(cfg.Region)
		return b, nil
	}
	connect("us-east-1")
	if b.client.Options().BaseEndpoint == nil {
		region, err := manager.GetBucketRegion(ctx, b.client, name)
		if err != nil {
			return nil, fault.WithHint(fmt.Errorf("region of bucket %s: %w", name, err), "Check the bucket's name, or set credentials.region_name.")
		}
		connect(region)
	}
	return b, nil
}

func configOptions(c manifest.Credentials) []func(*config.LoadOptions) error {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(c.RegionName),
		config.WithSharedConfigProfile(c.ProfileName),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConnsPerHost, t.ResponseHeaderTimeout = 64, c.StallLimit()
		})),
		config.WithRetryer(newRetryer),
	}
	if c.AWSAccessKeyID != "" {
		options = append(options, config.WithCredentialsProvider(awscredentials.NewStaticCredentialsProvider(
			string(c.AWSAccessKeyID), string(c.AWSSecretAccessKey), string(c.AWSSessionToken))))
	}
	return options
}

func (b *bucket) URL(key string) string {
	return strings.TrimSuffix("s3://"+b.name+"/"+b.prefix+key, "/")
}

// explain turns an error of the SDK into one that says what to do.
func (b *bucket) explain(key string, err error) error {
	if err == nil {
		return nil
	}
	status, code := 0, ""
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		status = response.HTTPStatusCode()
	}
	short := fmt.Errorf("%s: %w", b.URL(key), err)
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code = api.ErrorCode()
		short = fmt.Errorf("%s: %s: %s", b.URL(key), code, api.ErrorMessage())
	}
	_, exhausted := errors.AsType[*retry.MaxAttemptsError](err)
	switch {
	case code == "NoSuchBucket":
		return fault.WithHint(fmt.Errorf("bucket %s does not exist", b.name), "Create it, or correct bucket_url.")
	case status == http.StatusNotFound && code != "NoSuchUpload":
		return fmt.Errorf("%s: %w", b.URL(key), fs.ErrNotExist)
	case status == http.StatusPreconditionFailed:
		return fmt.Errorf("%s: %w", b.URL(key), fs.ErrExist)
	case status == http.StatusMovedPermanently || code == "AuthorizationHeaderMalformed":
		return fault.WithHint(short, "Set credentials.region_name to the bucket's region.")
	case status == http.StatusForbidden || status == http.StatusUnauthorized:
		return fault.WithHint(fmt.Errorf("%s: access is refused (%s)", b.URL(key), code), "Check the credentials, and their rights on the bucket.")
	case strings.Contains(err.Error(), "get credentials"):
		return fault.WithHint(fmt.Errorf("%s: no AWS credentials were found", b.URL(key)),
			"Set credentials.aws_access_key_id and aws_secret_access_key, or configure the AWS SDK's own.")
	case exhausted:
		return fault.Passing(short)
	}
	return short
}
