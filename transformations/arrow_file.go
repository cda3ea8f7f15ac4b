package transformations

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"silt/cache"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/internal/rowstep"
	"silt/manifest"
)

// arrowStep filters a table's rows and computes columns from them, in expr.
type arrowStep struct {
	*step
	from    lineage.Ref
	filter  *formula
	columns []*formula
	keep    bool // the table's other columns too
}

// formula is an expression in an Arrow step.
type formula struct {
	name, source string
	offset       int
	expr         *rowstep.Expr
	reads        []string
}

func (st *step) readArrow() error {
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(st.text), &doc); err != nil {
		return st.errorAt(-1, err)
	}
	keys := []string{"from", "filter", "columns", "keep_columns"}
	if len(doc.Content) == 0 || doc.Content[0].Kind != yaml.MappingNode {
		return st.errorAt(0, fmt.Errorf("an Arrow step is a mapping with the keys %s", strings.Join(keys, ", ")))
	}
	a := &arrowStep{step: st}
	err := a.eachEntry(doc.Content[0], func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "from":
			a.from = lineage.RefOf(value.Value)
			st.uses = []lineage.Use{{Ref: a.from, Offset: a.offset(value)}}
		case "filter":
			a.filter, err = a.formula("", value)
		case "keep_columns":
			if value.Decode(&a.keep) != nil {
				err = st.errorAt(a.offset(value), errors.New("keep_columns is true or false"))
			}
		case "columns":
			err = a.eachEntry(value, func(name, source *yaml.Node) error {
				f, err := a.formula(name.Value, source)
				a.columns = append(a.columns, f)
				return err
			})
		default:
			err = st.errorAt(a.offset(key), fmt.Errorf("unknown key %q%s", key.Value, manifest.Suggest(key.Value, keys)))
		}
		return err
	})
	if err != nil {
		return err
	}
	if a.from.Name == "" {
		return fault.WithHint(st.errorAt(0, errors.New("`from` is missing")), "Name the table to read, such as new.events.")
	}
	meaning := []any{a.from, a.keep}
	for _, f := range a.formulas() {
		meaning = append(meaning, f.name, f.source)
	}
	st.fingerprint, st.make = cache.Fingerprint(meaning...), a.run
	a.keep = a.keep || len(a.columns) == 0
	return nil
}

// formulas lists the filter, if there is one, and the columns.
func (a *arrowStep) formulas() []*formula {
	if a.filter == nil {
		return a.columns
	}
	return append([]*formula{a.filter}, a.columns...)
}

func (a *arrowStep) eachEntry(mapping *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if mapping.Kind != yaml.MappingNode {
		return a.errorAt(a.offset(mapping), errors.New("expected a mapping of name: expression"))
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		if seen[strings.ToLower(key.Value)] || key.Value == "" {
			return a.errorAt(a.offset(key), fmt.Errorf("the name %q is empty or given twice", key.Value))
		}
		if seen[strings.ToLower(key.Value)] = true; value.Alias != nil {
			value = value.Alias
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (a *arrowStep) formula(name string, node *yaml.Node) (*formula, error) {
	f := &formula{name: name, source: strings.TrimSpace(node.Value), offset: a.offset(node)}
	if node.Kind != yaml.ScalarNode {
		return nil, fault.WithHint(a.errorAt(f.offset, errors.New("expected an expression")), "Put it in quotes if it starts with [ or {, or has a colon.")
	}
	if f.source == "" && name != "" { // `id:` keeps the column
		f.source = fmt.Sprintf("$env[%q]", name)
	}
	var err error
	if f.expr, err = rowstep.CompileExpr(f.source); err != nil {
		return nil, a.errorAt(f.offset, err)
	}
	_, _ = f.expr.Eval(func(name string) any { // it asks for all that it reads before it runs
		f.reads = append(f.reads, name)
		return nil
	})
	return f, nil
}

// passes reports whether the formula is just a column, which then keeps its type.
func (f *formula) passes() bool {
	return len(f.reads) == 1 && (f.source == f.reads[0] || f.source == fmt.Sprintf("$env[%q]", f.reads[0]))
}

func (a *arrowStep) offset(node *yaml.Node) int {
	lines := strings.SplitAfter(a.text, "\n")
	line := min(max(node.Line, 1), len(lines)) - 1
	runes := []rune(lines[line])
	return len(strings.Join(lines[:line], "")) + len(string(runes[:min(max(node.Column-1, 0), len(runes))]))
}
