package lake

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"silt/internal/delta"
	"silt/internal/destination"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/schema"
	"silt/internal/store"
)

const (
	loadsDir    = schema.LoadsTable + "/"
	versionDir  = schema.VersionTable + "/"
	stateDir    = schema.StateTable + "/"
	steadyTries = 100
)

// moment is the dataset after a finished record. The bookkeeping files are the
// truth, because dlt may have written to it since.
type moment struct {
	*destination.Head
	record     *record
	states     []entry          // the pipeline's state files, oldest first
	versions   map[string]entry // the newest file of each schema
	unreadable map[string]error // Delta tables of other programs that silt cannot read
	// strays are files from before the last drop, which a late write has brought back.
	strays []string

	tally        tally
	uncounted    int       // loads that no record knew of
	loadsChanged time.Time // of the local folder _dlt_loads
}

// newestStamp is a time after which a new version of a schema is the newest, and is not taken for a dropped one.
func (m *moment) newestStamp() string {
	newest := m.record.LastStamp
	for _, e := range m.versions {
		newest = max(newest, e.stamp)
	}
	return newest
}

// entry is a file of _dlt_version or _dlt_pipeline_state, named <name>__<stamp>__<hash>.jsonl.
type entry struct {
	store.Object
	name, stamp string
}

func entryKey(dir, name, stamp, hash string) string {
	raw, _ := base64.StdEncoding.DecodeString(hash)
	return dir + name + "__" + stamp + "__" + hex.EncodeToString(raw) + ".jsonl"
}

// entries lists such files, oldest first: those of one name, or all for "". Those stamped no later than dropped are strays.
func (l *Lake) entries(ctx context.Context, dir, only, dropped string) (entries []entry, strays []string, err error) {
	objects, err := l.store.List(ctx, store.Query{Prefix: dir + only, KeysOnly: true})
	for _, o := range objects {
		rest, _, _ := strings.CutLast(strings.TrimPrefix(o.Key, dir), "__")
		name, stamp, stamped := strings.CutLast(rest, "__")
		switch {
		case !stamped || only != "" && name != only || !strings.HasSuffix(o.Key, ".jsonl"):
		case stamp <= dropped:
			strays = append(strays, o.Key)
		default:
			entries = append(entries, entry{o, name, stamp})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.stamp, b.stamp) })
	return entries, strays, err
}

// Head implements destination.Destination.
func (l *Lake) Head(ctx context.Context, pipeline string) (*destination.Head, error) {
	m, err := l.steady(ctx, pipeline)
	if err != nil {
		return nil, err
	}
	return m.Head, nil
}

// steady returns a moment that holds no part of a later commit.
func (l *Lake) steady(ctx context.Context, pipeline string) (*moment, error) {
	for range steadyTries {
		r, err := l.settle(ctx)
		if err != nil {
			return nil, err
		}
		m, readErr := l.read(ctx, r, pipeline)
		newest, err := l.newestRecord(ctx)
		if err != nil {
			return nil, err
		}
		if newest.seq == r.Seq {
			return m, readErr
		}
	}
	return nil, fault.Passing(errors.New("other runs commit faster than it can be read"))
}

func (l *Lake) read(ctx context.Context, r *record, pipeline string) (*moment, error) {
	m := &moment{Head: &destination.Head{Summary: r.summaryAfter()}, record: r, versions: map[string]entry{}, unreadable: map[string]error{}}
	var (
		schemas                    []*schema.Schema
		folders                    []store.Object
		strayVersions, strayStates []string
	)
	err := together(ctx,
		func(ctx context.Context) error {
			versions, strays, err := l.entries(ctx, versionDir, "", r.LastStamp)
			if strayVersions = strays; err != nil {
				return err
			}
			for _, e := range versions {
				m.versions[e.name] = e
			}
			return together(ctx,
				func(ctx context.Context) (err error) { schemas, err = l.readSchemas(ctx, m.versions); return err },
				func(ctx context.Context) error { return l.surveyLoads(ctx, m) })
		},
		func(ctx context.Context) (err error) { strayStates, err = l.readState(ctx, m, pipeline); return err },
		func(ctx context.Context) (err error) {
			m.Recovered, err = l.recoveredLoads(ctx, r, pipeline)
			return err
		},
		func(ctx context.Context) (err error) {
			if l.delta {
				folders, err = l.store.List(ctx, store.Query{Shallow: true})
			}
			return err
		})
	if err != nil {
		return nil, err
	}
	described := destination.NewHead(schemas...)
	m.Schemas, m.Tables, m.strays = described.Schemas, described.Tables, slices.Concat(strayVersions, strayStates)
	return m, l.adopt(ctx, m, folders)
}

func (l *Lake) readDocument(ctx context.Context, o store.Object, into any) error {
	content, err := l.readImmutable(ctx, o)
	if err != nil {
		return err
	}
	if err := schema.Unmarshal(content, into); err != nil {
		return fmt.Errorf("%s: %w", l.store.URL(o.Key), err)
	}
	return nil
}

func (l *Lake) readSchemas(ctx context.Context, versions map[string]entry) ([]*schema.Schema, error) {
	newest := slices.SortedFunc(maps.Values(versions), func(a, b entry) int {
		return cmp.Or(strings.Compare(a.stamp, b.stamp), strings.Compare(a.name, b.name))
	})
	schemas := make([]*schema.Schema, len(newest))
	return schemas, each(ctx, newest, func(ctx context.Context, i int, e entry) (err error) {
		var row struct{ Schema string }
		if err = l.readDocument(ctx, e.Object, &row); err == nil {
			schemas[i], err = schema.Parse([]byte(row.Schema))
		}
		return err
	})
}

// readState gives a moment the state of a pipeline, and returns the strays among its files.
func (l *Lake) readState(ctx context.Context, m *moment, pipeline string) (strays []string, err error) {
	if pipeline == "" {
		return nil, nil
	}
	if err := checkName("pipeline", pipeline); err != nil {
		return nil, err
	}
	m.states, strays, err = l.entries(ctx, stateDir, pipeline, m.Drop.LoadID)
	if err != nil || len(m.states) == 0 {
		return strays, err
	}
	newest := m.states[len(m.states)-1]
	var row struct{ State string }
	if err := l.readDocument(ctx, newest.Object, &row); err != nil {
		return nil, err
	}
	m.State, err = load.DecodeState(newest.stamp, row.State)
	return strays, err
}

// adopt adds the Delta tables that other programs made in the dataset's folder.
func (l *Lake) adopt(ctx context.Context, m *moment, folders []store.Object) error {
	var names []string
	for _, o := range folders {
		if name, isFolder := strings.CutSuffix(o.Key, "/"); isFolder && m.Tables[name] == nil && !strings.HasPrefix(name, "_dlt_") {
			names = append(names, name)
		}
	}
	var mu sync.Mutex
	return each(ctx, names, func(ctx context.Context, _ int, name string) error {
		log, err := l.deltaTable(name).Read(ctx, delta.Latest, delta.Header)
		mu.Lock()
		defer mu.Unlock()
		switch {
		case fault.IsPassing(err) || ctx.Err() != nil:
			return err
		case err != nil:
			m.unreadable[name] = err
		case log.Exists() && !log.Dropped():
			m.Tables[name] = externalTable(name, log)
		}
		return nil
	})
}

func externalTable(name string, log *delta.Snapshot) *schema.Table {
	def := schema.NewTable(name, "")
	for _, f := range log.Fields {
		c := f.Column().With(schema.External, true)
		c.Name = strings.ToLower(c.Name)
		def.Set(c)
	}
	def.Props["table_format"] = deltaFormat
	def.MarkSeen()
	return def
}
