// Package normalize turns records into rows of tables, with dlt's names, child
// tables, ids and types.
//
// Batches are normalized on every core, each by a Worker that guesses the type
// of a column it has not met. The Model then accepts the results in input order
// and refuses one whose guesses turn out wrong, to be done again. So the tables
// are those of a single pass, however many workers there are.
package normalize

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"silt/internal/destination"
	"silt/internal/fault"
	"silt/internal/schema"
)

// Limits on a schema, far above what real data needs.
const (
	MaxColumns = 10_000 // in a table
	MaxTables  = 2_000  // in a load
)

// madeBySilt marks a table whose names keep letters outside ASCII.
const madeBySilt = "x-silt"

// Model is the schema of a load as it grows. Workers read it while one
// goroutine at a time changes it.
type Model struct {
	stored schema.Tables // when the run began; contracts are judged by these
	naming schema.Naming
	props  destination.Properties
	loadID string

	mu      sync.RWMutex
	tables  schema.Tables
	touched map[string]bool // the tables that are the model's own copies
	learned schema.Tables
	// epoch counts the changes to the names of keys, which void all earlier work.
	epoch atomic.Int64
}

// NewModel starts from a dataset's tables, which it does not change.
func NewModel(stored schema.Tables, props destination.Properties, loadID string) *Model {
	m := &Model{stored: stored, naming: schema.Naming{MaxLength: props.MaxIdentifier}, props: props, loadID: loadID,
		tables: schema.Tables{}, touched: map[string]bool{}, learned: schema.Tables{}}
	maps.Copy(m.tables, stored)
	return m
}

// Columns lists a table's columns as the load's files hold them.
func (m *Model) Columns(table string) (columns []schema.Column) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, c := range m.tables[table].Columns {
		columns = append(columns, m.physical(c))
	}
	return columns
}

// Family returns a table and its children, as copies that the model has done with.
func (m *Model) Family(root string) (family []*schema.Table) {
	for _, t := range m.tables.Family(root) {
		family = append(family, t.Clone())
	}
	return family
}

func (m *Model) column(table, name string) (schema.Column, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.tables[table].Column(name)
}

// parent returns a table's parent, if the table is known.
func (m *Model) parent(table string) (string, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if t := m.tables[table]; t != nil {
		return t.Parent, true
	}
	return "", false
}

func (m *Model) renames(table string) map[string]string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	renames := map[string]string{}
	if t := m.tables[table]; t != nil {
		maps.Copy(renames, t.Renames)
	}
	return renames
}

// Guess is what a piece of work took a table to be: the columns that it used,
// and the renames that it had to make.
type Guess = *schema.Table

// Fits reports whether work that began at an epoch would have come out the
// same after all the work accepted so far.
func (m *Model) Fits(epoch int64, guesses []Guess) bool {
	if epoch != m.epoch.Load() {
		return false
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, guess := range guesses {
		known := m.tables[guess.Name]
		if len(guess.Renames) > 0 || known != nil && known.Parent != guess.Parent {
			return false // a new name depends on every name that is taken
		}
		for _, c := range guess.Columns {
			if before, ok := known.Column(c.Name); ok && (!before.SameType(c) || before.Variant != c.Variant) {
				return false
			}
		}
	}
	return true
}

// Epoch is for Fits.
func (m *Model) Epoch() int64 { return m.epoch.Load() }

// Accept adds the guesses of work that fits, or that was done with nothing
// before it left to accept.
func (m *Model) Accept(guesses []Guess) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, guess := range guesses {
		if m.learned[guess.Name] == nil {
			m.learned[guess.Name] = schema.NewTable(guess.Name, guess.Parent)
		}
		t, learned := m.edit(guess.Name, guess.Parent), m.learned[guess.Name]
		for _, c := range guess.Columns {
			if !t.Has(c.Name) {
				t.Set(c)
				learned.Set(c)
			}
		}
		maps.Copy(t.Renames, guess.Renames)
		maps.Copy(learned.Renames, guess.Renames)
		m.epoch.Add(int64(len(guess.Renames)))
		if len(t.Columns) > MaxColumns {
			return tooManyColumns(t.Name)
		}
	}
	if len(m.touched) > MaxTables {
		return tooManyTables()
	}
	return nil
}

// Learned returns all that was accepted since it was last called, as the
// guesses of one piece of work. That is how processes bring their models together.
func (m *Model) Learned() (guesses []Guess) {
	for _, name := range m.learned.Names() {
		guesses = append(guesses, m.learned[name])
	}
	m.learned = schema.Tables{}
	return guesses
}

const dataInKeys = "If keys hold data, such as ids or dates, keep their object whole with a `json` column hint or max_table_nesting."

func tooManyColumns(table string) error {
	return fault.WithHint(fmt.Errorf("table %s has more than %d columns, which is the limit", table, MaxColumns), dataInKeys)
}

func tooManyTables() error {
	return fault.WithHint(fmt.Errorf("the load has more than %d tables, which is the limit", MaxTables), dataInKeys)
}

func (m *Model) edit(name, parent string) *schema.Table {
	if !m.touched[name] {
		if m.touched[name] = true; m.tables[name] != nil {
			m.tables[name] = m.tables[name].Clone()
		} else {
			m.tables[name] = schema.NewTable(name, parent)
			m.tables[name].Props[madeBySilt] = true
		}
	}
	return m.tables[name]
}

// Forget makes a family start afresh, as on a full refresh. Columns keep the types that their owner gave them.
func (m *Model) Forget(root string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	lasting := m.tables.Lasting(root, nil)
	for _, t := range m.tables.Family(root) {
		delete(m.tables, t.Name)
		delete(m.touched, t.Name)
		if lasting[t.Name] {
			m.tables[t.Name] = t.Bare()
		}
	}
}
