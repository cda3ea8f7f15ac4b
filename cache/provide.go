package cache

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/internal/schema"
)

// The tables that tell steps about loads, besides _dlt_loads.
const (
	activeTable    = "active_load_ids"
	processedTable = "processed_load_ids"
)

// Bookkeeping lists the tables that the cache makes itself.
func Bookkeeping() []lineage.Ref {
	return []lineage.Ref{{Name: schema.LoadsTable}, {Name: activeTable}, {Name: processedTable}}
}

// inputSource prefixes an input table among the sources of a flow. No step has such a name.
const inputSource = "input/"

// Flow describes an input or a bookkeeping table, without reading it.
func (s *Session) Flow(ctx context.Context, ref lineage.Ref) (lineage.Flow, error) {
	if slices.Contains(Bookkeeping(), ref) {
		return lineage.Flow{Incremental: ref.Name != schema.LoadsTable}, nil
	}
	t, err := s.Table(ctx, ref)
	if err != nil {
		return lineage.Flow{}, err
	}
	f := lineage.Flow{Sources: map[string]string{inputSource + t.Name: t.fingerprint()}, Outside: s.outsideOfCondition(ctx, t.anyCondition())}
	if ref.Schema == lineage.Input {
		f.Whole = []string{t.Name}
		return f, nil
	}
	if !t.Root().Has(schema.LoadID) {
		return f, fault.WithHint(fmt.Errorf("%s: table %s has no %s to tell new rows by", ref, t.Root().Name, schema.LoadID), "Read input.%s.", t.Name)
	}
	f.New, f.Families, f.Incremental = []string{t.Name}, []string{t.Dataset + "." + t.Root().Name}, true
	if d := t.Disposition(); d != "append" {
		f.Changing = fmt.Sprintf("it reads %s, whose earlier rows change: %s.%s is written with %s", ref, t.Dataset, t.Root().Name, d)
	}
	return f, nil
}

// LoadsOf returns the loads whose rows a table has under new or input. nil is every load.
func (s *Session) LoadsOf(t *Table, under string) []string {
	loads := s.plan.Loads[t.Dataset]
	if under == lineage.New {
		loads = s.plan.Active[t.Dataset]
		// To a reader, each flush replaces such a table, whatever rows it has left in place.
		if writer, _ := t.Root().Props[madeByKey].(string); t.Root().Props[maintainedKey] != nil {
			if slices.Contains(loads, t.input.head.Pipelines[writer].LoadID) {
				return nil
			}
		}
	} else if s.plan.Loads == nil {
		return nil
	}
	if t.input.areAll(loads) {
		return nil
	}
	return append([]string{}, loads...)
}

// Provide makes an input or a bookkeeping table readable, if it is not yet.
// This is when remote files are fetched.
func (s *Session) Provide(ctx context.Context, ref lineage.Ref) error {
	_, err, _ := s.providing.Do(ref.String(), func() (any, error) {
		if s.Has(ref) {
			return nil, nil
		}
		query, err := s.source(ctx, ref)
		if err != nil {
			return nil, err
		}
		if err := s.Define(ctx, ref, query, false); err != nil {
			message, _, _ := strings.Cut(err.Error(), "\n\nLINE ")
			return nil, fmt.Errorf("%s: %s", ref, message)
		}
		return nil, nil
	})
	return err
}

func (s *Session) source(ctx context.Context, ref lineage.Ref) (string, error) {
	if !slices.Contains(Bookkeeping(), ref) {
		t, err := s.Table(ctx, ref)
		if err != nil {
			return "", err
		}
		return t.query(ctx, s.LoadsOf(t, ref.Schema))
	}
	if err := s.openInputs(ctx); err != nil {
		return "", err
	}
	return s.BookkeepingQuery(ctx, ref.Name, duck.Literal, "TIMESTAMPTZ")
}

// BookkeepingQuery spells a bookkeeping table in SQL that any engine accepts,
// given how it quotes text and what it calls a timestamp with a zone.
func (s *Session) BookkeepingQuery(ctx context.Context, table string, literal func(string) string, timestamp string) (string, error) {
	columns, rows := []string{"load_id", "dataset", "transformation"}, []string{"('', '', '')"}
	if table == schema.LoadsTable {
		columns = []string{"load_id", "schema_name", "status", "inserted_at", "schema_version_hash", "dataset"}
		rows = []string{"('', '', CAST(0 AS BIGINT), CAST(NULL AS " + timestamp + "), '', '')"}
	}
	for _, in := range s.inputs {
		ids, all := s.plan.Active[in.name], s.plan.Loads[in.name]
		if s.plan.Loads == nil && table != activeTable {
			var err error
			if all, err = in.list(ctx); err != nil {
				return "", err
			}
		}
		switch table {
		case schema.LoadsTable:
			for _, l := range in.all {
				if _, found := slices.BinarySearch(all, l.ID); found {
					at := timestamp + l.InsertedAt.UTC().Format(" '2006-01-02 15:04:05.999999-07:00'")
					rows = append(rows, fmt.Sprintf("(%s, %s, %d, %s, %s, %s)", literal(l.ID), literal(l.SchemaName), l.Status, at, literal(l.SchemaHash), literal(in.name)))
				}
			}
			continue
		case processedTable:
			ids = without(all, ids)
		}
		for _, id := range ids {
			rows = append(rows, "("+duck.List([]string{id, in.name, s.transformation}, literal)+")")
		}
	}
	// The first row is there to give an empty table its types.
	return "SELECT * FROM (VALUES " + strings.Join(rows, ", ") + ") AS loads(" + strings.Join(columns, ", ") + ") WHERE load_id <> ''", nil
}

// without returns the ids that are not in others, which is sorted.
func without(ids, others []string) []string {
	return slices.DeleteFunc(append([]string{}, ids...), func(id string) bool {
		_, found := slices.BinarySearch(others, id)
		return found
	})
}

// count counts a table's stored rows in some loads.
func (s *Session) count(ctx context.Context, t *Table, loads []string) (rows int64, err error) {
	if loads != nil && len(loads) == 0 {
		return 0, nil
	}
	if s.Count != nil {
		return s.Count(ctx, t, loads)
	}
	query, err := t.scan(ctx, loads)
	if err == nil {
		err = s.DB.QueryRowContext(ctx, "SELECT count(*) FROM ("+query+")").Scan(&rows)
	}
	return rows, err
}
