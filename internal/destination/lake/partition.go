package lake

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"silt/internal/delta"
	"silt/internal/duck"
	"silt/internal/fault"
)

const (
	// Rows are split by a hash of their partition values, since DuckDB's own folder names do not tell NULL from the text "NULL".
	partKey   = "_silt_part"
	bucketKey = "_silt_bucket" // the end of a range of those hashes

	// Each of DuckDB's threads holds this much for a partition that it writes, and more for each column.
	partitionMemory       = 1 << 20
	partitionColumnMemory = 64 << 10
	openFiles             = 100 // past these, DuckDB would write a partition to several files
)

// partitioning writes the rows of a query to a folder for each partition.
type partitioning struct {
	*staging
	table     *table
	values    map[string]map[string]*string // by hash
	rowMemory int64                         // the mean in the partition whose rows are longest
}

func (s *staging) writePartitions(ctx context.Context, t *table, query, dir string) ([]output, error) {
	spelled := "CAST(to_json([" + duck.List(t.partition, func(name string) string {
		f, _ := t.field(name)
		return delta.PartitionText(f)
	}) + "]) AS VARCHAR)"
	p := &partitioning{staging: s, table: t, values: map[string]map[string]*string{}}
	if err := p.survey(ctx, query, spelled); err != nil {
		return nil, err
	}
	keyed := fmt.Sprintf("SELECT * EXCLUDE (%s), md5(%s) AS %s FROM (%s)", duck.Idents(t.partition), spelled, partKey, query)
	return p.split(ctx, keyed, dir, slices.Sorted(maps.Keys(p.values)))
}

// survey finds the partitions, and how long their rows are.
func (p *partitioning) survey(ctx context.Context, query, spelled string) error {
	lengths := []string{"0"}
	for _, f := range p.table.fields {
		if length, ok := map[string]string{"string": "strlen", "binary": "octet_length"}[f.TypeName()]; ok {
			lengths = append(lengths, length+"("+duck.Ident(f.Name)+")")
		}
	}
	var hash, text string
	var length int64
	texts := map[string]string{}
	statement := fmt.Sprintf("SELECT md5(v), v, avg(length)::BIGINT FROM (SELECT %s AS v, list_sum([%s]) AS length FROM (%s)) GROUP BY v",
		spelled, strings.Join(lengths, ", "), query)
	note := func() { texts[hash], p.rowMemory = text, max(p.rowMemory, length+16*int64(len(p.table.fields))) }
	if err := p.query(ctx, statement, note, &hash, &text, &length); err != nil {
		return err
	}
	for hash, text := range texts {
		var list []*string
		if err := json.Unmarshal([]byte(text), &list); err != nil {
			return err
		}
		p.values[hash] = map[string]*string{}
		for i, name := range p.table.partition {
			if list[i] != nil && *list[i] == "" {
				return fault.WithHint(fmt.Errorf("partition column %s holds empty text, which Delta would read back as NULL", name),
					"Map it to NULL or to a placeholder in processing_steps, or partition by another column.")
			}
			p.values[hash][name] = list[i]
		}
	}
	return nil
}

// split writes rows with the given hashes, which are sorted. If those are more than
// DuckDB has memory for, it first deals the rows into buckets on disk, and splits each of them.
func (p *partitioning) split(ctx context.Context, rows, dir string, hashes []string) ([]output, error) {
	if len(hashes) <= p.atOnce() {
		outputs, err := p.deal(ctx, rows, dir, partKey)
		for i, o := range outputs {
			outputs[i].partition = p.values[folderValue(o, partKey)]
		}
		return outputs, err
	}
	size := max(p.atOnce(), (len(hashes)-1)/p.atOnce()+1)
	buckets, bucket := slices.Collect(slices.Chunk(hashes, size)), "CASE"
	for _, inside := range buckets {
		bucket += fmt.Sprintf(" WHEN %s <= %s THEN %[2]s", partKey, duck.Literal(inside[len(inside)-1]))
	}
	dealt, err := p.deal(ctx, fmt.Sprintf("SELECT *, %s END AS %s FROM (%s)", bucket, bucketKey, rows), dir, bucketKey)
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	var outputs []output
	for i, inside := range buckets {
		files := slices.DeleteFunc(slices.Clone(dealt), func(o output) bool { return folderValue(o, bucketKey) != inside[len(inside)-1] })
		written, err := p.split(ctx, "FROM "+duck.Parquet(pathsOf(files)), fmt.Sprint(dir, "-", i), inside)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, written...)
	}
	return outputs, nil
}

// atOnce is how many folders DuckDB can write with a quarter of its memory.
func (p *partitioning) atOnce() int {
	each := p.writers(p.table) * (partitionMemory + int64(len(p.table.fields))*partitionColumnMemory)
	return int(min(max(p.env.EngineMemory()/4/each, 2), openFiles))
}

// deal writes a folder for each value of a column.
func (p *partitioning) deal(ctx context.Context, rows, dir, column string) ([]output, error) {
	setting := fmt.Sprintf("SET partitioned_write_flush_threshold = %d; ", p.groupBytes(p.table)/max(p.rowMemory, 1)+1)
	return p.writeParquet(ctx, p.table, setting+p.parquetCopy(p.table, rows, dir, "PARTITION_BY "+column), dir)
}

func folderValue(o output, column string) string {
	return strings.TrimPrefix(filepath.Base(filepath.Dir(o.path)), column+"=")
}
