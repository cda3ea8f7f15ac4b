package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"silt/internal/destination/sqldb"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/schema"
)

// This file keeps what a table's owner has added to it, and its other users working.

const (
	// lockWait is how long a commit waits for a table that others are using.
	lockWait = 5 * time.Minute
	// lockTry is how long it queues at a time. Readers that come later queue behind it.
	lockTry = 200 * time.Millisecond
)

// oid spells a table of the dataset as the catalog names it.
func (d *dialect) oid(table string) string { return duck.Literal(d.Name(table)) + "::regclass" }

func (d *dialect) exec(ctx context.Context, statement string) error {
	_, err := d.conn.ExecContext(ctx, statement)
	return err
}

// text runs a query that gives one text.
func (d *dialect) text(ctx context.Context, query string) (text string, err error) {
	err = d.conn.QueryRowContext(ctx, query).Scan(&text)
	return text, err
}

func hasCode(err error, codes ...string) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	for _, code := range codes {
		if ok && server.Code == code {
			return true
		}
	}
	return false
}

// Customized counts grants, row security, a comment, and any dependent object but the unique _dlt_id and the row type.
func (d *dialect) Customized() string {
	return `SELECT c.relname::text FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
		WHERE n.nspname = ` + duck.Literal(d.dataset) + ` AND c.relkind IN ('r', 'p') AND (
			c.relacl IS NOT NULL OR c.relrowsecurity OR obj_description(c.oid, 'pg_class') IS NOT NULL
			OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attacl IS NOT NULL)
			OR EXISTS (
				SELECT FROM pg_depend AS d LEFT JOIN pg_constraint AS k ON d.classid = 'pg_constraint'::regclass AND k.oid = d.objid
				WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = c.oid AND d.deptype <> 'i'
					AND (k.oid IS NULL OR k.contype <> 'n' AND pg_get_constraintdef(k.oid) <> 'UNIQUE (_dlt_id)')))`
}

func (d *dialect) Owns(ctx context.Context, table string) (owns bool, err error) {
	query := "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = " + d.oid(table)
	if table == "" {
		query = "SELECT has_schema_privilege(" + duck.Literal(d.dataset) + ", 'CREATE')"
	}
	err = d.conn.QueryRowContext(ctx, query).Scan(&owns)
	return owns, err
}

// Created sets up the tables in which silt keeps its own records.
func (d *dialect) Created(ctx context.Context, table string) error {
	d.created[table] = true
	switch {
	case strings.HasPrefix(table, sqldb.RemovedPrefix):
		// With no policy, only its owner sees its rows, whatever the default privileges are.
		return d.exec(ctx, "ALTER TABLE "+d.Name(table)+" ENABLE ROW LEVEL SECURITY")
	case table == schema.LoadsTable:
		return d.indexLoads(ctx)
	case table == sqldb.CommitsTable:
		return d.setUpLog(ctx)
	}
	return nil
}

func (d *dialect) indexLoads(ctx context.Context) error {
	return d.exec(ctx, "CREATE INDEX IF NOT EXISTS _dlt_loads_by_id ON "+d.Name(schema.LoadsTable)+` (load_id COLLATE "C")`)
}

// setUpLog lets every role that reads or writes _dlt_loads do the same with the commit log.
func (d *dialect) setUpLog(ctx context.Context) error {
	log := d.Name(sqldb.CommitsTable)
	statements, err := d.text(ctx, `
		SELECT coalesce(string_agg(format('; GRANT %s ON %s TO %s',
			CASE privilege_type WHEN 'INSERT' THEN 'SELECT, INSERT, UPDATE' ELSE 'SELECT' END, `+duck.Literal(log)+`::text,
			CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END), ''), '')
		FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
		WHERE oid = to_regclass(`+duck.Literal(d.Name(schema.LoadsTable))+`) AND privilege_type IN ('SELECT', 'INSERT')
			AND grantee <> (SELECT oid FROM pg_roles WHERE rolname = current_user)`)
	if err != nil {
		return err
	}
	if err := d.exec(ctx, "ALTER TABLE "+log+" ADD PRIMARY KEY (number)"+statements); err != nil {
		return err
	}
	// A dataset that dlt began has no index yet. One that is being dropped has no _dlt_loads.
	var indexable bool
	err = d.conn.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_class WHERE oid = to_regclass($1) AND pg_has_role(relowner, 'USAGE'))",
		d.Name(schema.LoadsTable)).Scan(&indexable)
	if err != nil || !indexable {
		return err
	}
	return d.indexLoads(ctx)
}

func (d *dialect) BeforeAltering(ctx context.Context, table string, dropped []string) error {
	for _, column := range dropped {
		// The server refuses to drop a column under a view, but takes its indexes and constraints along.
		dependent, err := d.text(ctx, `SELECT coalesce(min(pg_describe_object(d.classid, d.objid, 0)), '')
			FROM pg_depend AS d JOIN pg_attribute AS a ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
				LEFT JOIN pg_constraint AS k ON d.classid = 'pg_constraint'::regclass AND k.oid = d.objid
			WHERE d.refclassid = 'pg_class'::regclass AND a.attrelid = `+d.oid(table)+` AND a.attname = `+duck.Literal(column)+`
				AND d.classid <> 'pg_attrdef'::regclass AND k.contype IS DISTINCT FROM 'n'`)
		if err != nil {
			return err
		}
		if dependent != "" {
			return fault.WithHint(fmt.Errorf("column %s would be dropped, but %s depends on it", column, dependent),
				"Drop or change that object and run again, or keep the column.")
		}
	}
	return d.lock(ctx, table)
}

// lock takes a table for this transaction alone. It queues only briefly each
// time, so that one long query does not stop every other reader.
func (d *dialect) lock(ctx context.Context, table string) error {
	try := fmt.Sprintf("SAVEPOINT locking; SET LOCAL lock_timeout = %d; LOCK TABLE %s; SET LOCAL lock_timeout = %d; RELEASE locking",
		lockTry.Milliseconds(), d.Name(table), lockWait.Milliseconds())
	for deadline := time.Now().Add(lockWait); ; {
		err := d.exec(ctx, try)
		if !hasCode(err, "55P03") { // lock_not_available
			return err
		}
		if time.Now().After(deadline) {
			return fault.WithHint(fmt.Errorf("other sessions have kept it in use for %s: %w", lockWait, err),
				"Its columns must change. Run again when they have ended; pg_locks shows them.")
		}
		if err := d.exec(ctx, "ROLLBACK TO locking; RELEASE locking"); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(4 * lockTry):
		}
	}
}

// BeforeRemoving refuses to let deletes spread to other tables, and gives a
// published table the replica identity without which the server takes none.
func (d *dialect) BeforeRemoving(ctx context.Context, table string, family []string) error {
	if d.removing[table] {
		return nil
	}
	members := duck.List(append([]string{""}, family...), duck.Literal)
	var cascade string
	var needsIdentity bool
	err := d.conn.QueryRowContext(ctx, `SELECT
			(SELECT coalesce(min(format('%I of table %s', conname, conrelid::regclass)), '')
				FROM pg_constraint WHERE confrelid = c.oid AND confdeltype IN ('c', 'n', 'd')
					AND conrelid NOT IN (SELECT oid FROM pg_class WHERE relnamespace = c.relnamespace AND relname IN (`+members+`))),
			CASE WHEN relreplident = 'f' OR NOT EXISTS (SELECT FROM pg_publication) THEN false
				ELSE pg_get_replica_identity_index(c.oid) IS NULL
					AND EXISTS (SELECT FROM pg_publication_tables WHERE schemaname = $1 AND tablename = c.relname) END
		FROM pg_class AS c WHERE oid = `+d.oid(table), d.dataset).Scan(&cascade, &needsIdentity)
	if err != nil {
		return err
	}
	if cascade != "" {
		return fault.WithHint(fmt.Errorf("the load deletes rows of %s, and the foreign key %s would delete or change rows there", table, cascade),
			"Make that key ON DELETE NO ACTION DEFERRABLE INITIALLY DEFERRED, or drop it.")
	}
	d.removing[table] = true
	if !needsIdentity {
		return nil
	}
	if err := d.lock(ctx, table); err != nil {
		return err
	}
	return d.exec(ctx, "ALTER TABLE "+d.Name(table)+" REPLICA IDENTITY FULL")
}

// Empty uses DELETE, which unlike TRUNCATE neither blocks other readers nor shows them an empty table.
// The exceptions are tables where a trigger or a rule could keep rows, or a publication of some columns takes no deletes.
func (d *dialect) Empty(ctx context.Context, table string, family []string) error {
	const onDelete = 8 // in tgtype
	var truncate bool
	err := d.conn.QueryRowContext(ctx, fmt.Sprintf(`SELECT
		EXISTS (SELECT FROM pg_trigger WHERE tgrelid = %[1]s AND NOT tgisinternal AND tgenabled <> 'D' AND tgtype & %d <> 0)
		OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = %[1]s AND ev_type = '4')
		OR pg_get_replica_identity_index(%[1]s) IS NULL
			AND EXISTS (SELECT FROM pg_publication_rel AS p WHERE prrelid = %[1]s AND to_jsonb(p) ->> 'prattrs' IS NOT NULL)`,
		d.oid(table), onDelete)).Scan(&truncate)
	if err != nil {
		return err
	}
	if truncate {
		if err := d.lock(ctx, table); err != nil {
			return err
		}
		return d.exec(ctx, "TRUNCATE "+d.Name(table))
	}
	if err := d.BeforeRemoving(ctx, table, family); err != nil {
		return err
	}
	return d.exec(ctx, "DELETE FROM "+d.Name(table))
}

func (d *dialect) AllowRepeatedIDs(ctx context.Context, t *load.Table) error {
	if id, _ := t.Stored.Column(schema.ID); !id.Is("unique") {
		return nil
	}
	statements, err := d.text(ctx, `SELECT coalesce(string_agg(format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname), ';'), '')
		FROM pg_constraint WHERE conrelid = `+d.oid(t.Def.Name)+` AND pg_get_constraintdef(oid) = 'UNIQUE (_dlt_id)'`)
	if err != nil || statements == "" {
		return err
	}
	if err := d.lock(ctx, t.Def.Name); err != nil {
		return err
	}
	return d.exec(ctx, statements)
}
