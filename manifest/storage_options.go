package manifest

import (
	"slices"
	"strings"
)

// Encryption is the server-side encryption that every write to S3 asks for. The zero value leaves it to the bucket.
type Encryption struct {
	Algorithm string // AES256, aws:kms or aws:kms:dsse
	KMSKeyID  string
	BucketKey string // "true", "false", or "" for the bucket's own setting
}

var encryptionAlgorithms = []string{"AES256", "aws:kms", "aws:kms:dsse"}

// IsDirectoryBucket reports whether an S3 bucket's name is that of a directory bucket, or of an access point of one.
func IsDirectoryBucket(name string) bool {
	return strings.HasSuffix(name, "--x-s3") || strings.HasSuffix(name, "--xa-s3")
}

// checkBucket refuses a bucket whose listings are not sorted, which commits rely on.
func checkBucket(c *Checker, key, url string) {
	_, location, remote := strings.Cut(url, "://")
	name, _, _ := strings.Cut(location, "/")
	if remote && IsDirectoryBucket(name) {
		c.Errorf(key, "%s is an S3 directory bucket, which does not list keys in order; use a general purpose bucket", name)
	}
}

// storageOptions reads the options that dlt passes on to s3fs and delta-rs.
type storageOptions struct {
	*Checker
	encryption Encryption
}

// readEncryption returns the encryption that a destination's options ask for, and refuses any protection that silt cannot give.
func readEncryption(c *Checker) Encryption {
	o := &storageOptions{Checker: c}
	for _, key := range []string{"kwargs", "deltalake_storage_options"} {
		n := c.node.Get(key)
		if n.IsNull() {
			continue
		}
		if n.IsScalar() { // dlt takes JSON text in settings files too
			text := n.Clone()
			text.Loose = true
			n = text.Expanded()
		}
		if n.Kind != Mapping {
			c.Errorf(key, "must be a mapping, or one written as JSON")
			continue
		}
		o.read(key, n)
	}
	e := o.encryption
	if (e.KMSKeyID != "" || e.BucketKey == "true") && !strings.HasPrefix(e.Algorithm, "aws:kms") {
		c.Errorf("", "a KMS key needs ServerSideEncryption (or aws_server_side_encryption) to be aws:kms")
	}
	return e
}

func (o *storageOptions) read(path string, options *Node) {
	for _, option := range options.Entries() {
		key, value := path+"."+option.Key, option.Expanded()
		// The two libraries spell one option as SSEKMSKeyId and aws_sse_kms_key_id.
		name := strings.TrimPrefix(strings.ReplaceAll(looseKey(option.Key), "_", ""), "aws")
		switch {
		case value.IsNull():
		case value.Kind == Mapping:
			o.read(key, value)
		case name == "serversideencryption":
			o.set(key, &o.encryption.Algorithm, value.Text, encryptionAlgorithms...)
		case name == "ssekmskeyid":
			o.set(key, &o.encryption.KMSKeyID, value.Text)
		case name == "bucketkeyenabled" || name == "ssebucketkeyenabled":
			o.set(key, &o.encryption.BucketKey, strings.ToLower(value.Text), "true", "false")
		case strings.Contains(name, "ssecustomer") || strings.HasPrefix(name, "sse") || strings.HasPrefix(name, "objectlock"):
			o.Errorf(key, "is not supported, and files would be written without it; remove it, and use the bucket's default or SSE-KMS")
		default:
			o.decoder.ignored = append(o.decoder.ignored, Problem{Pos: option.place(), Path: join(o.path, key), Message: "has no effect in silt"})
		}
	}
}

// set takes an option that may be given in both places.
func (o *storageOptions) set(key string, field *string, value string, allowed ...string) {
	switch {
	case allowed != nil && !slices.Contains(allowed, value):
		o.Errorf(key, "must be one of %s", strings.Join(allowed, ", "))
	case *field != "" && *field != value:
		o.Errorf(key, "differs between kwargs and deltalake_storage_options; give both the same value")
	default:
		*field = value
	}
}
