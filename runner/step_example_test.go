package runner_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"silt/runner"
)

// lengths gives the length of each new word.
func lengths(_ context.Context, tables map[string]array.RecordReader, emit func(arrow.RecordBatch) error) error {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "length", Type: arrow.PrimitiveTypes.Int64}}, nil))
	defer builder.Release()
	words := tables["new.words"]
	for words.Next() {
		column := words.RecordBatch().Column(words.Schema().FieldIndices("word")[0]).(*array.String)
		for i := range column.Len() {
			builder.Field(0).(*array.Int64Builder).Append(int64(len(column.Value(i))))
		}
		batch := builder.NewRecordBatch()
		err := emit(batch)
		if batch.Release(); err != nil {
			return err
		}
	}
	return words.Err()
}

func ExampleWithStep() {
	must := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "silt")
	must(err)
	defer func() { _ = os.RemoveAll(dir) }()
	must(os.WriteFile(filepath.Join(dir, "words.jsonl"), []byte(`{"word": "river"}`+"\n"+`{"word": "mud"}`), 0o600))
	must(os.WriteFile(filepath.Join(dir, "dlt_project.yml"), []byte(`
sources: {files: {type: filesystem, bucket_url: ., resources: [{name: words, file_glob: words.jsonl}]}}
destinations: {lake: {type: delta, bucket_url: lake}}
datasets: {raw: {destination: lake}, results: {destination: lake}}
pipelines: {load: {source: files, dataset_name: raw}}
caches: {work: {inputs: [raw], outputs: [{dataset: results, tables: [lengths]}]}}
transformations: {measure: {cache: work}}
`), 0o600))

	step := runner.GoStep{Reads: []string{"new.words"}, Version: "1", Run: lengths}
	project, err := runner.Open(dir, runner.WithStep("measure", "lengths", step))
	must(err)
	ctx := context.Background()
	_, err = project.RunPipeline(ctx, "load", runner.PipelineOptions{})
	must(err)
	report, err := project.RunTransformation(ctx, "measure", runner.TransformOptions{})
	must(err)
	table := report.Flushes[0].Tables[0]
	fmt.Println(table.Name, table.Disposition, table.Rows)
	// Output: lengths append 2
}
