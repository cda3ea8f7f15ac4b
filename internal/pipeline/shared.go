package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"silt/internal/cursor"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/normalize"
	"silt/internal/schema"
	"silt/internal/source"
	"silt/internal/store"
)

const (
	// maxTasks bounds what a scheduler has to keep track of, however many splits there are.
	maxTasks = 256
	// taskBytes of input are worth a task's own files and requests.
	taskBytes = 64 << 20
)

// Shared is a run whose splits are read by several processes, which meet in a
// store. Plan is called once, Extract for each task, then Finish; any of them
// may be repeated. Whoever schedules them needs to pass on only names and counts.
type Shared struct {
	Job     Job
	Staging store.Store
	Prefix  string // of this run's keys
	Parts   int
	// InPlace says that the destination takes files from Staging by itself.
	InPlace bool
}

// plan is what every task starts from.
type plan struct {
	LoadID string
	Start  load.Start
	Head   storedHead
	Done   load.Receipt
	Inputs load.Receipt
	Tasks  int
}

type storedHead struct {
	Schemas   map[string]json.RawMessage
	Tables    schema.Tables
	State     *load.State
	Recovered []string
}

// seed is the schema that the tasks before Exact have come to.
type seed struct {
	Exact   int
	Learned []normalize.Guess
}

// taskResult is what one task adds to the load.
type taskResult struct {
	Exact  bool // nothing before it was unknown to it
	Epoch  int64
	Failed bool // on a row, which may come from a wrong guess

	Declared  []source.Resource
	Learned   []normalize.Guess
	Files     map[string][]load.File
	Rows      map[string]int64
	Reached   map[string]map[string]cursor.Reach // by resource and scope
	Patches   []Patch
	Marked    map[string]bool
	Discarded []discarded
}

type discarded struct {
	normalize.Cause
	normalize.Tally
}

func (s Shared) put(ctx context.Context, key string, doc any) error {
	encoded, err := json.Marshal(doc)
	if err != nil {
		return err
	}
	return s.Staging.Put(ctx, s.Prefix+key, bytes.NewReader(encoded))
}

func (s Shared) get(ctx context.Context, key string, doc any) error {
	encoded, err := store.Read(ctx, s.Staging, s.Prefix+key)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.WithHint(fmt.Errorf("%s is missing", s.Staging.URL(s.Prefix+key)), "Every worker must see the same storage: use S3 or a shared disk.")
	}
	if err != nil {
		return err
	}
	return schema.Unmarshal(encoded, doc)
}

// Plan divides the source into tasks, and returns the bytes of input of each.
// The caller closes the source, which may hold a snapshot that the tasks read.
func (s Shared) Plan(ctx context.Context) (sizes []int64, held source.Source, err error) {
	head, err := s.Job.Dataset.Head(ctx, s.Job.Pipeline.Name)
	if err == nil {
		err = restoreLists(ctx, &s.Job, head.State)
	}
	if err != nil {
		return nil, nil, err
	}
	p := plan{
		LoadID: load.NewID(head.LastLoad), Start: head.Start(), Done: load.Receipt{},
		Head: storedHead{Schemas: map[string]json.RawMessage{}, Tables: head.Tables, State: head.State},
	}
	for name, stored := range head.Schemas {
		p.Head.Schemas[name], _ = stored.MarshalJSON()
	}
	for _, recovered := range head.Recovered {
		p.Head.Recovered = append(p.Head.Recovered, recovered.LoadID)
		s.Job.addDone(p.Done, recovered.Receipt)
	}
	x, err := begin(ctx, &s.Job, head, p.LoadID, p.Done)
	if err != nil {
		return nil, nil, err
	}
	x.parts = s.Parts
	splits, err := x.divide(ctx)
	p.Inputs, p.Tasks = x.inputs, min(len(splits), maxTasks)
	if size := totalBytes(splits); size > 0 {
		p.Tasks = min(p.Tasks, max(s.Parts, int(size/taskBytes)))
	}
	if err == nil {
		sizes = make([]int64, p.Tasks)
		err = inParallel(ctx, p.Tasks, func(ctx context.Context, task int) error {
			own := splits[task*len(splits)/p.Tasks : (task+1)*len(splits)/p.Tasks]
			sizes[task] = totalBytes(own)
			return s.put(ctx, fmt.Sprint("splits/", task), own)
		})
	}
	if err == nil {
		err = errors.Join(s.put(ctx, "plan", p), s.put(ctx, "seed/0", seed{}))
	}
	if err != nil {
		return nil, nil, errors.Join(err, x.end())
	}
	return sizes, x.source, nil
}

// Active reports whether the run has been planned and not yet cleaned up.
func (s Shared) Active(ctx context.Context) bool {
	_, err := s.Staging.Stat(ctx, s.Prefix+"plan")
	return !errors.Is(err, fs.ErrNotExist)
}

// Clean deletes all that the run staged.
func (s Shared) Clean(ctx context.Context) error {
	objects, err := s.Staging.List(ctx, store.Query{Prefix: s.Prefix})
	if err != nil {
		return err
	}
	keys := make([]string, len(objects))
	for i, o := range objects {
		keys[i] = o.Key
	}
	return s.Staging.Delete(ctx, keys...)
}

// inParallel makes many small requests to a store at once.
func inParallel(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}
