package store

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const deleteBatch = 1000

func (b *bucket) Delete(ctx context.Context, keys ...string) error {
	if len(keys) == 1 {
		return b.deleteOne(ctx, keys[0])
	}
	for batch := range slices.Chunk(keys, deleteBatch) {
		if err := b.deleteMany(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

func (b *bucket) deleteOne(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: aws.String(b.prefix + key)})
	return b.explain(key, err)
}

func (b *bucket) deleteMany(ctx context.Context, keys []string) error {
	request := &types.Delete{Quiet: aws.Bool(true)}
	for _, key := range keys {
		request.Objects = append(request.Objects, types.ObjectIdentifier{Key: aws.String(b.prefix + key)})
	}
	result, err := b.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &b.name, Delete: request}, func(o *s3.Options) {
		if o.BaseEndpoint != nil {
			o.APIOptions = append(o.APIOptions, useContentMD5)
		}
	})
	if err != nil {
		return b.explain(keys[0], err)
	}
	// A batch succeeds even if some keys fail. On its own, each gets the usual retries and explanations.
	for _, failed := range result.Errors {
		if err := b.deleteOne(ctx, strings.TrimPrefix(aws.ToString(failed.Key), b.prefix)); err != nil {
			return err
		}
	}
	return nil
}

// useContentMD5 replaces the SDK's CRC32 with the checksum that every compatible store takes, and that older ones require.
func useContentMD5(stack *middleware.Stack) error {
	_, _ = stack.Initialize.Remove("AWSChecksum:SetupInputContext")
	_, _ = stack.Build.Remove("AWSChecksum:RequestMetricsTracking")
	_, _ = stack.Finalize.Remove("AWSChecksum:ComputeInputPayloadChecksum")
	return smithyhttp.AddContentChecksumMiddleware(stack)
}
