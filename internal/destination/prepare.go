package destination

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"silt/internal/load"
	"silt/internal/schema"
)

// CreatedBy is the key under which a root table names the load that made it,
// so that a reader can tell when the table has been made anew.
const CreatedBy = "x-silt-created"

// Plan is a package fitted to the newest head: all that a commit must write.
type Plan struct {
	// Families have every stored child table, with or without rows. Def is a
	// table after the load and Stored before it. A table with Stored set and a
	// nil Def is to be dropped; in a Fresh family, one with both is made anew.
	Families []*load.Family
	Commit   *Commit     // the destination adds the effects
	Version  *VersionRow // nil if the schema has not changed
	State    *StateRow   // nil if the state has not changed
	Schema   *schema.Schema
}

// VersionRow is a row of _dlt_version.
type VersionRow struct {
	Version       int64     `json:"version"`
	EngineVersion int64     `json:"engine_version"`
	InsertedAt    time.Time `json:"inserted_at"`
	SchemaName    string    `json:"schema_name"`
	Hash          string    `json:"version_hash"`
	Schema        string    `json:"schema"`
}

// StateRow is a row of _dlt_pipeline_state. Its JSON is what dlt keeps in files.
type StateRow struct {
	Version       int64     `json:"version"`
	EngineVersion int64     `json:"engine_version"`
	Pipeline      string    `json:"pipeline_name"`
	State         string    `json:"state"`
	CreatedAt     time.Time `json:"created_at"`
	Hash          string    `json:"version_hash"`
	LoadID        string    `json:"_dlt_load_id"`
	ID            string    `json:"-"`
}

// Prepare plans a commit. Call it with a head that cannot change before the
// commit ends, for a load that is not in the dataset yet. It leaves pkg unchanged.
// customized names the tables that their owners have added something to, such as a grant or an index.
func Prepare(head *Head, pkg *load.Package, props Properties, customized map[string]bool) (*Plan, error) {
	if err := head.admit(pkg); err != nil {
		return nil, err
	}
	if head.State.ID() != pkg.Base {
		return nil, fmt.Errorf("%w: %s has moved on to load %s", ErrConflict, pkg.Pipeline, head.State.ID())
	}
	stored := head.Schemas[pkg.Schema]
	if stored == nil {
		stored = schema.New(pkg.Schema)
	}
	plan, tables := &Plan{}, maps.Clone(stored.Tables)
	for _, incoming := range pkg.Families {
		family, err := fitter{head.Tables, customized, props, pkg.ID}.fit(incoming)
		if err != nil {
			return nil, err
		}
		for _, t := range family.Tables {
			if t.Def == nil {
				delete(tables, t.Stored.Name)
			} else if family.Write.Disposition != load.Delete {
				tables[t.Def.Name] = t.Def
			}
		}
		if len(family.Tables) > 0 {
			plan.Families = append(plan.Families, family)
		}
	}
	now := time.Now().UTC().Truncate(time.Microsecond)
	plan.Schema = stored.Next(tables)
	plan.Commit = &Commit{
		Number: head.Commit + 1, Pipeline: pkg.Pipeline, Nonce: pkg.Start.Nonce,
		Load: &Load{ID: pkg.ID, SchemaName: pkg.Schema, InsertedAt: now, SchemaHash: plan.Schema.Hash},
	}
	if plan.Schema != stored {
		doc, err := plan.Schema.MarshalJSON()
		if err != nil {
			return nil, err
		}
		plan.Version = &VersionRow{plan.Schema.Version, schema.EngineVersion, now, pkg.Schema, plan.Schema.Hash, string(doc)}
	}
	if pkg.State != nil {
		plan.State = stateRow(head.State, pkg, now)
	}
	return plan, nil
}

func stateRow(before *load.State, pkg *load.Package, now time.Time) *StateRow {
	state := &load.State{Doc: maps.Clone(pkg.State.Doc)}
	if names, _ := state.Get("schema_names").([]any); !slices.Contains(names, any(pkg.Schema)) {
		state.Set(append(slices.Clone(names), pkg.Schema), "schema_names")
	}
	if state.Get("default_schema_name") == nil {
		state.Set(pkg.Schema, "default_schema_name")
	}
	version, hash := before.Version()+1, state.Hash()
	state.Set(json.Number(strconv.FormatInt(version, 10)), "_state_version")
	state.Set(hash, "_version_hash")
	var id [10]byte
	_, _ = rand.Read(id[:])
	return &StateRow{version, load.StateEngineVersion, pkg.Pipeline, state.Encode(), now, hash, pkg.ID, base64.RawStdEncoding.EncodeToString(id[:])}
}
