package store

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/middleware"

	"silt/manifest"
)

// encryptWrites asks for server-side encryption in every request that makes an object.
func encryptWrites(e manifest.Encryption) func(*middleware.Stack) error {
	algorithm := types.ServerSideEncryption(e.Algorithm)
	var keyID *string
	if e.KMSKeyID != "" {
		keyID = &e.KMSKeyID
	}
	var bucketKey *bool
	if e.BucketKey != "" {
		bucketKey = aws.Bool(e.BucketKey == "true")
	}
	encrypt := func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		switch r := in.Parameters.(type) {
		case *s3.PutObjectInput:
			r.ServerSideEncryption, r.SSEKMSKeyId, r.BucketKeyEnabled = algorithm, keyID, bucketKey
		case *s3.CopyObjectInput:
			r.ServerSideEncryption, r.SSEKMSKeyId, r.BucketKeyEnabled = algorithm, keyID, bucketKey
		case *s3.CreateMultipartUploadInput:
			r.ServerSideEncryption, r.SSEKMSKeyId, r.BucketKeyEnabled = algorithm, keyID, bucketKey
		}
		return next.HandleInitialize(ctx, in)
	}
	return func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("EncryptWrites", encrypt), middleware.Before)
	}
}
