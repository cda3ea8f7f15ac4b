package dashboard

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"silt/internal/duck"
	"silt/internal/result"
	"silt/internal/schema"
	"silt/manifest"
	"silt/runner"
)

// Limits on what the page may ask.
const (
	// queryTime is well within the time that a load waits for a DuckDB file.
	queryTime  = 10 * time.Second
	queryBytes = 64 << 10
	queryRows  = 1000
	pageRows   = 50
	cellBytes  = 2000
	chartLoads = 200
)

type endpoint func(*http.Request) (any, error)

func (s *Server) api(answer endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		value, err := answer(r)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			value = map[string]string{"error": s.project.Redact(err.Error()), "hint": s.project.Redact(runner.Hint(err))}
		}
		_ = json.NewEncoder(w).Encode(value)
	}
}

// reading opens a dataset for one request only, so that the page holds nothing between them.
func (s *Server) reading(answer func(*http.Request, *runner.Dataset) (any, error)) endpoint {
	return func(r *http.Request) (any, error) {
		select {
		case s.turn <- struct{}{}:
			defer func() { <-s.turn }()
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
		d, err := s.project.DatasetOn(r.Context(), r.URL.Query().Get("dataset"), r.URL.Query().Get("destination"))
		if err != nil {
			return nil, err
		}
		value, err := answer(r, d)
		return value, errors.Join(err, d.Close())
	}
}

func (s *Server) overview(*http.Request) (any, error) {
	traces := map[manifest.Entity]map[string]*runner.Trace{manifest.PipelineEntity: {}, manifest.TransformationEntity: {}}
	for kind, byName := range traces {
		for _, name := range s.project.Manifest().Names(kind) {
			if trace, err := s.project.Trace(kind, name); err == nil {
				byName[name] = trace
			}
		}
	}
	return map[string]any{"project": s.project.Info(), "traces": traces}, nil
}

func describeDataset(r *http.Request, d *runner.Dataset) (any, error) {
	info, err := d.Info(r.Context())
	if err != nil {
		return nil, err
	}
	tables, err := d.Tables()
	revisions := []runner.Revision{}
	if !errors.Is(err, runner.ErrEmpty) {
		if revisions, err = d.Revisions(r.Context()); err != nil {
			return nil, err
		}
	}
	return map[string]any{"info": info, "tables": tables, "revisions": revisions}, nil
}

func listLoads(r *http.Request, d *runner.Dataset) (any, error) {
	return d.Loads(r.Context(), chartLoads)
}

// browse returns a page of a table: of all its rows, of one row's children, or one row by its id.
func browse(r *http.Request, d *runner.Dataset) (any, error) {
	asked := r.URL.Query()
	offset, _ := strconv.ParseUint(asked.Get("offset"), 10, 31)
	table, end := asked.Get("table"), int(offset)+pageRows+1
	var rows *sql.Rows
	var err error
	switch from := "FROM " + duck.Ident(table) + " WHERE "; {
	case !asked.Has("parent") && !asked.Has("id"):
		rows, err = d.Head(r.Context(), table, end)
	case !hasTable(d, table):
		err = fmt.Errorf("there is no table %q", table)
	case asked.Has("id"):
		rows, err = d.Query(r.Context(), from+schema.ID+" = "+duck.Literal(asked.Get("id")))
	default:
		rows, err = d.Query(r.Context(), fmt.Sprintf("%s%s = %s ORDER BY %s LIMIT %d", from, schema.ParentID, duck.Literal(asked.Get("parent")), schema.ListIdx, end))
	}
	if err != nil {
		return nil, err
	}
	return readGrid(rows, int(offset), pageRows)
}

func hasTable(d *runner.Dataset, name string) bool {
	tables, _ := d.Tables()
	return slices.ContainsFunc(tables, func(t runner.Table) bool { return t.Name == name })
}

func query(r *http.Request, d *runner.Dataset) (any, error) {
	text, err := io.ReadAll(io.LimitReader(r.Body, queryBytes+1))
	if err != nil || len(text) > queryBytes {
		return nil, errors.Join(err, fmt.Errorf("a query may have %d KiB at most", queryBytes>>10))
	}
	ctx, cancel := context.WithTimeout(r.Context(), queryTime)
	defer cancel()
	rows, err := d.QueryConfined(ctx, string(text), queryRows+1)
	var found *grid
	if err == nil {
		found, err = readGrid(rows, 0, queryRows)
	}
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("the query ran for more than %s; use `silt dataset NAME query` for it", queryTime)
	}
	return found, err
}

// grid holds cells as text, since a browser would round large numbers.
type grid struct {
	Columns  []gridColumn `json:"columns"`
	Rows     [][]*string  `json:"rows"`
	More     bool         `json:"more"`
	PageRows int          `json:"page_rows"`
}

type gridColumn struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Numeric bool   `json:"numeric"`
}

func readGrid(rows *sql.Rows, skip, most int) (*grid, error) {
	defer func() { _ = rows.Close() }()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	g := &grid{Rows: [][]*string{}, PageRows: most}
	for _, t := range types {
		g.Columns = append(g.Columns, gridColumn{Name: t.Name(), Type: t.DatabaseTypeName()})
	}
	for row, err := range result.Rows(rows) {
		if g.More = len(g.Rows) == most; err != nil || g.More {
			return g, err
		}
		if skip--; skip >= 0 {
			continue
		}
		cells := make([]*string, len(row))
		for i, value := range row {
			if _, numeric := value.(json.Number); numeric {
				g.Columns[i].Numeric = true
			}
			if text := result.Text(value); len(text) > cellBytes {
				cells[i] = new(strings.ToValidUTF8(text[:cellBytes], "") + "…")
			} else if value != nil {
				cells[i] = &text
			}
		}
		g.Rows = append(g.Rows, cells)
	}
	return g, nil
}
