package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/manager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	copyPartSize = 1 << 30
	abortTimeout = 6 * time.Second
)

//nolint:staticcheck // the uploader's successor, transfermanager, has no stable version yet
func (b *bucket) Put(ctx context.Context, key string, content io.Reader) error {
	uploader := manager.NewUploader(b.client, func(u *manager.Uploader) {
		u.PartSize, u.Concurrency = partSize, partsAtOnce
		u.RequestChecksumCalculation = b.client.Options().RequestChecksumCalculation
	})
	_, err := uploader.Upload(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: aws.String(b.prefix + key), Body: content})
	if failed, ok := errors.AsType[manager.MultiUploadFailure](err); ok && ctx.Err() != nil {
		b.abort(ctx, key, aws.String(failed.UploadID())) // the uploader's own attempt was cancelled too
	}
	return b.explain(key, err)
}

// abort frees the parts of an unfinished upload, which would go on costing money.
func (b *bucket) abort(ctx context.Context, key string, upload *string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	_, _ = b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: aws.String(b.prefix + key), UploadId: upload})
}

func (b *bucket) Create(ctx context.Context, key string, content []byte) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: aws.String(b.prefix + key), Body: bytes.NewReader(content), IfNoneMatch: aws.String("*"),
	})
	return b.explain(key, err)
}

func (b *bucket) Copy(ctx context.Context, key, from string) error {
	if !IsRemote(from) {
		f, err := os.Open(from)
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }()
		return b.Put(ctx, key, f)
	}
	name, sourceKey := splitURL(from)
	source := strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(name + "/" + sourceKey))
	_, err := b.client.CopyObject(ctx, &s3.CopyObjectInput{Bucket: &b.name, Key: aws.String(b.prefix + key), CopySource: &source})
	// One request copies at most 5 GB.
	if code := errorCode(err); code == "InvalidRequest" || code == "EntityTooLarge" {
		object, err := (&bucket{client: b.client, name: name}).Stat(ctx, sourceKey)
		if err != nil {
			return err
		}
		return b.explain(key, b.copyParts(ctx, key, source, object.Size, copyPartSize))
	}
	return b.explain(key, err)
}

func (b *bucket) copyParts(ctx context.Context, key, source string, size, step int64) error {
	target := aws.String(b.prefix + key)
	upload, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: target})
	if err != nil {
		return err
	}
	parts := make([]types.CompletedPart, (size+step-1)/step)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(partsAtOnce)
	for i := range parts {
		group.Go(func() error {
			number, offset := aws.Int32(int32(i+1)), int64(i)*step
			part, err := b.client.UploadPartCopy(groupCtx, &s3.UploadPartCopyInput{
				Bucket: &b.name, Key: target, UploadId: upload.UploadId, PartNumber: number, CopySource: &source,
				CopySourceRange: aws.String(fmt.Sprintf("bytes=%d-%d", offset, min(offset+step, size)-1)),
			})
			if err == nil {
				parts[i] = types.CompletedPart{PartNumber: number, ETag: part.CopyPartResult.ETag}
			}
			return err
		})
	}
	if err = group.Wait(); err == nil {
		_, err = b.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &b.name, Key: target, UploadId: upload.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
	}
	if err != nil {
		b.abort(ctx, key, upload.UploadId)
	}
	return err
}
