package transformations

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"silt/cache"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/lineage"
)

// dbtManifest is what dbt says it has built. The compiled SQL gets the same
// analysis as a SQL step, so a model is held to the same rules.
type dbtManifest struct {
	Nodes   map[string]*dbtNode `json:"nodes"`
	Sources map[string]*dbtNode `json:"sources"`

	session     *cache.Session
	catalog     string
	fingerprint string
	results     map[*dbtNode]*cache.Result
}

type dbtNode struct {
	Name       string `json:"name"`
	Type       string `json:"resource_type"`
	Schema     string `json:"schema"`
	Alias      string `json:"alias"`
	Identifier string `json:"identifier"`
	Path       string `json:"original_file_path"`
	Code       string `json:"compiled_code"`
	Config     struct {
		Materialized string `json:"materialized"`
	} `json:"config"`
	DependsOn struct {
		Nodes []string `json:"nodes"`
	} `json:"depends_on"`
}

func (n *dbtNode) ref() lineage.Ref { return lineage.RefOf(n.Schema + "." + n.Alias + n.Identifier) }

func (n *dbtNode) isTable() bool {
	return (n.Type == "model" || n.Type == "seed") && n.Config.Materialized != "ephemeral"
}

func readDBTManifest(dir, catalog string, s *cache.Session, fingerprint string) (*dbtManifest, error) {
	m := &dbtManifest{session: s, catalog: catalog, fingerprint: fingerprint, results: map[*dbtNode]*cache.Result{}}
	text, err := os.ReadFile(filepath.Join(dir, "target", "manifest.json"))
	if err == nil {
		err = json.Unmarshal(text, m)
	}
	if err != nil {
		return nil, fmt.Errorf("dbt's manifest: %w", err)
	}
	return m, nil
}

func (m *dbtManifest) tables() (names []string) {
	for _, n := range m.Nodes {
		if n.isTable() {
			names = append(names, strings.ToLower(n.Name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// define makes a model readable in the session under its name.
func (m *dbtManifest) define(ctx context.Context, name string) (*cache.Result, error) {
	for _, n := range m.Nodes {
		if !n.isTable() || !strings.EqualFold(n.Name, name) {
			continue
		}
		result, err := m.result(ctx, n)
		if err != nil {
			return nil, err
		}
		return result, m.session.Define(ctx, lineage.Ref{Name: name}, "FROM "+duck.Ident(m.catalog, n.Schema, n.Alias), false)
	}
	return nil, fault.WithHint(fmt.Errorf("dbt has built no model %s", name), "An output's model must be enabled, and not ephemeral.")
}

func (m *dbtManifest) result(ctx context.Context, n *dbtNode) (*cache.Result, error) {
	if result := m.results[n]; result != nil {
		return result, nil
	}
	tables := map[lineage.Ref]lineage.Flow{}
	if err := m.gather(ctx, n, tables); err != nil {
		return nil, err
	}
	result := &cache.Result{}
	if q, err := lineage.Parse(ctx, m.session.DB, n.Code); err == nil {
		for _, use := range q.Uses { // also those that are named without source()
			if f, err := m.session.Flow(ctx, use.Ref); err == nil {
				tables[use.Ref] = f
			}
		}
		result.Flow, result.Ordered = q.Flow(ctx, m.session.DB, n.Path, tables), q.Ordered
	} else { // a Python model, a seed, or SQL that is more than one SELECT
		for _, f := range tables {
			result.Flow = result.Flow.With(f)
		}
		result.Flow = result.Flow.Risk("silt cannot tell whether " + n.Path + " works row by row")
	}
	result.Flow = result.Flow.Through(dbtSource, m.fingerprint)
	m.results[n] = result
	return result, nil
}

// gather adds the flows of what a node depends on. Ephemeral models are part of its own SQL.
func (m *dbtManifest) gather(ctx context.Context, n *dbtNode, tables map[lineage.Ref]lineage.Flow) error {
	for _, id := range n.DependsOn.Nodes {
		switch source, other := m.Sources[id], m.Nodes[id]; {
		case source != nil:
			if f, err := m.session.Flow(ctx, source.ref()); err == nil {
				tables[source.ref()] = f
			}
		case other != nil && other.Config.Materialized == "ephemeral":
			if err := m.gather(ctx, other, tables); err != nil {
				return err
			}
		case other != nil:
			result, err := m.result(ctx, other)
			if err != nil {
				return err
			}
			tables[other.ref()] = result.Flow
		}
	}
	return nil
}
