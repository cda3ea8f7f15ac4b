package transformations

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"

	"silt/cache"
	"silt/internal/duck"
	"silt/internal/lineage"
)

func (st *step) readSQL(ctx context.Context, db *duck.DB) error {
	q, err := lineage.Parse(ctx, db, st.text)
	if syntax, ok := errors.AsType[*lineage.SyntaxError](err); ok {
		return st.errorAt(syntax.Offset, err)
	} else if err != nil {
		return st.errorAt(-1, err)
	}
	// A new comment keeps the tree, and a new version of DuckDB keeps the text.
	st.fingerprint = cache.Fingerprints(cache.Fingerprint(st.text), cache.Fingerprint(q.Canonical))
	st.uses = usesOf(q)
	st.make = func(ctx context.Context, g *graph, tables map[lineage.Ref]lineage.Flow) (*cache.Result, error) {
		if err := g.define(ctx, st, st.text); err != nil {
			if cause := g.blameUses(ctx, st.uses, map[*step]bool{}); cause != nil {
				return nil, cause
			}
			return nil, st.sqlError(err)
		}
		return &cache.Result{Flow: q.Flow(ctx, db, st.file, tables), Ordered: q.Ordered}, nil
	}
	return nil
}

// usesOf leaves out the names that DuckDB resolves by itself, as it does FROM 'rates.csv'.
func usesOf(q *lineage.Query) []lineage.Use {
	return slices.DeleteFunc(slices.Clone(q.Uses), func(use lineage.Use) bool {
		return use.Schema == "" && strings.ContainsAny(use.Name, "./") || use.Schema == "information_schema" || use.Schema == "pg_catalog"
	})
}

// sqlError gives a place in the file to DuckDB's error about a statement that
// has the step's text from its second line on.
func (st *step) sqlError(err error) error {
	message, excerpt, found := strings.Cut(err.Error(), "\n\nLINE ")
	if !found {
		return st.errorAt(-1, err)
	}
	return st.errorAt(st.offsetOf(excerpt), errors.New(message))
}

// offsetOf finds the place that an excerpt marks: "3: ...part of a line...", above a caret.
func (st *step) offsetOf(excerpt string) int {
	shown, caret, _ := strings.Cut(excerpt, "\n")
	number, shown, _ := strings.Cut(shown, ": ")
	lines := strings.SplitAfter(st.text, "\n")
	line, _ := strconv.Atoi(number)
	if line -= 2; line < 0 || line >= len(lines) {
		return -1
	}
	before := runewidth.Truncate(shown, strings.Index(caret, "^")-len("LINE "+number+": "), "")
	before, after := strings.TrimPrefix(before, "..."), strings.TrimSuffix(shown[len(before):], "...")
	start := strings.Index(lines[line], before+after)
	if start < 0 {
		return -1
	}
	return len(strings.Join(lines[:line], "")) + start + len(before)
}

// blame runs the SQL behind a step again, piece by piece, since an error from
// a view names no line.
func (g *graph) blame(ctx context.Context, name string) error {
	return g.blameOnce(ctx, g.byName[name], map[*step]bool{})
}

func (g *graph) blameOnce(ctx context.Context, st *step, tried map[*step]bool) error {
	if st == nil || st.kind != sqlKind || tried[st] || ctx.Err() != nil || g.session.Stores(st.ref()) {
		return nil
	}
	tried[st] = true
	if err := g.blameUses(ctx, st.uses, tried); err != nil {
		return err
	}
	if err := g.session.DB.Run(ctx, "EXPLAIN ANALYZE\n"+st.text); err != nil {
		return st.sqlError(err)
	}
	return nil
}

func (g *graph) blameUses(ctx context.Context, uses []lineage.Use, tried map[*step]bool) error {
	for _, use := range uses {
		if err := g.blameOnce(ctx, g.step(use.Ref), tried); err != nil {
			return err
		}
	}
	return nil
}
