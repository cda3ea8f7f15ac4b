package lake

import (
	"context"
	"slices"
	"strings"

	"silt/internal/schema"
	"silt/internal/store"
)

// Drop implements destination.Destination. It is a commit too, so that a drop
// which is cut short leaves no cursor without its rows.
func (l *Lake) Drop(ctx context.Context) error {
	if m, err := l.steady(ctx, ""); err != nil || m.record.Seq == 0 && len(m.Schemas) == 0 {
		return err
	}
	s := l.newStaging("", "")
	defer s.close(ctx)
	var last *record
	err := l.publish(ctx, s, "", func(m *moment) (*record, error) {
		last = m.next()
		last.Unreported, last.Obsolete = nil, []string{initKey}
		for name, def := range m.Tables {
			if slices.ContainsFunc(def.Columns, func(c schema.Column) bool { return c.Is(externalHint) }) {
				continue
			}
			c, err := l.dropTable(ctx, m, name)
			if err != nil {
				return nil, err
			}
			last.Tables = append(last.Tables, c)
		}
		for _, prefix := range []string{loadsDir, versionDir, stateDir, StagingDir, store.TempPrefix} {
			objects, err := l.store.List(ctx, store.Query{Prefix: prefix})
			if err != nil {
				return nil, err
			}
			last.Obsolete = append(last.Obsolete, keysOf(objects)...)
		}
		return last, nil
	})
	if err != nil {
		return err
	}
	// The last record goes last: while it is there, no older one counts.
	objects, err := l.store.List(ctx, store.Query{Prefix: commitsDir})
	if err != nil {
		return err
	}
	own := recordKey(last.Seq, "")
	if len(objects) == 0 || !strings.HasPrefix(objects[0].Key, own) {
		return nil // a run has begun the dataset anew
	}
	if err := l.store.Delete(ctx, slices.DeleteFunc(keysOf(objects), func(key string) bool { return key == own+".json" })...); err != nil {
		return err
	}
	return l.store.Delete(ctx, own+".json")
}
