package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/lineage"
	"silt/internal/schema"
	"silt/manifest"
)

// A finding shows this many rows, each cut to this many characters.
const (
	sampleRows  = 5
	sampleWidth = 300
)

// Finding is a set of rows that should not exist.
type Finding struct {
	Table  string   `json:"table"`
	Rule   string   `json:"rule"`
	Rows   int64    `json:"rows"`
	Sample []string `json:"sample"` // the first few, as JSON
}

func (f Finding) String() string {
	rows := fmt.Sprintf("%d rows", f.Rows)
	if f.Rows == 1 {
		rows = "1 row"
	}
	return fmt.Sprintf("%s: %s: %s\n    %s", f.Table, f.Rule, rows, strings.Join(f.Sample, "\n    "))
}

// Checked is the outcome of one rule of a check.
type Checked struct {
	Dataset  string `json:"dataset"`
	Table    string `json:"table"`
	Name     string `json:"name"`
	Severity string `json:"severity"`
	Failures int64  `json:"failures"`
}

// Checks lists the rules that the session has run, passed ones too.
func (s *Session) Checks() []Checked { return s.checked }

// rule is a query for the rows that break it.
type rule struct{ name, query string }

// check runs the outputs' checks. It returns the warnings, or an error with every failure.
func (s *Session) check(ctx context.Context, flush *Flush, need func(context.Context, lineage.Ref) error) (warnings []Finding, err error) {
	var failures []string
	for _, p := range flush.parcels {
		for _, sh := range p.shapes {
			table := p.out.name + "." + sh.def.Name
			for _, check := range sh.config.Checks {
				findings, err := s.runCheck(ctx, p, sh, check, need)
				if err != nil {
					return nil, fmt.Errorf("%s:%d: check on %s: %w", check.Pos.File, check.Pos.Line, table, err)
				}
				for _, f := range findings {
					if f.Table = table; check.Severity == "warn" {
						warnings = append(warnings, f)
					} else {
						failures = append(failures, "check on "+f.String())
					}
				}
			}
		}
	}
	if len(failures) > 0 {
		return nil, fault.WithHint(errors.New(strings.Join(failures, "\n")),
			"Nothing was written, and the loads stay unprocessed. Fix the step or the data, or give the check `severity: warn`.")
	}
	return warnings, nil
}

func (s *Session) runCheck(ctx context.Context, p *parcel, sh *shape, check *manifest.Check, need func(context.Context, lineage.Ref) error) ([]Finding, error) {
	if sh.result.Nothing {
		return nil, nil
	}
	rules, err := s.rules(ctx, p, sh, check, need)
	if err != nil {
		return nil, err
	}
	var findings []Finding
	for _, r := range rules {
		f, err := s.look(ctx, r.query)
		if err != nil {
			return nil, err
		}
		if f.Rule = r.name; check.Name != "" {
			f.Rule = check.Name + " (" + r.name + ")"
		}
		s.checked = append(s.checked, Checked{p.out.name, sh.def.Name, f.Rule, cmp.Or(check.Severity, "error"), f.Rows})
		if f.Rows > 0 {
			findings = append(findings, f)
		}
	}
	return findings, nil
}

func (s *Session) rules(ctx context.Context, p *parcel, sh *shape, check *manifest.Check, need func(context.Context, lineage.Ref) error) (rules []rule, err error) {
	column := func(name string) string { return duck.Ident(p.out.naming.Name(name)) }
	// Row rules are about the rows that this flush writes, as they will be stored.
	written := sh.settle(sh.incoming())
	if sh.write.Fold != nil {
		if written, err = s.after(ctx, p, sh); err != nil {
			return nil, err
		}
		written = "FROM (" + written + ") WHERE " + schema.LoadID + " = " + duck.Literal(p.pkg.ID)
	}
	if sh.edit != nil { // it stands for a replace, which would write every row
		if written, err = s.after(ctx, p, sh); err != nil {
			return nil, err
		}
	}
	where := func(name, condition string) {
		rules = append(rules, rule{name, "SELECT * EXCLUDE (" + schema.LoadID + ", " + schema.ID + ") FROM (" + sh.withUntyped(written) + ") WHERE " + condition})
	}
	for _, name := range check.NotNull {
		where("not_null "+name, column(name)+" IS NULL")
	}
	for _, accepted := range check.AcceptedValues {
		values := slices.DeleteFunc(slices.Clone(accepted.Values), func(v any) bool { return v == nil })
		where("accepted_values "+accepted.Column, column(accepted.Column)+" NOT IN ("+duck.List(values, func(v any) string { return duck.Literal(fmt.Sprint(v)) })+")")
	}
	if check.Condition != "" {
		where("condition "+check.Condition, "NOT (\n"+check.Condition+"\n)")
	}
	if len(check.Unique) > 0 {
		table, err := s.after(ctx, p, sh)
		if err != nil {
			return nil, err
		}
		key := duck.List(check.Unique, column)
		rules = append(rules, rule{"unique " + strings.Join(check.Unique, ", "),
			"SELECT " + key + ", count(*) AS _copies FROM (" + sh.withUntyped(sh.current(table)) + ") WHERE " +
				strings.ReplaceAll(key, `", "`, `" IS NOT NULL AND "`) + " IS NOT NULL GROUP BY ALL HAVING count(*) > 1"})
	}
	if check.SQL != "" {
		query, err := s.queryRule(ctx, p, check.SQL, need)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule{"sql", query})
	}
	return rules, nil
}

// withUntyped adds the result's columns that the table does not have yet.
func (sh *shape) withUntyped(rows string) string {
	for name := range sh.from {
		if !sh.def.Has(name) {
			rows += " UNION ALL BY NAME (SELECT NULL AS " + duck.Ident(name) + " LIMIT 0)"
		}
	}
	return rows
}

// queryRule lets a query see each output table, by its name or its step's, as the flush would leave it.
func (s *Session) queryRule(ctx context.Context, p *parcel, text string, need func(context.Context, lineage.Ref) error) (string, error) {
	parsed, err := lineage.Parse(ctx, s.DB, text)
	if err != nil {
		return "", err
	}
	var with []string
	seen := map[lineage.Ref]bool{}
	for _, use := range parsed.Uses {
		if seen[use.Ref] {
			continue
		}
		seen[use.Ref] = true
		i := slices.IndexFunc(p.shapes, func(sh *shape) bool { return use.Ref == sh.step() || use.Ref == lineage.Ref{Name: sh.def.Name} })
		var table string
		if i < 0 {
			err = need(ctx, use.Ref)
		} else if table, err = s.after(ctx, p, p.shapes[i]); err == nil {
			with = append(with, duck.Ident(use.Name)+" AS ("+table+")")
		}
		if err != nil {
			return "", err
		}
	}
	query := "FROM (\n" + strings.TrimRight(text, "; \t\r\n") + "\n)"
	if len(with) > 0 {
		query = "WITH " + strings.Join(with, ", ") + " " + query
	}
	return query, nil
}

// look counts the rows of a query and takes a sample.
func (s *Session) look(ctx context.Context, query string) (f Finding, err error) {
	err = s.DB.QueryRowContext(ctx, "SELECT count(*) FROM ("+query+")").Scan(&f.Rows)
	if err == nil && f.Rows > 0 {
		f.Sample, err = duck.Texts(ctx, s.DB, fmt.Sprintf("SELECT to_json(_silt_found)::VARCHAR FROM (FROM (%s) LIMIT %d) AS _silt_found", query, sampleRows))
	}
	if err != nil {
		message, _, _ := strings.Cut(err.Error(), "\n\nLINE ")
		return f, cmp.Or(context.Cause(ctx), errors.New(message))
	}
	for i, row := range f.Sample {
		if runes := []rune(row); len(runes) > sampleWidth {
			f.Sample[i] = string(runes[:sampleWidth]) + "…"
		}
	}
	return f, nil
}
