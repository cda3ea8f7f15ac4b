package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"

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

	providing singleflight.Group
	mu        sync.Mutex
	defined   map[lineage.Ref]string // TABLE or VIEW
}

// Open starts a session for a transformation, whose name may be empty. It reads no dataset yet.
func (c *Cache) Open(ctx context.Context, mode Mode, transformation string) (*Session, error) {
	s := &Session{Cache: c, mode: mode, transformation: transformation, defined: map[lineage.Ref]string{}}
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
func (s *Session) Has(ref lineage.Ref) bool { return s.kind(ref) != "" }

// Stores reports whether the session has a table, so that reading it computes nothing.
func (s *Session) Stores(ref lineage.Ref) bool { return s.kind(ref) == "TABLE" }

func (s *Session) kind(ref lineage.Ref) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.defined[ref]
}

// Define makes a query's result readable under a name. It is computed now if
// the session is Staged or if it is shared, and otherwise whenever it is read.
// In an error, the query starts on line 2.
func (s *Session) Define(ctx context.Context, ref lineage.Ref, query string, shared bool) error {
	kind, mark := "VIEW", passing
	if s.mode == Staged || shared && s.mode == InMemory {
		kind, mark = "TABLE", made
	}
	err := s.DB.Run(ctx, "CREATE "+kind+" "+ref.SQL()+" AS\n"+query)
	if err == nil && s.mode != InMemory {
		err = s.DB.Run(ctx, "COMMENT ON "+kind+" "+ref.SQL()+" IS "+duck.Literal(mark))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.defined[ref] = kind
	}
	return err
}

// Refresh notes the tables that a user's statement has made or dropped.
func (s *Session) Refresh(ctx context.Context) error {
	relations, err := s.relations(ctx)
	clear(s.defined)
	for _, r := range relations {
		s.defined[r.Ref] = r.kind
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

// Lend lets another program work on a DuckDB file that has the given inputs,
// and attaches the file afterwards. It returns the file's catalog.
func (s *Session) Lend(ctx context.Context, path string, refs []lineage.Ref, use func() error) (string, error) {
	catalog, detach, err := s.DB.Attach(ctx, path, duck.ReadWrite, 0)
	if err != nil {
		return "", err
	}
	err = s.DB.Run(ctx, "CREATE SCHEMA "+duck.Ident(catalog, lineage.New)+"; CREATE SCHEMA "+duck.Ident(catalog, lineage.Input))
	for _, ref := range refs {
		if err == nil {
			err = s.share(ctx, catalog, ref)
		}
	}
	if err := errors.Join(err, detach()); err != nil {
		return "", err
	}
	if err := use(); err != nil {
		return "", err
	}
	// Its views name the catalog as the other program saw it: after the file.
	catalog = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	return catalog, s.DB.Run(ctx, "ATTACH "+duck.Literal(path)+" AS "+duck.Ident(catalog)+" (READ_ONLY)")
}

// share gives another database an input: as a view if it lies in files, else as a copy.
func (s *Session) share(ctx context.Context, catalog string, ref lineage.Ref) error {
	name := duck.Ident(catalog) + "." + ref.SQL()
	if t, err := s.Table(ctx, ref); err == nil && !s.Has(ref) && t.InFiles() {
		query, err := t.query(ctx, s.LoadsOf(t, ref.Schema))
		if err != nil {
			return err
		}
		return s.DB.Run(ctx, "CREATE VIEW "+name+" AS "+query)
	}
	if err := s.Provide(ctx, ref); err != nil {
		return err
	}
	return s.DB.Run(ctx, "CREATE TABLE "+name+" AS FROM "+ref.SQL())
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
