package lake

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"path"
	"slices"
	"sync"
	"time"

	"silt/internal/destination"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/schema"
	"silt/internal/store"
)

const (
	commitTries = 100
	statesKept  = 100
	probeKey    = commitsDir + "probe"
	initContent = `{"initial_version":2,"current_version":2}`
)

// Commit implements destination.Destination.
func (l *Lake) Commit(ctx context.Context, pkg *load.Package) error {
	if err := errors.Join(checkName("pipeline", pkg.Pipeline), checkName("source", pkg.Schema)); err != nil {
		return err
	}
	s := l.newStaging(pkg.Schema, pkg.ID)
	defer s.close(ctx)
	return l.publish(ctx, s, pkg.Pipeline, func(m *moment) (*record, error) {
		if repeated, err := l.repeated(ctx, m, pkg); repeated || err != nil {
			return nil, err
		}
		if pkg.State != nil && pkg.ID <= m.State.ID() {
			return nil, fmt.Errorf("%w: %s has moved on to load %s", destination.ErrConflict, pkg.Pipeline, m.State.ID())
		}
		plan, err := destination.Prepare(m.Head, pkg, l.Properties(), nil)
		if err != nil {
			return nil, err
		}
		r := m.next()
		r.Commit, r.Load = plan.Commit, &loadRef{r.Seq, pkg.ID, pkg.Pipeline, pkg.Receipt}
		r.Unreported = slices.DeleteFunc(slices.Clone(r.Unreported), func(ref loadRef) bool { return ref.Pipeline == pkg.Pipeline })
		r.addBookkeeping(m, plan)
		r.Tables, err = s.stage(ctx, m, plan.Families)
		return r, err
	})
}

// next begins the record that follows the moment.
func (m *moment) next() *record {
	return &record{
		Format: recordFormat, Seq: m.record.Seq + 1, Dataset: cmp.Or(m.record.Dataset, rand.Text()), Nonce: rand.Text(),
		LastLoad: m.LastLoad, LastStamp: m.record.LastStamp, Summary: m.Summary, Unreported: m.record.unreported(),
	}
}

func (r *record) addBookkeeping(m *moment, plan *destination.Plan) {
	var first []document
	if len(m.Schemas) == 0 {
		first = append(first, document{initKey, []byte(initContent)})
	}
	if v := plan.Version; v != nil {
		first = append(first, document{entryKey(versionDir, v.SchemaName, load.NewID(m.newestStamp()), v.Hash), schema.SortedJSON(v)})
	}
	if s := plan.State; s != nil {
		first = append(first, document{entryKey(stateDir, s.Pipeline, s.LoadID, plan.Schema.Hash), schema.SortedJSON(s)})
		// A role that may not delete leaves ever more, so a record names only some.
		for _, old := range m.states[:min(max(0, len(m.states)+1-statesKept), statesKept)] {
			r.Obsolete = append(r.Obsolete, old.Key)
		}
	}
	r.Obsolete = append(r.Obsolete, m.strays...)
	loaded := plan.Commit.Load
	r.Bookkeeping = [][]document{first, {{loadKey(loaded.SchemaName, loaded.ID), schema.SortedJSON(loaded)}}}
}

// publish makes the record that build returns the next one, and finishes it. If
// another commit comes first, it builds again. A nil record is nothing to do.
func (l *Lake) publish(ctx context.Context, s *staging, pipeline string, build func(*moment) (*record, error)) error {
	var probing sync.WaitGroup
	var probeErr error
	probing.Go(func() { probeErr = l.probe(ctx) })
	defer probing.Wait()
	for try := range commitTries {
		last, err := l.settle(ctx)
		if err != nil {
			return err
		}
		var r *record
		m, err := l.read(ctx, last, pipeline)
		if err == nil {
			r, err = build(m)
		}
		if err == nil && r != nil {
			err = l.giveTally(ctx, m, r)
		}
		if (err != nil || r == nil) && l.overtaken(ctx, last) {
			continue // what was read may have been half of another commit
		}
		if err != nil || r == nil {
			return err
		}
		probing.Wait()
		if err = cmp.Or(probeErr, r.seal(), l.mayDelete(ctx, r), context.Cause(ctx)); err != nil {
			return err
		}
		if landed, err := l.land(context.WithoutCancel(ctx), s, r); landed || err != nil {
			return err
		}
		time.Sleep(mathrand.N(time.Duration(min(try, 20)+1) * 5 * time.Millisecond))
	}
	return fault.Passing(fmt.Errorf("%w, %d times in a row", destination.ErrConflict, commitTries))
}

func (l *Lake) overtaken(ctx context.Context, last *record) bool {
	newest, _ := l.newestRecord(ctx)
	return newest.seq > last.Seq
}

// seal checks the record's keys, notes its effects, and lists its staged files for deletion.
func (r *record) seal() (err error) {
	for _, c := range r.Tables {
		if r.Commit != nil {
			r.Commit.Record(c.Table, c.effect)
		}
		r.Obsolete = append(r.Obsolete, c.obsolete...)
		for _, m := range c.Moves {
			r.Obsolete, err = append(r.Obsolete, m.From), cmp.Or(err, checkKey(m.To))
		}
	}
	for _, d := range slices.Concat(r.Bookkeeping...) {
		err = cmp.Or(err, checkKey(d.Key))
	}
	return err
}

// mayDelete refuses a commit whose point is to delete files, if the store does not let it.
// After the point of no return, that would leave old rows beside new ones.
func (l *Lake) mayDelete(ctx context.Context, r *record) error {
	var needed []string
	for _, c := range r.Tables {
		needed = slices.Concat(needed, c.Delete, c.obsolete)
	}
	if len(needed) == 0 {
		return nil
	}
	err := l.store.Delete(ctx, path.Join(path.Dir(needed[0]), "_dlt_probe"))
	if err == nil || fault.IsPassing(err) || ctx.Err() != nil {
		return err
	}
	return fault.WithHint(fmt.Errorf("files such as %s must be deleted: %w", l.store.URL(needed[0]), err),
		"Give these credentials the right to delete objects. Nothing has been changed.")
}

// land passes the point of no return, so it does not stop for Ctrl-C. It
// reports false if another commit took the record's place.
func (l *Lake) land(ctx context.Context, s *staging, r *record) (bool, error) {
	err := store.Claim(ctx, l.store, recordKey(r.Seq, ".json"), schema.SortedJSON(r))
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	s.release() // also after an error: a request that timed out may yet arrive
	if err != nil {
		return false, err
	}
	result, err := l.finish(ctx, r, done)
	if err != nil && fault.Hint(err) == "" {
		err = fault.WithHint(err, "The commit is published, and nothing is lost. Once the cause is gone, the next command on this dataset finishes it.")
	}
	l.noteRecent(ctx, r.Seq)
	return result == done, err
}

// repeated reports whether a package is in the dataset already. Its owner then
// knows, so the load no longer counts as unreported.
func (l *Lake) repeated(ctx context.Context, m *moment, pkg *load.Package) (bool, error) {
	repeated, err := destination.Repeated(ctx, m.Head, l.snapshotOf(m, nil), pkg)
	if !repeated {
		return false, err
	}
	for _, ref := range m.record.unreported() {
		if ref.ID == pkg.ID {
			return true, l.close(ctx, ref.Seq, done)
		}
	}
	return true, nil
}

// probe makes sure that a bucket honours put-if-absent. Some S3-compatible
// stores accept the condition and ignore it.
func (l *Lake) probe(ctx context.Context) error {
	if !l.remote() {
		return nil
	}
	for range 2 {
		if err := l.store.Create(ctx, probeKey, nil); errors.Is(err, fs.ErrExist) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return fault.WithHint(fmt.Errorf("%s ignores conditional writes (If-None-Match), so overlapping runs could lose rows", l.store.URL("")),
		"Use a store that supports them, such as Amazon S3 or a recent MinIO.")
}
