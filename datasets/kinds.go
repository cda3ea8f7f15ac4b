package datasets

import (
	"cmp"
	"context"
	"fmt"

	"silt/internal/destination"
	"silt/internal/destination/duckdb"
	"silt/internal/destination/lake"
	"silt/internal/destination/postgres"
	"silt/internal/env"
	"silt/internal/schema"
	"silt/manifest"
)

// openKind lists the kinds of destination. Each gets the dataset's stored name.
func openKind(ctx context.Context, e env.Env, config *manifest.Destination, name string) (destination.Destination, error) {
	name = schema.Naming{}.Identifier(name)
	switch config.Type {
	case "delta", "filesystem":
		return lake.Open(ctx, e, config, name)
	case "postgres":
		return postgres.Open(e, config.Credentials, name)
	case "duckdb":
		return duckdb.Open(e, cmp.Or(config.Credentials.URL.Reveal(), config.Credentials.Database), name), nil
	}
	return nil, fmt.Errorf("unknown type %q", config.Type)
}
