package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"silt/datasets"
	"silt/internal/duck"
	"silt/internal/lineage"
	"silt/internal/load"
)

// Mode says where a session keeps what it defines.
type Mode int

// The modes.
const (
	// InMemory defines views, so that rows go from the inputs straight to the outputs.
	InMemory Mode = iota
	// InFile works in the cache's file, and leaves no views there.
	InFile
	// Staged works in the cache's file and keeps inputs and steps there as tables.
	Staged
)

// passing marks the views that must not outlive their session.
const passing = "silt: valid for one session"

// Session is one look at a cache's datasets. Provide, Define and Has may be
// called concurrently; other methods may not.
type Session struct {
	*Cache
	DB *duck.DB
	// Count, if set, counts the rows of some loads (nil is all) in place of DuckDB.
	Count func(ctx context.Context, t *Table, loads []string) (int64, error)

	mode           Mode
	transformation string
	catalog        string // of the cache's file, once it is open
	work           string
	inputs         []*input
	outputs        []*output
	plan           *Plan
	checked        []Checked
	behind         bool // a Replay leaves out loads that the inputs have

	providing    singleflight.Group
	mu           sync.Mutex
	defined      map[lineage.Ref]bool // true if its rows are stored
	files        map[string]string    // the fingerprint of each path or glob
	variables    map[string]string    // and of each variable
	materialized atomic.Int64
}

// Open starts a session for a transformation, whose name may be empty. It reads no dataset yet.
func (c *Cache) Open(ctx context.Context, mode Mode, transformation string) (*Session, error) {
	s := &Session{Cache: c, mode: mode, transformation: transformation, defined: map[lineage.Ref]bool{}}
	s.files, s.variables = map[string]string{}, map[string]string{}
	s.work = filepath.Join(c.dir(), load.FileName("work", "tmp"))
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Session) connect(ctx context.Context) (err error) {
	if s.mode == InMemory {
		s.DB, err = duck.Open(s.Env)
	} else {
		s.DB, err = duck.OpenFile(ctx, s.Env, s.Path(), duck.ReadWrite, patience)
	}
	if err != nil {
		return fmt.Errorf("cache %s: %w", s.Config.Name, err)
	}
	err = s.DB.Run(ctx, `CREATE SCHEMA IF NOT EXISTS "new"; CREATE SCHEMA IF NOT EXISTS "input";
		SET GLOBAL file_search_path = `+duck.Literal(s.Env.Root))
	if err == nil && s.mode != InMemory {
		err = s.survey(ctx)
	}
	if err != nil {
		return errors.Join(err, s.DB.Close())
	}
	return nil
}

// survey removes what an interrupted session left in the file, and notes the rest.
func (s *Session) survey(ctx context.Context) error {
	if err := s.DB.QueryRowContext(ctx, "SELECT current_database()").Scan(&s.catalog); err != nil {
		return err
	}
	if err := s.drop(ctx, func(r relation) bool { return r.comment == passing }); err != nil {
		return err
	}
	return s.Refresh(ctx)
}

// Claim takes the cache's file for the rest of an InMemory session.
func (s *Session) Claim(ctx context.Context) (err error) {
	if s.catalog == "" {
		s.catalog, _, err = s.DB.Attach(ctx, s.Path(), duck.ReadWrite, patience)
	}
	if err != nil {
		return fmt.Errorf("cache %s: %w", s.Config.Name, err)
	}
	return nil
}

// Has reports whether the session has a table or view.
func (s *Session) Has(ref lineage.Ref) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.defined[ref]
	return ok
}

// Stores reports whether the session has a relation's rows, so that reading it computes nothing.
func (s *Session) Stores(ref lineage.Ref) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.defined[ref]
}

// Refresh notes the tables that a user's statement has made or dropped.
func (s *Session) Refresh(ctx context.Context) error {
	relations, err := s.relations(ctx)
	clear(s.defined)
	for _, r := range relations {
		s.defined[r.Ref] = r.comment != passing
	}
	return err
}

// Scratch returns a new folder that is deleted with the session.
func (s *Session) Scratch() (string, error) {
	if err := os.MkdirAll(s.work, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(s.work, "")
}

// Explain returns ErrConflict in place of an error that came from another command deleting files that the session read.
func (s *Session) Explain(ctx context.Context, err error) error {
	var views []*datasets.View
	for _, in := range s.inputs {
		views = append(views, in.view)
	}
	for _, out := range s.outputs {
		views = append(views, out.view)
	}
	for _, view := range views {
		if view != nil {
			err = view.Explain(ctx, err)
		}
	}
	return err
}

// closeViews lets go of the datasets' files, which a commit may need for itself.
func (s *Session) closeViews() (err error) {
	for _, in := range s.inputs {
		err = errors.Join(err, in.closeView())
	}
	for _, out := range s.outputs {
		err = errors.Join(err, out.closeView())
	}
	return err
}

// Close ends the session.
func (s *Session) Close() (err error) {
	if s.mode == InFile {
		err = s.drop(context.Background(), func(r relation) bool { return r.comment == passing })
	}
	err = errors.Join(err, s.closeViews())
	for _, in := range s.inputs {
		err = errors.Join(err, in.dataset.Close())
	}
	for _, out := range s.outputs {
		err = errors.Join(err, out.dataset.Close())
	}
	return errors.Join(err, s.DB.Close(), os.RemoveAll(s.work))
}
