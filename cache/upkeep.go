package cache

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/lineage"
	"silt/internal/schema"
	"silt/manifest"
)

const (
	// maintainedKey marks a table that keeps the rows which a flush does not change.
	maintainedKey = "x-silt-maintained"
	// partialPrefix begins the name of a table that holds an intermediate result of an output, such as the sums behind its averages.
	partialPrefix = "_dlt_partial_"
)

// Upkeep is how a result reaches a table that states no write_disposition.
type Upkeep struct {
	Method, Reason string
	// Signature identifies the steps and inputs, if later runs can follow changes from what this one stores.
	Signature string
	// Columns and Rows, a SELECT, stand in for the step where they are set.
	Columns []duck.Described
	Rows    string
	// Update, if set, changes the stored rows. Rows is then empty.
	Update   *Update
	Partials []*Upkeep
}

// Update is a change to stored rows. Its queries have the columns of the step. The zero Update changes nothing.
type Update struct {
	Came string
	// The rows that go are either those of Left, or all whose KeyColumns are a row of Keys.
	Left       string
	Keys       string
	KeyColumns []string
}

// standsIn reports whether the rows come from other SQL than the step's.
func (u *Upkeep) standsIn() bool { return u.Update != nil || u.Rows != "" }

// UpkeepError means that an Upkeep could not be written. Writing the step's own result is always possible.
type UpkeepError struct {
	Output int
	Step   string
	Err    error
}

func (e *UpkeepError) Error() string { return e.Err.Error() }

func (e *UpkeepError) Unwrap() error { return e.Err }

// Maintained is an output table whose way of being written is silt's to choose.
type Maintained struct {
	Step string
	// Signature is that of the Upkeep which it was stored with.
	Signature string
	// Obstacle says why its stored rows cannot be built on, if they cannot.
	Obstacle string

	out   *output
	table string
}

// Maintained lists such tables of a target.
func (s *Session) Maintained(target *Target) (tables []Maintained) {
	out := s.outputs[target.Output]
	for _, config := range out.config.Tables {
		if !isMaintained(config) {
			continue
		}
		m := Maintained{Step: strings.ToLower(config.Name), out: out, table: out.table(config)}
		switch was, stored := out.ledger.Outputs[m.table], out.head.Tables[m.table]; {
		case target.rebuilds(m.table) != "":
			m.Obstacle = target.rebuilds(m.table)
		case was == nil || stored == nil:
			m.Obstacle = "it is new"
		case stored.Props[maintainedKey] == nil || out.head.Versions[m.table].LoadID > out.head.State.ID():
			m.Obstacle = "it was last written in another way"
		case s.changedFile(was) != "":
			m.Obstacle = s.changedFile(was) + " has changed"
		case s.changedVariable(was) != "":
			m.Obstacle = s.changedVariable(was)
		default:
			m.Signature, m.Obstacle = was.Signature, cmp.Or(was.Outside.Clock, was.Outside.Chance)
		}
		tables = append(tables, m)
	}
	return tables
}

func isMaintained(config *manifest.OutputTable) bool {
	return config.WriteDisposition.Disposition == "" && len(config.Fold) == 0
}

// Flow is that of the step when the table was last computed whole.
func (m Maintained) Flow() lineage.Flow {
	was := m.out.ledger.Outputs[m.table]
	return lineage.Flow{Sources: was.Sources, Whole: was.Whole, Outside: was.Outside}
}

func (o *output) partialName(table string, index int) string {
	return o.naming.Name(fmt.Sprint(partialPrefix, table, "_", index+1))
}

// Partial spells an intermediate result that was stored with a table, with the types that it had.
func (s *Session) Partial(ctx context.Context, m Maintained, index int, columns []duck.Described) (string, error) {
	stored, err := s.read(ctx, m.out, m.out.partialName(m.table, index))
	typed := duck.List(columns, func(c duck.Described) string {
		return fmt.Sprintf("CAST(%s AS %s) AS %[1]s", duck.Ident(c.Name), c.Type)
	})
	return "SELECT " + typed + " FROM (" + stored + ")", err
}

// addPartials gives a parcel the tables for a shape's intermediate results.
func (s *Session) addPartials(ctx context.Context, p *parcel, sh *shape) error {
	for i, upkeep := range sh.upkeep().Partials {
		config := &manifest.OutputTable{Name: sh.config.Name, TableName: p.out.partialName(sh.def.Name, i)}
		partial, err := s.shape(ctx, p, config, &Result{Upkeep: upkeep})
		if err != nil {
			return err
		}
		partial.partOf = sh
		p.shapes = append(p.shapes, partial)
	}
	return nil
}

// unusedPartials lists the stored intermediate results that no table of the parcel has any more.
func (s *Session) unusedPartials(p *parcel) (unused []*schema.Table) {
	for _, name := range p.out.head.Tables.Names() {
		written := slices.ContainsFunc(p.shapes, func(sh *shape) bool { return sh.def.Name == name })
		if strings.HasPrefix(name, partialPrefix) && lists(p.out.head.Schemas[s.writer()], name) && !written {
			unused = append(unused, p.out.head.Tables[name])
		}
	}
	return unused
}
