package transformations

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/parquet/file"

	"silt/cache"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/load"
	"silt/internal/schema"
	"silt/internal/spark"
	"silt/internal/store"
	"silt/manifest"
)

const (
	stagingFolder  = "_silt_staging"
	cleanupTimeout = 30 * time.Second
	// sparkID is a random _dlt_id: 14 characters, as dlt's are.
	sparkID = "substr(base64(unhex(replace(uuid(), '-', ''))), 1, 14)"
)

// sparkResult is a step as a view on Spark.
type sparkResult struct {
	*cluster
	step    *step
	result  *cache.Result
	columns []duck.Described
	fetch   sync.Mutex
}

// describe learns the step's columns, and refuses a type that silt cannot store.
func (r *sparkResult) describe(ctx context.Context) error {
	if r.columns != nil {
		return nil
	}
	rows, err := r.server.Query(ctx, "DESCRIBE QUERY SELECT * FROM "+spark.Ident(r.step.name))
	if err != nil {
		return r.step.errorAt(-1, err)
	}
	for _, row := range rows {
		name, described := fmt.Sprint(row[0]), fmt.Sprint(row[1])
		if spark.DuckType(described) == "" {
			return fault.WithHint(r.step.errorAt(-1, fmt.Errorf("column %s is of type %s, which no dataset holds", name, described)), "Cast it in the step.")
		}
		if r.columns = append(r.columns, duck.Described{Name: name, Type: spark.DuckType(described)}); described == "void" {
			r.result.Untyped = append(r.result.Untyped, name)
		}
	}
	return nil
}

// Columns implements cache.Remote.
func (r *sparkResult) Columns() []duck.Described { return r.columns }

// value spells a column of the step as it is stored.
func (r *sparkResult) value(name string) string {
	c := r.columns[slices.IndexFunc(r.columns, func(c duck.Described) bool { return c.Name == name })]
	if c.Type == "JSON" {
		return "to_json(" + spark.Ident(name) + ", map('ignoreNullFields', 'false'))"
	}
	return "CAST(" + spark.Ident(name) + " AS " + spark.Type(duck.Column(name, c.Type)) + ")"
}

// Stage implements cache.Remote.
func (r *sparkResult) Stage(ctx context.Context, out *manifest.CacheOutput, def *schema.Table, from map[string]string, loadID string) ([]load.File, error) {
	columns := duck.List(def.Columns, func(c schema.Column) string {
		value := sparkID
		switch source, passed := from[c.Name]; {
		case c.Name == schema.LoadID:
			value = spark.Literal(loadID)
		case c.Name == schema.ID && passed:
			value = "coalesce(CAST(" + spark.Ident(source) + " AS STRING), " + sparkID + ")"
		case passed:
			value = r.value(source)
		}
		return value + " AS " + spark.Ident(c.Name)
	})
	return r.write(ctx, out, columns, loadID, false)
}

// Fetch implements cache.Remote.
func (r *sparkResult) Fetch(ctx context.Context, out *manifest.CacheOutput) error {
	r.fetch.Lock()
	defer r.fetch.Unlock()
	if r.session.Has(r.step.ref()) {
		return nil
	}
	var written, read []string
	for i, c := range r.columns {
		written = append(written, fmt.Sprintf("%s AS c%d", r.value(c.Name), i))
		read = append(read, fmt.Sprintf("CAST(c%d AS %s) AS %s", i, c.Type, duck.Ident(c.Name)))
	}
	files, err := r.write(ctx, out, strings.Join(written, ", "), "fetched", true)
	if err != nil {
		return err
	}
	query := duck.NoRows(r.columns)
	if len(files) > 0 {
		query = "SELECT " + strings.Join(read, ", ") + " FROM " + duck.Parquet(load.Paths(files))
	}
	return r.session.Define(ctx, r.step.ref(), query, false)
}

// write has Spark write columns of the step to staging. The files stay there
// unless they are wanted here, or the destination cannot take them from there.
func (r *sparkResult) write(ctx context.Context, out *manifest.CacheOutput, columns, loadID string, here bool) ([]load.File, error) {
	staging, direct, err := r.staging(ctx, out)
	if err != nil {
		return nil, err
	}
	if err := r.server.Run(ctx, "INSERT OVERWRITE DIRECTORY "+spark.Literal(spark.Location(staging.URL("parts")))+" USING parquet SELECT "+columns+" FROM "+spark.Ident(r.step.name)); err != nil {
		return nil, r.step.errorAt(-1, err)
	}
	objects, err := staging.List(ctx, store.Query{Prefix: "parts/"})
	if err != nil {
		return nil, err
	}
	// Spark leaves a file even for no rows.
	if objects = slices.DeleteFunc(objects, func(o store.Object) bool { return !strings.HasSuffix(o.Key, ".parquet") }); len(objects) == 0 {
		return nil, fault.WithHint(fmt.Errorf("what Spark wrote is not in %s", staging.URL("")), "Set `staging` to storage that Spark and silt both reach.")
	}
	scratch, err := r.session.Scratch()
	if err != nil {
		return nil, err
	}
	var files []load.File
	for _, o := range objects {
		footer, err := file.NewParquetReader(store.Reader(ctx, staging, o))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", staging.URL(o.Key), err)
		}
		name := load.FileName(loadID, "parquet")
		f := load.File{Path: staging.URL(name), Rows: footer.NumRows(), Bytes: o.Size}
		switch {
		case f.Rows == 0:
			continue
		case store.IsRemote(f.Path) && (here || !direct):
			f.Path = filepath.Join(scratch, name)
			err = staging.Download(ctx, o.Key, f.Path)
		default:
			err = staging.Copy(ctx, name, staging.URL(o.Key))
		}
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return files, nil
}

// staging opens a new folder for Spark to write to, which is deleted with the
// session. direct says that the output's destination can copy from it by itself.
func (c *cluster) staging(ctx context.Context, out *manifest.CacheOutput) (staging store.Store, direct bool, err error) {
	at, err := c.t.Locate(out.Dataset, out.Destination)
	if err != nil {
		return nil, false, err
	}
	direct = store.IsRemote(at.BucketURL)
	if in := c.session.Config.Inputs; at.BucketURL == "" || store.IsRemote(c.t.Config.Staging) && !direct {
		if at, err = c.t.Locate(in[0].Dataset, in[0].Destination); err != nil { // storage that Spark reaches
			return nil, false, err
		}
	}
	url := strings.TrimSuffix(cmp.Or(c.t.Config.Staging, at.BucketURL), "/") + "/" + stagingFolder
	if store.IsRemote(url) && at.Credentials.Encryption.Algorithm != "" {
		err := fmt.Errorf("destination %s asks for server-side encryption, which silt cannot apply to the files that Spark stages", at.Name)
		return nil, false, fault.WithHint(err, "Make it the bucket's default encryption, and remove it from the destination's options.")
	}
	if staging, err = store.Open(ctx, url+"/"+load.FileName(load.NewID(""), "tmp"), at.Credentials); err != nil {
		return nil, false, err
	}
	c.later(func(ctx context.Context) error {
		if local := staging.URL(""); !store.IsRemote(local) {
			defer func() { _ = os.Remove(filepath.Dir(local)) }() // if no other run uses it
			return os.RemoveAll(local)
		}
		objects, err := staging.List(ctx, store.Query{})
		if err != nil {
			return err
		}
		keys := make([]string, len(objects))
		for i, o := range objects {
			keys[i] = o.Key
		}
		return staging.Delete(ctx, keys...)
	})
	return staging, direct, nil
}
