package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"silt/internal/load"
	"silt/internal/pool"
)

const (
	magic     = "PAR1"
	footerEnd = 4 + len(magic) // its length, and the magic
)

// openFile is a file that can take more row groups of the same columns.
type openFile struct {
	load.File
	os      *os.File
	out     *bufio.Writer
	sum     hash.Hash32
	footer  *metadata.FileMetaDataBuilder
	columns int
	groups  int16
}

func create(path string, columns []*Column, snappy bool) (*openFile, error) {
	stored, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	f, err := continueFile(stored, 0, columns, snappy)
	if err != nil {
		return nil, errors.Join(err, stored.Close())
	}
	f.write([]byte(magic))
	return f, nil
}

// continueFile writes on from an offset, where stored stands.
func continueFile(stored *os.File, offset int64, columns []*Column, snappy bool) (*openFile, error) {
	schema, err := fileSchema(columns)
	if err != nil {
		return nil, err
	}
	f := &openFile{Path: stored.Name(), Bytes: offset, os: stored, columns: len(columns), sum: newChecksum()}
	f.out = bufio.NewWriterSize(io.MultiWriter(f.os, f.sum), 64<<10)
	f.footer = metadata.NewFileMetadataBuilder(schema, parquet.NewWriterProperties(parquet.WithCompression(codec(snappy))), nil)
	return f, nil
}

// write leaves any error for the buffer's Flush to report.
func (f *openFile) write(data []byte) {
	_, _ = f.out.Write(data)
	f.Bytes += int64(len(data))
}

func (f *openFile) addGroup(rows int, chunks []chunk) error {
	group := f.footer.AppendRowGroup()
	group.SetNumRows(rows)
	for i := range chunks {
		k, described := &chunks[i], group.NextColumnChunk()
		info := metadata.ChunkMetaInfo{
			NumValues: int64(rows), IndexPageOffset: -1, DataPageOffset: f.Bytes + k.dataOffset,
			CompressedSize: k.Tell(), UncompressedSize: k.uncompressed,
		}
		if k.dataOffset > 0 {
			info.DictPageOffset = f.Bytes
		}
		described.SetStats(k.stats)
		if err := described.Finish(info, k.dataOffset > 0, false, k.encodings); err != nil {
			return err
		}
		f.write(k.data)
		pool.Put(k.data)
	}
	f.Rows, f.groups = f.Rows+int64(rows), f.groups+1
	return errors.Join(group.Finish(0, f.groups-1), f.out.Flush())
}

func (f *openFile) close() error {
	footer, err := f.footer.Finish()
	if err != nil {
		return errors.Join(err, f.os.Close())
	}
	return f.end(footer)
}

func (f *openFile) end(footer *metadata.FileMetaData) error {
	size, err := footer.WriteTo(f.out, nil)
	f.Bytes += size
	f.write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), magic...))
	err = errors.Join(err, f.out.Flush(), f.os.Close())
	f.Checksum = f.sum.Sum32()
	return err
}

func newChecksum() hash.Hash32 { return crc32.NewIEEE() }

// Intact reports whether a file is as it was written. Files are not synced, so
// one that has outlived its run may not be.
func Intact(f load.File) bool {
	stored, err := os.Open(f.Path)
	if err != nil {
		return false
	}
	defer func() { _ = stored.Close() }()
	sum := newChecksum()
	size, err := io.Copy(sum, stored)
	return err == nil && size == f.Bytes && sum.Sum32() == f.Checksum
}
