package parquet

import (
	"io"
	"os"

	"github.com/apache/arrow-go/v18/parquet/file"

	"silt/internal/load"
	"silt/internal/schema"
)

// AddColumn gives a flat file of another writer one more column, without reading
// the others: its chunks take the place of the footer. fill gives each row group's values.
func AddColumn(to *load.File, def schema.Column, fill func(c *Column, rows int)) error {
	stored, err := os.OpenFile(to.Path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { _ = stored.Close() }()
	reader, err := file.NewParquetReader(stored)
	if err != nil {
		return err
	}
	whole, c := reader.MetaData(), new(Column)
	end, err := stored.Seek(-int64(whole.Size()+footerEnd), io.SeekEnd)
	if err != nil {
		return err
	}
	c.Reset(def)
	f, err := continueFile(stored, end, []*Column{c}, true)
	for i := 0; err == nil && i < len(whole.RowGroups); i++ {
		rows, chunks := int(whole.RowGroups[i].NumRows), make([]chunk, 1)
		c.Reset(def)
		fill(c, rows)
		if err = chunks[0].encode(c, rows, true); err == nil {
			err = f.addGroup(rows, chunks)
		}
	}
	if err != nil {
		return err
	}
	added, err := f.footer.Finish()
	if err != nil {
		return err
	}
	for i, group := range whole.RowGroups {
		group.Columns = append(group.Columns, added.RowGroups[i].Columns...)
		group.TotalByteSize += added.RowGroups[i].TotalByteSize
		group.TotalCompressedSize = nil // it is optional, and readers take it for one range of bytes
	}
	elements := &whole.FileMetaData.Schema
	*elements = append(*elements, added.FileMetaData.Schema[1])
	*(*elements)[0].NumChildren++
	if whole.ColumnOrders != nil {
		whole.ColumnOrders = append(whole.ColumnOrders, added.ColumnOrders...)
	}
	if err := f.end(whole); err != nil {
		return err
	}
	to.Bytes = f.Bytes
	return os.Truncate(to.Path, f.Bytes)
}
