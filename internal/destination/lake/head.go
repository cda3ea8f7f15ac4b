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

	"silt/internal/delta"
	"silt/internal/destination"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/schema"
	"silt/internal/store"
)

const (
	loadsDir   = schema.LoadsTable + "/"
	versionDir = schema.VersionTable + "/"
	stateDir   = schema.StateTable + "/"
	// externalHint marks the columns of a Delta table that another program made.
	externalHint = "x-external"
	steadyTries  = 100
)

// moment is the dataset after a finished record. The bookkeeping files are the
// truth, because dlt may have written to it since.
type moment struct {
	*destination.Head
	record     *record
	states     []entry          // the pipeline's state files, oldest first
	versions   map[string]entry // the newest file of each schema
	unreadable map[string]error // Delta tables of other programs that silt cannot read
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

func cutLast(text string) (before, after string) {
	at := strings.LastIndex(text, "__")
	if at < 0 {
		return "", ""
	}
	return text[:at], text[at+2:]
}

// entries lists such files, oldest first: those of one name, or all for "".
func (l *Lake) entries(ctx context.Context, dir, only string) ([]entry, error) {
	objects, err := l.store.List(ctx, store.Query{Prefix: dir + only, KeysOnly: true})
	var entries []entry
	for _, o := range objects {
		rest, _ := cutLast(strings.TrimPrefix(o.Key, dir))
		if name, stamp := cutLast(rest); name != "" && (only == "" || name == only) && strings.HasSuffix(o.Key, ".jsonl") {
			entries = append(entries, entry{o, name, stamp})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.stamp, b.stamp) })
	return entries, err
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
	m := &moment{record: r, versions: map[string]entry{}, unreadable: map[string]error{}}
	var (
		schemas   []*schema.Schema
		state     *load.State
		recovered []destination.Recovered
		folders   []store.Object
		lastLoad  string
	)
	err := together(ctx,
		func(ctx context.Context) error {
			versions, err := l.entries(ctx, versionDir, "")
			if err != nil {
				return err
			}
			for _, e := range versions {
				m.versions[e.name] = e
			}
			return together(ctx,
				func(ctx context.Context) (err error) { schemas, err = l.readSchemas(ctx, m.versions); return err },
				func(ctx context.Context) (err error) { lastLoad, err = l.lastLoad(ctx, r, m.versions); return err })
		},
		func(ctx context.Context) (err error) { m.states, state, err = l.readState(ctx, pipeline); return err },
		func(ctx context.Context) (err error) { recovered, err = l.recoveredLoads(ctx, r, pipeline); return err },
		func(ctx context.Context) (err error) {
			if l.delta {
				folders, err = l.store.List(ctx, store.Query{Shallow: true})
			}
			return err
		})
	if err != nil {
		return nil, err
	}
	m.Head = destination.NewHead(schemas...)
	m.State, m.LastLoad, m.Recovered = state, lastLoad, recovered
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

func (l *Lake) readState(ctx context.Context, pipeline string) ([]entry, *load.State, error) {
	if pipeline == "" {
		return nil, nil, nil
	}
	if err := checkName("pipeline", pipeline); err != nil {
		return nil, nil, err
	}
	files, err := l.entries(ctx, stateDir, pipeline)
	if err != nil || len(files) == 0 {
		return nil, nil, err
	}
	newest := files[len(files)-1]
	var row struct{ State string }
	if err := l.readDocument(ctx, newest.Object, &row); err != nil {
		return nil, nil, err
	}
	state, err := load.DecodeState(newest.stamp, row.State)
	return files, state, err
}

// lastLoad lists only the loads after those that the record knows of: dlt's, if any.
func (l *Lake) lastLoad(ctx context.Context, r *record, versions map[string]entry) (string, error) {
	if len(versions) == 0 {
		return "", nil
	}
	known := r.LastLoad
	if r.Load != nil && r.outcome != void {
		known = max(known, r.Load.ID)
	}
	names := slices.Collect(maps.Keys(versions))
	last := make([]string, len(names))
	err := each(ctx, names, func(ctx context.Context, i int, name string) error {
		later, err := l.store.List(ctx, store.Query{Prefix: loadsDir + name + "__", After: loadKey(name, known), KeysOnly: true})
		for _, o := range later {
			last[i] = max(last[i], loadIDOf(o.Key))
		}
		return err
	})
	return max(known, slices.Max(last)), err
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
		case log.Exists():
			m.Tables[name] = externalTable(name, log)
		}
		return nil
	})
}

func externalTable(name string, log *delta.Snapshot) *schema.Table {
	def := schema.NewTable(name, "")
	for _, f := range log.Fields {
		c := f.Column().With(externalHint, true)
		c.Name = strings.ToLower(c.Name)
		def.Set(c)
	}
	def.Props["table_format"] = deltaFormat
	def.MarkSeen()
	return def
}
