package manifest

import (
	"cmp"
	"slices"
	"strings"
)

// Check implements the decoder's hook.
func (in *CacheInput) Check(c *Checker) { checkPlace(c, in.Dataset, in.Destination) }

// Check implements the decoder's hook.
func (out *CacheOutput) Check(c *Checker) { checkPlace(c, out.Dataset, out.Destination) }

func checkPlace(c *Checker, dataset, destination string) {
	if !c.Reference("dataset", DatasetEntity, dataset) || destination == "" {
		return
	}
	i := slices.IndexFunc(c.Project.Datasets, func(d *Dataset) bool { return d.Name == dataset })
	if allowed := c.Project.Datasets[i].Destination; !slices.Contains(allowed, destination) {
		c.Errorf("destination", "dataset %s is not on destination %q%s", dataset, destination, Suggest(destination, allowed))
	}
}

// Check implements the decoder's hook.
func (t *OutputTable) Check(c *Checker) {
	d := t.WriteDisposition
	keyed := len(t.PrimaryKey) > 0 || slices.ContainsFunc(t.Columns, func(column *Column) bool { return column.PrimaryKey })
	batched := len(t.MergeKey) > 0 || slices.ContainsFunc(t.Columns, func(column *Column) bool { return column.MergeKey })
	switch {
	case len(t.Fold) > 0 && (cmp.Or(d.Disposition, "merge") != "merge" || cmp.Or(d.Strategy, "delete-insert") != "delete-insert" || batched):
		c.Errorf("fold", "fold needs `write_disposition: merge`, with the default strategy and no merge_key")
	case len(t.Fold) > 0 && !keyed:
		c.Errorf("fold", "fold needs a primary_key: the columns that the step groups by")
	case d.Disposition == "merge" && d.Strategy != "scd2" && !keyed && !batched:
		c.Errorf("write_disposition", "merge needs a primary_key or a merge_key")
	case d.Strategy != "" && d.Disposition != "merge":
		c.Errorf("write_disposition", "a strategy needs `disposition: merge`")
	}
	for _, fold := range t.Fold {
		if slices.Contains(t.PrimaryKey, fold.Column) {
			c.Errorf("fold."+fold.Column, "%s is part of the primary key, so it cannot be folded", fold.Column)
		}
	}
}

// Check implements the decoder's hook.
func (k *Check) Check(c *Checker) {
	if len(k.NotNull)+len(k.Unique)+len(k.AcceptedValues)+len(k.Condition)+len(k.SQL) == 0 {
		c.Errorf("", "a check needs one of not_null, unique, accepted_values, condition and sql")
	}
}

// Check implements the decoder's hook.
func (t *Transformation) Check(c *Checker) {
	c.Reference("cache", CacheEntity, t.Cache)
	if t.Engine == "spark" && !strings.HasPrefix(t.Remote.Reveal(), "sc://") {
		c.Errorf("remote", "the spark engine needs `remote: sc://HOST:PORT`")
	}
}
