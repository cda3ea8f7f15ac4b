package testenv

import (
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"silt/manifest"
)

// S3 is an empty bucket and the way to it.
type S3 struct {
	Bucket      string
	URL         string // s3://<bucket>
	Credentials manifest.Credentials
}

// MinIO starts an S3 server for the test. Share it between subtests, each in its own folder.
func MinIO(t testing.TB) S3 {
	t.Helper()
	const bucket, user, password, region = "silt", "silt-test-key", "silt-test-secret", "us-east-1"
	minio := Tool(t, "minio")
	s := newServer(t)
	s.env = []string{"MINIO_ROOT_USER=" + user, "MINIO_ROOT_PASSWORD=" + password, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_CI_CD=on"}
	endpoint := "http://" + s.address()
	client := s3.New(s3.Options{
		Region: region, BaseEndpoint: &endpoint, UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(user, password, ""),
	})
	ready := func() error {
		_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: aws.String(bucket)})
		return err
	}
	s.start(syscall.SIGKILL, ready, minio, "server", "--quiet", "--address", s.address(), "data")
	return S3{bucket, "s3://" + bucket, manifest.Credentials{AWSAccessKeyID: user, AWSSecretAccessKey: password, RegionName: region, EndpointURL: endpoint}}
}

// Environ gives a program the bucket through the AWS SDK's own variables.
func (s S3) Environ() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + string(s.Credentials.AWSAccessKeyID), "AWS_SECRET_ACCESS_KEY=" + string(s.Credentials.AWSSecretAccessKey),
		"AWS_REGION=" + s.Credentials.RegionName, "AWS_ENDPOINT_URL=" + s.Credentials.EndpointURL, "AWS_EC2_METADATA_DISABLED=true",
	}
}
