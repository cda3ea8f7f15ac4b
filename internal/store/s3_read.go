package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"silt/internal/fault"
	"silt/manifest"
)

func (b *bucket) List(ctx context.Context, q Query) ([]Object, error) {
	if err := b.checkListing(q); err != nil {
		return nil, err
	}
	input := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: aws.String(b.prefix + q.Prefix)}
	if q.After != "" {
		input.StartAfter = aws.String(b.prefix + q.After)
	}
	if q.Shallow {
		input.Delimiter = aws.String("/")
	}
	if q.Limit > 0 {
		input.MaxKeys = aws.Int32(int32(min(q.Limit, 1000)))
	}
	var found []Object
	for pages := s3.NewListObjectsV2Paginator(b.client, input); pages.HasMorePages() && (q.Limit == 0 || len(found) < q.Limit); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.explain(q.Prefix, err)
		}
		for _, o := range page.Contents {
			if key := aws.ToString(o.Key); !strings.HasSuffix(key, "/") { // not a folder's marker
				found = append(found, Object{strings.TrimPrefix(key, b.prefix), aws.ToInt64(o.Size), aws.ToTime(o.LastModified), tag(o.ETag)})
			}
		}
		for _, folder := range page.CommonPrefixes {
			found = append(found, Object{Key: strings.TrimPrefix(aws.ToString(folder.Prefix), b.prefix)})
		}
	}
	slices.SortFunc(found, func(a, b Object) int { return strings.Compare(a.Key, b.Key) })
	if q.Limit > 0 && len(found) > q.Limit {
		found = found[:q.Limit]
	}
	return found, nil
}

// checkListing refuses what a directory bucket cannot answer. It lists only whole folders, and in no order.
func (b *bucket) checkListing(q Query) error {
	wholeFolder := (q.Prefix == "" || strings.HasSuffix(q.Prefix, "/")) && q.After == "" && q.Limit == 0
	if wholeFolder || !manifest.IsDirectoryBucket(b.name) {
		return nil
	}
	return fault.WithHint(fmt.Errorf("%s is an S3 directory bucket, which lists only whole folders", b.name), "Use a general purpose bucket.")
}

func tag(quoted *string) string { return strings.Trim(aws.ToString(quoted), `"`) }

func (b *bucket) Stat(ctx context.Context, key string) (Object, error) {
	head, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: aws.String(b.prefix + key)})
	if err != nil {
		return Object{}, b.explain(key, err)
	}
	return Object{key, aws.ToInt64(head.ContentLength), aws.ToTime(head.LastModified), tag(head.ETag)}, nil
}

func (b *bucket) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if length == 0 {
		return io.NopCloser(strings.NewReader("")), nil
	}
	d := &download{ctx: ctx, bucket: b, key: key, offset: offset, end: -1}
	if length > 0 {
		d.end = offset + length
	}
	if err := d.connect(); err != nil {
		return nil, err
	}
	return d, nil
}

// download is a stream that carries on where a connection was cut, as long as
// the object is still the one that it began with.
type download struct {
	ctx         context.Context
	bucket      *bucket
	key         string
	offset, end int64
	etag        *string
	body        io.ReadCloser
	failures    int
}

func (d *download) connect() error {
	input := &s3.GetObjectInput{Bucket: &d.bucket.name, Key: aws.String(d.bucket.prefix + d.key), IfMatch: d.etag}
	if d.end >= 0 {
		input.Range = aws.String(fmt.Sprintf("bytes=%d-%d", d.offset, d.end-1))
	} else if d.offset > 0 {
		input.Range = aws.String(fmt.Sprintf("bytes=%d-", d.offset))
	}
	object, err := d.bucket.client.GetObject(d.ctx, input)
	if err = d.bucket.explain(d.key, err); errors.Is(err, fs.ErrExist) {
		return fault.Passing(fmt.Errorf("%s changed while it was being read", d.bucket.URL(d.key)))
	}
	if err == nil {
		d.body, d.etag = object.Body, object.ETag
	}
	return err
}

func (d *download) Read(p []byte) (int, error) {
	for {
		body := d.body
		stalled := time.AfterFunc(d.bucket.stallTimeout, func() { _ = body.Close() })
		n, err := body.Read(p)
		stalled.Stop()
		d.offset += int64(n)
		switch {
		case err == nil || err == io.EOF:
			return n, err
		case n > 0:
			d.failures = 0
			return n, nil
		case d.ctx.Err() != nil:
			return 0, context.Cause(d.ctx)
		}
		if d.failures++; d.failures >= attempts {
			return 0, fault.Passing(fmt.Errorf("%s: the connection keeps breaking: %s", d.bucket.URL(d.key), err.Error()))
		}
		_ = body.Close()
		if err := d.connect(); err != nil {
			return 0, err
		}
	}
}

func (d *download) Close() error { return d.body.Close() }

func (b *bucket) Download(ctx context.Context, key, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f, err := os.Create(filepath.Join(filepath.Dir(path), TempPrefix+rand.Text()))
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	if err := errors.Join(b.fetchParts(ctx, key, f), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

func (b *bucket) fetchParts(ctx context.Context, key string, into io.WriterAt) error {
	object, err := b.Stat(ctx, key)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsAtOnce)
	for offset := int64(0); offset < object.Size; offset += partSize {
		group.Go(func() error {
			d := &download{ctx: ctx, bucket: b, key: key, offset: offset, end: min(offset+partSize, object.Size), etag: aws.String(`"` + object.ETag + `"`)}
			if err := d.connect(); err != nil {
				return err
			}
			_, err := io.Copy(io.NewOffsetWriter(into, offset), d)
			return errors.Join(err, d.Close())
		})
	}
	return group.Wait()
}
