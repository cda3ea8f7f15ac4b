package datasets

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/schema"
)

// View is a dataset at one moment, as DuckDB reads it. It shows completed
// loads only, and may be used from several goroutines.
type View struct {
	// Snapshot is for the optional interfaces of a kind of destination.
	Snapshot destination.Snapshot

	dataset *Dataset
	db      *duck.DB

	mu       sync.Mutex
	loads    []destination.Load
	position *destination.Position
	complete map[string]string // for a root table, the condition that hides unfinished loads
}

// View opens the dataset for reading through db, with the state of a pipeline
// (or ""). Close it before committing to the same DuckDB file.
func (d *Dataset) View(ctx context.Context, db *duck.DB, pipeline string) (*View, error) {
	snapshot, err := d.Snapshot(ctx, db, pipeline)
	if err != nil {
		return nil, d.wrap(err)
	}
	return &View{Snapshot: snapshot, dataset: d, db: db, complete: map[string]string{}}, nil
}

// Head describes the dataset's tables.
func (v *View) Head() *destination.Head { return v.Snapshot.Head() }

// Close lets go of the dataset. SQL that the view gave no longer works.
func (v *View) Close() error { return v.Snapshot.Close() }

// Loads lists the completed loads in the order of their ids.
func (v *View) Loads(ctx context.Context) ([]destination.Load, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.listLoads(ctx)
}

func (v *View) listLoads(ctx context.Context) (_ []destination.Load, err error) {
	if v.loads == nil {
		v.loads, err = v.Snapshot.Loads(ctx, "")
	}
	return v.loads, v.dataset.wrap(err)
}

// Stat measures a table as it is stored.
func (v *View) Stat(ctx context.Context, table string) (destination.Stat, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	stat, err := v.Snapshot.Stat(ctx, table)
	return stat, v.dataset.wrap(err)
}

// Select returns a SELECT of a table's rows in some completed loads; nil is all
// of them. A child row belongs to the load of its root. Rows that have no load
// id, as dlt's Arrow path writes them, are only among all.
func (v *View) Select(ctx context.Context, table string, loads []string) (string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if table == schema.LoadsTable {
		return v.selectLoads(ctx, loads)
	}
	query, err := v.selectRows(ctx, table, loads)
	return query, v.dataset.wrap(err)
}

// Sample returns a SELECT of a table's first rows.
func (v *View) Sample(ctx context.Context, table string, rows int) (string, error) {
	if sampler, ok := v.Snapshot.(destination.Sampler); ok && v.Head().Tables[table] != nil {
		v.mu.Lock()
		defer v.mu.Unlock()
		query, err := sampler.Sample(ctx, table, rows)
		return query, v.dataset.wrap(err)
	}
	query, err := v.Select(ctx, table, nil)
	return fmt.Sprintf("FROM (%s) LIMIT %d", query, rows), err
}

func (v *View) selectRows(ctx context.Context, table string, loads []string) (string, error) {
	tables := v.Head().Tables
	if tables[table] == nil && !schema.IsBookkeeping(table) {
		return "", fault.WithHint(fmt.Errorf("there is no table %s", table), "Its tables are: %s.", strings.Join(tables.Names(), ", "))
	}
	scan, err := v.Snapshot.Scan(ctx, table, loads)
	if err != nil || scan.Exact {
		return scan.SQL, err
	}
	relation := func(name string) (string, error) {
		if name == table {
			return "(" + scan.SQL + ")", nil
		}
		parent, err := v.Snapshot.Scan(ctx, name, loads)
		return "(" + parent.SQL + ")", err
	}
	root, condition := tables.Root(table), destination.OfLoads(loads)
	switch hasLoadID := tables[root].Has(schema.LoadID) || table == schema.StateTable; {
	case loads == nil && (!hasLoadID || tables[root].IsExternal()):
		condition = ""
	case !hasLoadID:
		condition = "false"
	case loads == nil:
		if condition, err = v.completed(ctx, root, relation); err != nil {
			return "", err
		}
	}
	return destination.Filter(tables, table, condition, relation)
}

// completed looks for rows of unfinished loads, which dlt can leave behind.
// There seldom are any, and then no reader pays for a filter.
func (v *View) completed(ctx context.Context, root string, relation func(string) (string, error)) (string, error) {
	if condition, ok := v.complete[root]; ok {
		return condition, nil
	}
	from, err := relation(root)
	if err != nil {
		return "", err
	}
	unfinished, err := v.unfinishedIn(ctx, from)
	if err != nil {
		return "", err
	}
	v.complete[root] = ""
	if len(unfinished) > 0 {
		v.complete[root] = "(" + destination.OfLoads(unfinished) + ") IS NOT TRUE"
	}
	return v.complete[root], nil
}

// unfinishedIn lists the unfinished loads that have rows in a relation.
func (v *View) unfinishedIn(ctx context.Context, relation string) ([]string, error) {
	present, err := duck.Texts(ctx, v.db, fmt.Sprintf("SELECT DISTINCT %[1]s FROM %s WHERE %[1]s <> ''", schema.LoadID, relation))
	if err != nil {
		return nil, err
	}
	return v.Snapshot.Unfinished(ctx, present)
}

// Explain returns ErrConflict in place of an error that came from a later commit deleting the view's files.
func (v *View) Explain(ctx context.Context, err error) error {
	snapshot, revocable := v.Snapshot.(destination.Revocable)
	if err == nil || !revocable || ctx.Err() != nil {
		return err
	}
	return cmp.Or(v.dataset.wrap(snapshot.Revoked(ctx)), err)
}

func (v *View) selectLoads(ctx context.Context, only []string) (string, error) {
	loads, err := v.listLoads(ctx)
	// One JSON literal is far quicker for DuckDB to parse than thousands of VALUES.
	query := fmt.Sprintf(`SELECT unnest(from_json(%s, '[{"load_id": "VARCHAR", "schema_name": "VARCHAR", "status": "BIGINT",
		"inserted_at": "TIMESTAMPTZ", "schema_version_hash": "VARCHAR"}]'), recursive := true)`, duck.Literal(string(schema.SortedJSON(loads))))
	if only != nil {
		query = "FROM (" + query + ") WHERE list_contains([" + duck.List(only, duck.Literal) + "]::VARCHAR[], load_id)"
	}
	return query, err
}

// Define creates a view in a schema of the DB for each of these tables, or for
// every table and the bookkeeping if none is named.
func (v *View) Define(ctx context.Context, schemaName string, tables ...string) error {
	if len(tables) == 0 {
		tables = append(v.Head().Tables.Names(), schema.LoadsTable)
		if len(v.Head().Schemas) > 0 {
			tables = append(tables, schema.VersionTable, schema.StateTable)
		}
	}
	if err := v.db.Run(ctx, "CREATE SCHEMA IF NOT EXISTS "+duck.Ident(schemaName)); err != nil {
		return err
	}
	for _, table := range tables {
		query, err := v.Select(ctx, table, nil)
		if err != nil {
			return err
		}
		if err := v.db.Run(ctx, "CREATE OR REPLACE VIEW "+duck.Ident(schemaName, table)+" AS "+query); err != nil {
			return v.dataset.wrap(fmt.Errorf("table %s: %w", table, err))
		}
	}
	return nil
}
