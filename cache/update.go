package cache

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/schema"
)

// comparedRows is how large a table may be for a whole new result to be compared with it, so that equal rows keep their ids.
// Beyond that, comparing would cost more than the writing that it saves.
const comparedRows = 200_000

// edit is the rows that a flush takes out of a table. Those that it puts in are the shape's files.
type edit struct {
	keys    []string    // the columns that the rows are found by
	files   []load.File // their keys
	removed int64
}

// editor works out the edit of one table. Its queries have the table's columns, but for those that each flush generates.
type editor struct {
	*Session
	parcel  *parcel
	shape   *shape
	columns []schema.Column
	stored  string
}

// canEdit reports whether a table's stored rows may stay where a new result has them too.
func (s *Session) canEdit(p *parcel, sh *shape) bool {
	return s.mode == InMemory && !p.local && sh.isMaintained() && sh.stored != nil && !sh.anew && sh.stored.Props[maintainedKey] != nil &&
		sameColumns(sh.stored, sh.def) && s.otherWriter(p.out, sh.def.Name) == "" && len(sh.valueColumns()) > 0
}

// valueColumns lists those that a flush does not generate.
func (sh *shape) valueColumns() []schema.Column {
	return slices.DeleteFunc(sh.columns(), func(c schema.Column) bool { return c.Name == schema.LoadID || c.Name == schema.ID && sh.needsIDs() })
}

// canCompare reports whether a whole new result is to be compared with the stored rows.
func (s *Session) canCompare(ctx context.Context, p *parcel, sh *shape) (bool, error) {
	was := p.out.ledger.Outputs[sh.def.Name]
	if was == nil || was.Seals[sh.def.Name].Checksum == "" || !s.canEdit(p, sh) {
		return false, nil
	}
	return s.isIntact(ctx, p.out, sh.def.Name, was.Seals[sh.def.Name])
}

func (s *Session) newEditor(ctx context.Context, p *parcel, sh *shape) (e *editor, err error) {
	e = &editor{Session: s, parcel: p, shape: sh, columns: sh.valueColumns()}
	e.stored, err = s.read(ctx, p.out, sh.def.Name)
	return e, err
}

func (e *editor) names() (names []string) {
	for _, c := range e.columns {
		names = append(names, c.Name)
	}
	return names
}

// values spells a SELECT of the step's columns as the table holds them.
func (e *editor) values(rows string, columns []schema.Column) string {
	value := func(c schema.Column) string { return e.shape.value(c, "") + " AS " + duck.Ident(c.Name) }
	return "SELECT " + duck.List(columns, value) + " FROM (" + rows + ") AS step"
}

func (e *editor) valuesOfStored(rows string) string {
	return "SELECT " + duck.Idents(e.names()) + " FROM (" + rows + ")"
}

// update writes the files of an Update.
func (s *Session) update(ctx context.Context, dir string, p *parcel, sh *shape) error {
	u := sh.upkeep().Update
	if !s.canEdit(p, sh) {
		return errors.New("the table's columns are not those of its step")
	}
	if sh.edit = new(edit); u.Came == "" {
		return nil
	}
	e, err := s.newEditor(ctx, p, sh)
	if err != nil {
		return err
	}
	var left string
	switch {
	case u.Keys != "":
		if e.stored, err = e.storedWithKeys(ctx, u); err != nil {
			return err
		}
		left = e.valuesOfStored(e.stored)
	case u.Left != "":
		left = e.values(u.Left, e.columns)
	}
	difference, err := s.Materialize(ctx, duck.Difference(e.values(u.Came, e.columns), left))
	if err != nil {
		return err
	}
	return e.apply(ctx, dir, difference)
}

func (e *editor) storedWithKeys(ctx context.Context, u *Update) (string, error) {
	var keys []schema.Column
	var names []string
	for _, from := range u.KeyColumns {
		c, _ := e.shape.def.Column(e.parcel.out.naming.Name(from))
		// A key that a hint gives another type may be the same for rows whose keys differed.
		if !slices.Contains(e.names(), c.Name) || !duck.Column(c.Name, e.shape.from[c.Name].Type).SameType(c) {
			return "", fmt.Errorf("column %s is not stored as its step gives it", from)
		}
		keys, names = append(keys, c), append(names, duck.Ident(c.Name))
	}
	wanted := "FROM (" + u.Keys + ")"
	if len(keys) > 0 {
		wanted = e.values(wanted+" AS keys("+duck.Idents(u.KeyColumns)+")", keys)
	}
	among, err := e.DB.Among(ctx, names, wanted)
	if err != nil {
		return "", err
	}
	return e.Materialize(ctx, "FROM ("+e.stored+") WHERE "+among)
}

// compareWhole writes only the rows in which a whole new result differs from the table. If it has no
// row in common with it, it leaves the shape to be written as a replace, and returns the rows.
func (s *Session) compareWhole(ctx context.Context, dir string, p *parcel, sh *shape) (rows string, err error) {
	e, err := s.newEditor(ctx, p, sh)
	if err != nil {
		return "", err
	}
	if rows, err = s.Materialize(ctx, "FROM "+sh.rows()); err != nil {
		return "", err
	}
	difference, err := s.Materialize(ctx, duck.Difference(e.values(rows, e.columns), e.valuesOfStored(e.stored)))
	if err != nil {
		return "", err
	}
	var noneStays bool
	query := fmt.Sprintf("SELECT count(*) > 0 AND count(*) = (SELECT count(*) FROM (%s)) FROM (%s)", e.stored, duck.Left(difference))
	if err := s.DB.QueryRowContext(ctx, query).Scan(&noneStays); err != nil || noneStays {
		return rows, err
	}
	sh.edit = new(edit)
	return "", e.apply(ctx, dir, difference)
}

// apply writes the files that make a difference to the table.
func (e *editor) apply(ctx context.Context, dir, difference string) (err error) {
	sh, loadID := e.shape, e.parcel.pkg.ID
	came, left := duck.Came(difference), duck.Left(difference)
	if err := e.DB.QueryRowContext(ctx, "SELECT count(*) FROM ("+left+")").Scan(&sh.edit.removed); err != nil {
		return err
	}
	if sh.edit.removed > 0 {
		bystanders, err := e.remove(ctx, dir, left)
		if err != nil {
			return err
		}
		came = "(" + came + ") UNION ALL (" + bystanders + ")"
	}
	query := "SELECT *, " + duck.Literal(loadID) + " AS " + schema.LoadID + " FROM (" + came + ")"
	if sh.files, err = e.copyOut(ctx, query, len(sh.def.Columns), false, dir, loadID); err != nil || !sh.needsIDs() {
		return err
	}
	return e.addIDs(sh.files)
}

// remove writes the keys of stored rows that equal those of left. It returns the rows
// that have the same keys and must be put back, as where a step passes one id on to several rows.
func (e *editor) remove(ctx context.Context, dir, left string) (bystanders string, err error) {
	sh, names := e.shape, e.names()
	if sh.edit.keys, err = e.keysOf(ctx, left); err != nil {
		return "", err
	}
	matched := names // a generated id is unique, and is found by the row's values
	if !sh.needsIDs() {
		matched = sh.edit.keys
	}
	expressions := make([]string, len(matched))
	for i, name := range matched {
		expressions[i] = duck.Ident(name)
	}
	among, err := e.DB.Among(ctx, expressions, "SELECT "+duck.Idents(matched)+" FROM ("+left+")")
	if err != nil {
		return "", err
	}
	found, err := e.Materialize(ctx, "FROM ("+e.stored+") WHERE "+among)
	if err != nil {
		return "", err
	}
	surplus := duck.Difference(e.valuesOfStored(found), left)
	var missing int64
	if err := e.DB.QueryRowContext(ctx, "SELECT count(*) FROM ("+duck.Left(surplus)+")").Scan(&missing); err != nil || missing > 0 {
		return "", errors.Join(err, errors.New("rows that should leave the table are not in it"))
	}
	bystanders = duck.Came(surplus)
	if sh.needsIDs() { // of equal rows, only as many go as have left
		equal := duck.List(names, func(name string) string { return "f." + duck.Ident(name) })
		found = fmt.Sprintf(`SELECT f.* FROM (%s) AS f JOIN (SELECT *, count(*) AS _silt_count FROM (%s) GROUP BY ALL) AS l ON %s
			QUALIFY row_number() OVER (PARTITION BY %s) <= _silt_count`, found, left, notDistinct(names, "f", "l"), equal)
		bystanders = "FROM (" + left + ") LIMIT 0"
	}
	keys := "SELECT " + duck.Idents(sh.edit.keys) + ", 1::BIGINT AS " + load.Mark + " FROM (" + found + ")"
	sh.edit.files, err = e.copyOut(ctx, keys, len(sh.edit.keys)+1, false, dir, e.parcel.pkg.ID)
	return bystanders, err
}

func notDistinct(columns []string, left, right string) string {
	condition := "true"
	for _, name := range columns {
		condition += " AND " + duck.Ident(left, name) + " IS NOT DISTINCT FROM " + duck.Ident(right, name)
	}
	return condition
}

// keysOf picks the columns to delete some rows by: their id, and a few that let the destination skip files.
func (e *editor) keysOf(ctx context.Context, rows string) ([]string, error) {
	const enough = 4
	keys := []string{schema.ID}
	for _, c := range e.columns {
		if !duck.IsOrdinal(duck.Type(c)) || len(keys) == enough {
			continue
		}
		var complete bool
		if err := e.DB.QueryRowContext(ctx, "SELECT count("+duck.Ident(c.Name)+") = count(*) FROM ("+rows+")").Scan(&complete); err != nil {
			return nil, err
		}
		if complete {
			keys = append(keys, c.Name)
		}
	}
	return keys, nil
}

// family returns what a package must hold for an edit, or nil if it changes nothing.
func (ed *edit) family(sh *shape) *load.Family {
	write := load.Write{Disposition: load.Append}
	if ed.removed > 0 {
		write = load.Write{Disposition: load.Delete, PrimaryKey: ed.keys, Marked: true}
	} else if len(sh.files) == 0 {
		return nil
	}
	return &load.Family{Write: write, Tables: []*load.Table{{Def: sh.def, Files: slices.Concat(ed.files, sh.files)}}}
}

// remaining spells the stored rows that an edit leaves.
func (ed *edit) remaining(stored string) string {
	if ed.removed == 0 {
		return stored
	}
	return "FROM (" + stored + ") AS stored ANTI JOIN " + duck.Parquet(load.Paths(ed.files)) + " AS gone USING (" + duck.Idents(ed.keys) + ")"
}
