package parquet

import "github.com/apache/arrow-go/v18/parquet/file"

// FilledColumns lists the columns of a local file, but for those whose statistics show only NULLs.
func FilledColumns(path string) (names []string, err error) {
	reader, err := file.OpenParquetFile(path, false)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	for column := range reader.MetaData().NumColumns() {
		for group := range reader.NumRowGroups() {
			chunk, err := reader.MetaData().RowGroup(group).ColumnChunk(column)
			if err != nil {
				return nil, err
			}
			stats, _ := chunk.Statistics()
			if stats == nil || !stats.HasNullCount() || stats.NullCount() < chunk.NumValues() {
				names = append(names, chunk.PathInSchema().String())
				break
			}
		}
	}
	return names, nil
}
