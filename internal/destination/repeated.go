package destination

import (
	"context"
	"fmt"
	"slices"

	"silt/internal/load"
)

// Repeated reports whether a package is in the dataset already.
// It fails with ErrConflict if another load has its id.
func Repeated(ctx context.Context, head *Head, history History, pkg *load.Package) (bool, error) {
	if pkg.ID > head.LastLoad {
		return false, nil
	}
	if unused, err := history.Unfinished(ctx, []string{pkg.ID}); err != nil || len(unused) > 0 {
		return false, err
	}
	taken := fmt.Errorf("%w: another load has the id %s", ErrConflict, pkg.ID)
	commits, err := history.Commits(ctx, pkg.Start.Commit)
	if err != nil {
		return false, err
	}
	for _, c := range commits {
		if c.Load == nil || c.Load.ID != pkg.ID {
			continue
		}
		if c.Pipeline != pkg.Pipeline || c.Nonce != pkg.Start.Nonce {
			return false, taken
		}
		return true, nil
	}
	// Without its commit, only the name of its schema tells whose load it is.
	justBefore := pkg.ID[:len(pkg.ID)-1]
	loads, err := history.Loads(ctx, justBefore)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(loads, func(l Load) bool { return l.ID == pkg.ID && l.SchemaName == pkg.Schema }) {
		return true, nil
	}
	return false, taken
}
