package runner_test

import (
	"fmt"
	"strings"
	"testing"

	"silt/internal/source/sourcetest"
	"silt/internal/store"
	"silt/internal/testenv"
)

func TestEncryptionIsHonouredWhereverItIsAskedFor(t *testing.T) {
	const s3fs = `{"s3_additional_kwargs": {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "` + testenv.KMSKey + `"}}`
	const variable = "DESTINATION__LAKE__KWARGS"
	for name, c := range map[string]struct {
		keys, toml string
		environ    []string
	}{
		"s3fs":          {keys: "type: filesystem, kwargs: " + s3fs},
		"delta-rs":      {keys: "type: delta, deltalake_storage_options: {AWS_SERVER_SIDE_ENCRYPTION: 'aws:kms', aws_sse_kms_key_id: " + testenv.KMSKey + "}"},
		"JSON in TOML":  {keys: "type: delta", toml: "[destination.lake]\nkwargs = '" + s3fs + "'"},
		"JSON variable": {keys: "type: delta", environ: []string{variable + "=" + s3fs}},
		"variables": {keys: "type: delta", environ: []string{
			variable + "__S3_ADDITIONAL_KWARGS__SERVERSIDEENCRYPTION=aws:kms", variable + "__S3_ADDITIONAL_KWARGS__SSEKMSKEYID=" + testenv.KMSKey,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			server, p := testenv.MinIO(t), sourcetest.New(t, "{}")
			p.Environ = c.environ
			p.Write("in/t.jsonl", `{"id": 1}`)
			p.Write(".dlt/config.toml", c.toml)
			p.Write("dlt_project.yml", fmt.Sprintf(`
				sources: {t: {type: filesystem, bucket_url: in}}
				pipelines: {p: {source: t, destination: lake}}
				destinations: {lake: {bucket_url: %q, %s, credentials: {endpoint_url: %q, aws_access_key_id: %s, aws_secret_access_key: %s}}}`,
				server.URL, c.keys, server.Credentials.EndpointURL,
				server.Credentials.AWSAccessKeyID.Reveal(), server.Credentials.AWSSecretAccessKey.Reveal()))
			p.Run()
			p.Want("SELECT id FROM t", "1")

			bucket, err := store.Open(t.Context(), server.URL, server.Credentials)
			must(t, err)
			objects, err := bucket.List(t.Context(), store.Query{})
			must(t, err)
			for _, o := range objects {
				if got := server.KMSKeyOf(t, o.Key); got != testenv.KMSKey {
					t.Errorf("%s has the key %q", o.Key, got)
				}
			}
		})
	}
}

func TestStorageThatCannotBeGivenIsRefused(t *testing.T) {
	for _, c := range []struct{ destination, resource, want string }{
		{"bucket_url: lake, kwargs: {s3_additional_kwargs: {SSECustomerKey: planted-marker}}", "", "SSECustomerKey: is not supported"},
		{"bucket_url: lake, kwargs: {s3_additional_kwargs: {ObjectLockMode: COMPLIANCE}}", "", "ObjectLockMode: is not supported"},
		{"bucket_url: lake, deltalake_storage_options: {aws_server_side_encryption: sse-c}", "", "must be one of AES256"},
		{"bucket_url: lake, deltalake_storage_options: {aws_sse_kms_key_id: k}", "", "a KMS key needs"},
		{"bucket_url: lake, kwargs: '{\"s3_additional_kwargs\": [}'", "", "kwargs: must be a mapping"},
		{"bucket_url: 's3://b--use1-az4--x-s3/lake'", "", "directory bucket"},
		{"bucket_url: lake", "table_format: iceberg", "table_format: silt does not write Iceberg"},
	} {
		p := sourcetest.New(t, "{}")
		p.Write("dlt_project.yml", fmt.Sprintf(`
			sources: {s: {type: filesystem, bucket_url: in, resources: [{name: t, %s}]}}
			destinations: {lake: {type: filesystem, %s}}`, c.resource, c.destination))
		if _, err := p.Open(); !strings.Contains(fmt.Sprint(err), c.want) || strings.Contains(fmt.Sprint(err), "planted-marker") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
