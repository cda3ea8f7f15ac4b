package runner

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"

	"github.com/apache/arrow-go/v18/arrow/array"

	"silt/datasets"
	"silt/internal/destination"
	"silt/internal/duck"
	"silt/manifest"
)

// What a Dataset tells about itself.
type (
	// DatasetInfo describes a dataset.
	DatasetInfo = datasets.Info
	// TableInfo is the size of a table.
	TableInfo = datasets.TableInfo
	// Table is the definition of a data table.
	Table = datasets.Table
	// Column is the definition of a column.
	Column = datasets.Column
	// Revision is what one version of a schema added.
	Revision = datasets.Revision
	// Load is a row of _dlt_loads.
	Load = destination.Load
	// LoadSize is a completed load and its rows.
	LoadSize = datasets.LoadSize
)

// ErrEmpty means that nothing has been loaded into a dataset.
var ErrEmpty = datasets.ErrEmpty

func (p *Project) openDataset(ctx context.Context, name, destination string) (*datasets.Dataset, error) {
	d, at, err := p.locate(name, destination)
	if err != nil {
		return nil, err
	}
	return p.openForWriting(ctx, at, d.Name)
}

// Dataset is a dataset's completed loads at the moment when it was opened. Its
// SQL is DuckDB's on every destination. While one in a DuckDB file is open, loads
// into that file wait.
type Dataset struct {
	project *Project
	at      *manifest.Destination
	stored  *datasets.Dataset
	reader  *datasets.Reader
	end     func() // gives back its share of the memory
}

// Dataset opens a dataset for reading, on its first destination.
func (p *Project) Dataset(ctx context.Context, name string) (*Dataset, error) {
	return p.DatasetOn(ctx, name, "")
}

// DatasetOn opens a dataset for reading, on one of its destinations.
func (p *Project) DatasetOn(ctx context.Context, name, destination string) (*Dataset, error) {
	d, at, err := p.locate(name, destination)
	if err != nil {
		return nil, err
	}
	stored, err := datasets.Open(ctx, p.env, at, d.Name)
	if err != nil {
		return nil, p.redact(err)
	}
	end := p.env.Begin()
	reader, err := stored.Read(ctx, p.env)
	if err != nil {
		end()
		return nil, p.redact(errors.Join(err, stored.Close()))
	}
	return &Dataset{p, at, stored, reader, end}, nil
}

// Close lets go of the dataset. Close its rows and release its readers first.
func (d *Dataset) Close() error {
	defer d.end()
	return d.project.redact(errors.Join(d.reader.Close(), d.stored.Close()))
}

// Info measures the dataset. One that does not exist yet has no tables and no loads.
func (d *Dataset) Info(ctx context.Context) (*DatasetInfo, error) {
	info, err := d.reader.Info(ctx)
	if err != nil {
		return nil, d.project.redact(err)
	}
	info.Destination, info.Type = d.at.Name, d.at.Type
	if file, err := os.Stat(d.at.Credentials.URL.Reveal()); err == nil && d.at.Type == "duckdb" && info.Bytes == 0 && info.Loads > 0 {
		info.Bytes = file.Size()
	}
	return info, nil
}

// RowCounts measures every data table.
func (d *Dataset) RowCounts(ctx context.Context) ([]TableInfo, error) {
	if err := d.reader.Exists(); err != nil {
		return nil, err
	}
	sizes, err := d.reader.Sizes(ctx)
	return sizes, d.project.redact(err)
}

// Tables describes the data tables.
func (d *Dataset) Tables() ([]Table, error) { return d.reader.Tables(), d.reader.Exists() }

// Revisions lists what each version of the dataset's schemas added, oldest first.
func (d *Dataset) Revisions(ctx context.Context) ([]Revision, error) {
	revisions, err := d.reader.Revisions(ctx)
	return revisions, d.project.redact(err)
}

// Loads measures the latest completed loads, oldest first.
func (d *Dataset) Loads(ctx context.Context, latest int) ([]LoadSize, error) {
	loads, err := d.reader.LoadSizes(ctx, latest)
	return loads, d.project.redact(err)
}

// DB returns a database in which every table is a view. A remote dataset is
// fetched whole for it; Query and Arrow fetch only the tables that they name.
func (d *Dataset) DB(ctx context.Context) (*sql.DB, error) {
	if err := d.reader.ExposeAll(ctx); err != nil {
		return nil, d.project.redact(err)
	}
	return d.reader.DB.DB, nil
}

// Query runs SQL over the dataset's tables. JSON, intervals, maps and unions come back as text.
func (d *Dataset) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := d.reader.Expose(ctx, query); err != nil {
		return nil, d.project.redact(err)
	}
	rows, err := d.reader.DB.QueryContext(ctx, d.reader.Exact(ctx, query), args...)
	return rows, d.project.redact(d.reader.Explain(ctx, err))
}

// QueryConfined is Query for SQL from someone else: one SELECT, which can reach
// no file or service but the dataset. After it, the Dataset is only good for Close.
func (d *Dataset) QueryConfined(ctx context.Context, query string, mostRows int) (*sql.Rows, error) {
	if err := d.reader.Confine(ctx, query); err != nil {
		return nil, d.project.redact(err)
	}
	// The driver holds a whole result in memory, so the limit goes into the query.
	return d.Query(ctx, fmt.Sprintf("FROM query(%s) LIMIT %d", duck.Literal(query), mostRows))
}

// Head returns the first rows of a table.
func (d *Dataset) Head(ctx context.Context, table string, rows int) (*sql.Rows, error) {
	if err := d.reader.Has(table); err != nil {
		return nil, err
	}
	query, err := d.reader.Sample(ctx, table, rows)
	if err != nil {
		return nil, d.project.redact(err)
	}
	found, err := d.reader.DB.QueryContext(ctx, d.reader.Exact(ctx, query))
	return found, d.project.redact(err)
}

// Arrow streams the result of a query as record batches.
func (d *Dataset) Arrow(ctx context.Context, query string) (array.RecordReader, error) {
	if err := d.reader.Expose(ctx, query); err != nil {
		return nil, d.project.redact(err)
	}
	reader, err := d.reader.DB.Arrow(ctx, query)
	return reader, d.project.redact(err)
}

// DropDataset deletes a dataset on one destination ("" is its first), with its
// schemas and cursors, and the unfinished packages of its pipelines.
func (p *Project) DropDataset(ctx context.Context, name, destination string) error {
	d, at, err := p.locate(name, destination)
	if err != nil {
		return err
	}
	stored, err := datasets.Open(ctx, p.env, at, d.Name)
	if err != nil {
		return p.redact(err)
	}
	err = errors.Join(stored.Drop(ctx), stored.Close())
	for _, pl := range p.manifest.Pipelines {
		if err == nil && pl.DatasetName == d.Name && pl.Destination == at.Name {
			err = p.DropPending(pl.Name)
		}
	}
	return p.redact(err)
}

// CheckDestination connects to a destination and reads from it. It leaves nothing behind.
func (p *Project) CheckDestination(ctx context.Context, name string) error {
	at, err := p.destination(name)
	if err != nil {
		return err
	}
	dataset := "silt_check"
	for _, d := range p.manifest.Datasets {
		if d.Destination[0] == at.Name {
			dataset = d.Name
		}
	}
	stored, err := datasets.Open(ctx, p.env, at, dataset)
	if err != nil {
		return p.redact(err)
	}
	_, err = stored.Destination.Head(ctx, "")
	if err = errors.Join(err, stored.Close(), writable(at)); err != nil {
		return p.redact(fmt.Errorf("destination %s: %w", at.Name, err))
	}
	return nil
}
