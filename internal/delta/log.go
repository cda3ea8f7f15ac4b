package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"silt/internal/store"
)

const (
	logDir         = "_delta_log/"
	lastCheckpoint = logDir + "_last_checkpoint"
	versionDigits  = 20
	readsAtOnce    = 16
)

// Latest stands for a table's newest version.
const Latest = math.MaxInt64

func (t Table) logKey(version int64, suffix string) string {
	return fmt.Sprintf("%s%s%0*d%s", t.Dir, logDir, versionDigits, version, suffix)
}

// logFile splits the name of a file in the log into its version and the rest.
func logFile(key string) (version int64, suffix string, ok bool) {
	name := path.Base(key)
	if len(name) < versionDigits || path.Base(path.Dir(key))+"/" != logDir {
		return 0, "", false
	}
	version, err := strconv.ParseInt(name[:versionDigits], 10, 64)
	return version, name[versionDigits:], err == nil
}

// segment is the files that make up a version: a checkpoint and the commits after it.
type segment struct {
	checkpoint   []store.Object
	checkpointed int64 // its version, or -1
	version      int64
	commits      map[int64]bool
	v2           bool // a checkpoint in the second format was passed over
}

// Read returns the table at a version, or as it is now for Latest.
func (t Table) Read(ctx context.Context, version int64, detail Detail) (*Snapshot, error) {
	s, err := t.read(ctx, version, detail)
	// A clean-up may have deleted files since they were listed. A newer checkpoint then stands for them.
	for try := 0; try < 3 && errors.Is(err, fs.ErrNotExist); try++ {
		s, err = t.read(ctx, version, detail)
	}
	return s, t.wrap(err)
}

func (t Table) read(ctx context.Context, version int64, detail Detail) (*Snapshot, error) {
	seg, err := t.segment(ctx, version)
	if err != nil {
		return nil, err
	}
	s := t.empty(detail)
	if s.Version = seg.version; !s.Exists() {
		return s, nil
	}
	parts := make([][]action, int64(len(seg.checkpoint))+seg.version-seg.checkpointed)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i := range parts {
		group.Go(func() (err error) {
			key := t.logKey(seg.checkpointed+1+int64(i-len(seg.checkpoint)), ".json")
			if i < len(seg.checkpoint) {
				key = seg.checkpoint[i].Key
				parts[i], err = t.readCheckpoint(ctx, seg.checkpoint[i], detail)
			} else if text, readErr := store.Read(ctx, t.Store, key); readErr == nil {
				parts[i], err = decodeActions(text)
			} else {
				return readErr
			}
			if err != nil {
				return fmt.Errorf("%s%s: %w", logDir, path.Base(key), err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, part := range parts {
		for _, a := range part {
			s.apply(a)
		}
	}
	if s.Fields, err = decodeFields(s.Metadata.Schema); err != nil {
		return nil, err
	}
	return s, s.checkReadable()
}

// segment lists the log from the last checkpoint on, or all of it if that hint is of no use.
func (t Table) segment(ctx context.Context, version int64) (*segment, error) {
	var hint struct{ Version int64 }
	text, err := store.Read(ctx, t.Store, t.Dir+lastCheckpoint)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if json.Unmarshal(text, &hint) == nil && hint.Version <= version {
		if seg, err := t.countUp(ctx, hint.Version, version); seg != nil || err != nil {
			return seg, err
		}
		if seg, err := t.list(ctx, t.logKey(hint.Version, ""), version); err != nil || seg.checkpoint != nil {
			return seg, err
		}
	}
	return t.list(ctx, "", version)
}

// countUp finds the commits after a checkpoint one by one, since a local listing
// reads the whole folder. It returns nil where a listing is the better way.
func (t Table) countUp(ctx context.Context, checkpointed, until int64) (*segment, error) {
	if store.IsRemote(t.Store.URL("")) {
		return nil, nil
	}
	checkpoint, err := t.Store.Stat(ctx, t.logKey(checkpointed, ".checkpoint.parquet"))
	if err != nil {
		return nil, nil
	}
	seg := &segment{checkpoint: []store.Object{checkpoint}, checkpointed: checkpointed, version: checkpointed}
	// Far behind the newest version, the hint is stale and a later checkpoint may exist.
	const farBehind = 100
	for seg.version < until && seg.version < checkpointed+farBehind {
		if _, err := t.Store.Stat(ctx, t.logKey(seg.version+1, ".json")); errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return nil, err
		}
		seg.version++
	}
	// A clean-up of the log deletes a commit before those after it. So while this one is there, none is missing.
	_, err = t.Store.Stat(ctx, t.logKey(seg.version, ".json"))
	if err != nil || seg.version == checkpointed+farBehind || until != Latest && seg.version != until {
		return nil, nil
	}
	return seg, nil
}

func (t Table) list(ctx context.Context, after string, until int64) (*segment, error) {
	objects, err := t.Store.List(ctx, store.Query{Prefix: t.Dir + logDir + "0", After: after})
	if err != nil {
		return nil, err
	}
	seg := &segment{checkpointed: -1, version: -1, commits: map[int64]bool{}}
	parts := map[string][]store.Object{}
	for _, o := range objects {
		version, suffix, ok := logFile(o.Key)
		if !ok || version > until {
			continue
		}
		part, count := 1, 1
		switch _, err := fmt.Sscanf(suffix, ".checkpoint.%d.%d.parquet", &part, &count); {
		case suffix == ".json":
			seg.commits[version], seg.version = true, version
		case suffix == ".checkpoint.parquet" || err == nil && strings.HasSuffix(suffix, ".parquet"):
			id := fmt.Sprint(version, count)
			if parts[id] = append(parts[id], o); len(parts[id]) == count {
				seg.checkpoint, seg.checkpointed, seg.version = parts[id], version, version
			}
		case strings.HasPrefix(suffix, ".checkpoint.") && (strings.HasSuffix(suffix, ".json") || strings.HasSuffix(suffix, ".parquet")):
			seg.v2 = true
		}
	}
	if until != Latest && seg.version != until && after == "" {
		return nil, fmt.Errorf("version %d is not in its log", until)
	}
	// A listing that overlaps a writer may miss a commit, which the read then finds.
	if first := seg.checkpointed + 1; after == "" && first <= seg.version && !seg.commits[first] {
		if seg.v2 {
			return nil, unsupported("read", []string{"v2Checkpoint"})
		}
		if _, err := t.Store.Stat(ctx, t.logKey(first, ".json")); err != nil {
			return nil, fmt.Errorf("its log has a gap at version %d: %s", first, err.Error())
		}
	}
	return seg, nil
}

// Changes returns the files that brought rows into the table after one version
// and up to the snapshot's, in order, and whether any commit also took rows out.
func (s *Snapshot) Changes(ctx context.Context, after int64) (added []File, removed bool, err error) {
	for version := after + 1; version <= s.Version; version++ {
		text, err := store.Read(ctx, s.Store, s.logKey(version, ".json"))
		if err != nil {
			return nil, false, err
		}
		actions, err := decodeActions(text)
		if err != nil {
			return nil, false, s.wrap(fmt.Errorf("version %d: %w", version, err))
		}
		for _, a := range actions {
			if a.Add != nil && a.Add.DataChange {
				added = append(added, *a.Add)
			}
			removed = removed || a.Remove != nil && a.Remove.DataChange
		}
	}
	return added, removed, nil
}

// HasLog reports whether there is a table, and reads nothing of it.
func (t Table) HasLog(ctx context.Context) (bool, error) {
	found, err := t.Store.List(ctx, store.Query{Prefix: t.Dir + logDir + "0", Limit: 1})
	return len(found) > 0, err
}
