package testenv

import (
	"context"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"silt/manifest"
)

const minioUser, minioPassword, minioRegion = "silt-test-key", "silt-test-secret", "us-east-1"

// KMSKey names the one key of the server's key management service.
const KMSKey = "silt-test-kms"

var minio sharedServer

// S3 is an empty bucket and the way to it.
type S3 struct {
	Bucket      string
	URL         string // s3://<bucket>
	Credentials manifest.Credentials
}

// MinIO returns an empty bucket of the test's own, on the package's S3 server.
func MinIO(t testing.TB) S3 {
	t.Helper()
	program := serverTool(t, "minio")
	s := minio.get(t, func(s *server) error { return startMinIO(s, program) })
	bucket := uniqueName()
	check(t, createBucket(s, bucket))
	return S3{bucket, "s3://" + bucket, manifest.Credentials{
		AWSAccessKeyID: minioUser, AWSSecretAccessKey: minioPassword, RegionName: minioRegion, EndpointURL: "http://" + s.address(),
	}}
}

func startMinIO(s *server, program string) error {
	s.env = []string{
		"MINIO_ROOT_USER=" + minioUser, "MINIO_ROOT_PASSWORD=" + minioPassword,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_CI_CD=on",
		"MINIO_KMS_SECRET_KEY=" + KMSKey + ":" + base64.StdEncoding.EncodeToString(make([]byte, 32)),
	}
	ready := func() error { return createBucket(s, uniqueName()) }
	return s.run("KILL", ready, program, "server", "--quiet", "--address", s.address(), "data")
}

func minioClient(endpoint string) *s3.Client {
	return s3.New(s3.Options{
		Region: minioRegion, BaseEndpoint: &endpoint, UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(minioUser, minioPassword, ""),
	})
}

func createBucket(s *server, name string) error {
	_, err := minioClient("http://"+s.address()).CreateBucket(context.Background(), &s3.CreateBucketInput{Bucket: &name})
	return err
}

// KMSKeyOf returns the name of the key that an object is encrypted with, or "".
func (s S3) KMSKeyOf(t testing.TB, key string) string {
	t.Helper()
	head, err := minioClient(s.Credentials.EndpointURL).HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: &s.Bucket, Key: &key})
	check(t, err)
	return strings.TrimPrefix(aws.ToString(head.SSEKMSKeyId), "arn:aws:kms:")
}

// Environ gives a program the bucket through the AWS SDK's own variables.
func (s S3) Environ() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + string(s.Credentials.AWSAccessKeyID), "AWS_SECRET_ACCESS_KEY=" + string(s.Credentials.AWSSecretAccessKey),
		"AWS_REGION=" + s.Credentials.RegionName, "AWS_ENDPOINT_URL=" + s.Credentials.EndpointURL, "AWS_EC2_METADATA_DISABLED=true",
	}
}
