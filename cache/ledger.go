package cache

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"silt/internal/destination"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/schema"
	"silt/manifest"
)

// ledgerKey is where a ledger lies in the transformation's state.
const ledgerKey = "silt_transformation"

// ledger says what the tables of one output dataset were made from. It is
// committed with them, so it is never ahead of them or behind.
type ledger struct {
	Inputs  map[string]digest   `json:"inputs"`
	Outputs map[string]*account `json:"outputs"` // by table
	Reads   map[string]read     `json:"reads"`   // the tables read as new.*, by their name in the cache
}

// digest stands for a set of processed loads, so that a run need not read
// processed_load_ids unless a load finished out of order or left the input.
type digest struct {
	Last string `json:"last"`
	Hash string `json:"hash"`
}

func digestOf(loads []string) digest {
	if len(loads) == 0 {
		return digest{}
	}
	return digest{loads[len(loads)-1], Fingerprint(loads)}
}

// holding says what would be lost if a table were made again.
type holding string

const (
	holdsLatest   holding = "latest"   // nothing: each run replaces it
	holdsRows     holding = "rows"     // the rows of loads that have left the input
	holdsCurrent  holding = "current"  // the same, but merged rows of the input may have been superseded
	holdsHistory  holding = "history"  // earlier states of input.*
	holdsVersions holding = "versions" // scd2 versions of new.*
)

type account struct {
	Config  string            `json:"config"`
	Sources map[string]string `json:"sources"`
	Holds   holding           `json:"holds"`
	New     []string          `json:"new,omitempty"`
	// Lookups counts the rows of the input.* tables that appended rows were
	// computed with. When one changes, those rows are out of date.
	Lookups map[string]int64 `json:"lookups,omitempty"`
}

type read struct {
	Rows    int64  `json:"rows"`
	Created string `json:"created"`
}

// madeByKey is the property that names the transformation which writes a table.
const madeByKey = "x-silt-transformation"

func (t *Table) created() string {
	id, _ := t.Root().Props[destination.CreatedBy].(string)
	return id
}

// Fingerprint hashes values that JSON can spell.
func Fingerprint(values ...any) string { return schema.Digest(schema.SortedJSON(values), 12) }

// Fingerprints joins alternatives, of which one must stay the same for a step to be unchanged.
func Fingerprints(alternatives ...string) string { return strings.Join(alternatives, " ") }

// SameFingerprint reports whether two results of Fingerprints stand for the same step.
func SameFingerprint(a, b string) bool {
	return slices.ContainsFunc(strings.Fields(a), func(one string) bool { return slices.Contains(strings.Fields(b), one) })
}

type output struct {
	opened
	config *manifest.CacheOutput
	head   *destination.Head
	ledger ledger
	naming schema.Naming
}

// writer is the name of the pipeline and of the schema that flushes are stored under.
func (s *Session) writer() string {
	if s.transformation == "" {
		return schema.Naming{}.Identifier("cache_" + s.Config.Name)
	}
	return writerOf(s.transformation)
}

const writerPrefix = "transformation_"

func writerOf(transformation string) string {
	return schema.Naming{}.Identifier(writerPrefix + transformation)
}

// departed reports whether a writer is a transformation that the project no longer has.
func (s *Session) departed(writer string) bool {
	return s.Declared != nil && strings.HasPrefix(writer, writerPrefix) &&
		!slices.ContainsFunc(s.Declared, func(name string) bool { return writerOf(name) == writer })
}

func (s *Session) openOutputs(ctx context.Context) error {
	for _, config := range s.Config.Outputs[len(s.outputs):] {
		dataset, err := s.OpenDataset(ctx, config.Dataset, config.Destination)
		if err != nil {
			return fmt.Errorf("output %s: %w", config.Dataset, err)
		}
		out := &output{opened: opened{name: config.Dataset, dataset: dataset}, config: config}
		out.naming.MaxLength = dataset.Properties().MaxIdentifier
		if out.head, err = dataset.Head(ctx, s.writer()); err == nil {
			err = json.Unmarshal(schema.SortedJSON(out.head.State.Get(ledgerKey)), &out.ledger)
		}
		if err == nil {
			err = s.validate(out)
		}
		if err != nil {
			return errors.Join(fmt.Errorf("output %s: %w", out.name, err), dataset.Close())
		}
		s.outputs = append(s.outputs, out)
	}
	return nil
}

func (o *opened) sameAs(other *opened) bool {
	return o.dataset.Name() == other.dataset.Name() && o.dataset.Properties() == other.dataset.Properties()
}

func (s *Session) validate(out *output) error {
	if slices.ContainsFunc(s.outputs, func(other *output) bool { return out.sameAs(&other.opened) }) {
		return fault.WithHint(errors.New("it is listed twice"), "List all its tables under one output.")
	}
	seen := map[string]bool{}
	for _, config := range out.config.Tables {
		table := out.table(config)
		if seen[table] || table == processedTable || strings.HasPrefix(table, "_dlt_") {
			return fault.WithHint(fmt.Errorf("the name %s is taken", table), "Give step %s another table_name.", config.Name)
		}
		seen[table] = true
		for _, in := range s.inputs {
			if in.sameAs(&out.opened) && slices.ContainsFunc(in.tables, func(t *Table) bool { return t.Def.Name == table }) {
				return fault.WithHint(fmt.Errorf("table %s is also an input, so it would be fed its own rows", table),
					"Write it under another name, or to another dataset.")
			}
		}
	}
	return nil
}

func (o *output) table(config *manifest.OutputTable) string {
	return o.naming.Name(cmp.Or(config.TableName, config.Name))
}

// configOf hashes what decides a table's content, apart from its steps.
func configOf(t *manifest.OutputTable) string {
	var columns []any
	for _, c := range t.Columns {
		columns = append(columns, c.Name, c.DataType, c.Precision, c.Scale, c.Timezone, c.PrimaryKey, c.MergeKey, c.DedupSort, c.HardDelete, c.Partition)
	}
	d, fold := t.WriteDisposition, map[string]string{}
	for _, f := range t.Fold {
		fold[f.Column] = f.Function
	}
	if d.Disposition != "merge" && len(fold) == 0 {
		return Fingerprint(t.Name, columns) // the account's holding tells append from replace
	}
	return Fingerprint(t.Name, columns, d.Strategy, d.ValidityColumnNames, d.ActiveRecordTimestamp, d.RowVersionColumnName, t.PrimaryKey, t.MergeKey, fold)
}

// read spells the stored rows of a table of an output.
func (s *Session) read(ctx context.Context, out *output, table string) (query string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if out.view == nil {
		if out.view, err = out.dataset.View(ctx, s.DB, s.writer()); err != nil {
			return "", err
		}
	}
	if out.view.Head().State.ID() != out.head.State.ID() {
		return "", destination.ErrConflict
	}
	return out.view.Select(ctx, table, nil)
}

// processed reads, in order, the loads of an input that an output dataset has received.
func (s *Session) processed(ctx context.Context, out *output, in *input) ([]string, error) {
	if out.ledger.Inputs[in.name].Last == "" {
		return nil, nil
	}
	query, err := s.read(ctx, out, processedTable)
	if err != nil {
		return nil, fmt.Errorf("%s.%s: %w", out.name, processedTable, err)
	}
	return duck.Texts(ctx, s.DB, "SELECT DISTINCT load_id FROM ("+query+") WHERE transformation = "+duck.Literal(s.transformation)+
		" AND dataset = "+duck.Literal(in.name)+" ORDER BY 1")
}

// pending lists the loads of an input that an output dataset has not received.
func (s *Session) pending(ctx context.Context, out *output, in *input) ([]string, error) {
	known := out.ledger.Inputs[in.name]
	if end, found := slices.BinarySearch(in.loads, known.Last); found && digestOf(in.loads[:end+1]) == known {
		return in.loads[end+1:], nil
	}
	processed, err := s.processed(ctx, out, in)
	return without(in.loads, processed), err
}

// stateWith returns the output's state with a new ledger. It always differs
// from the old one, so that of two overlapping runs only one commits.
func (s *Session) stateWith(out *output, l ledger, loadID string) (*load.State, error) {
	state := load.NewState(s.writer(), out.dataset.Name(), out.dataset.Properties().DltType)
	if out.head.State != nil {
		state = out.head.State.Clone()
	}
	var doc map[string]any
	if err := schema.Unmarshal(schema.SortedJSON(l), &doc); err != nil {
		return nil, err
	}
	doc["flush"] = loadID
	state.Set(doc, ledgerKey)
	return state, nil
}
