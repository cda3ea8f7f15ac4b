package parquet

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/klauspost/compress/s2"

	"silt/internal/pool"
)

// pageBytes keeps most pages under 64 KB, for which snappy has a quicker encoder.
const pageBytes = 56 << 10

// chunk is one column of a row group, as it will lie in the file.
type chunk struct {
	data         []byte
	stats        metadata.EncodedStatistics
	encodings    metadata.EncodingStats
	dataOffset   int64 // of the first data page; not 0 if a dictionary comes before it
	uncompressed int64
}

// Tell and Write are for arrow-go's page writer.
func (k *chunk) Tell() int64 { return int64(len(k.data)) }

func (k *chunk) Write(p []byte) (int, error) {
	k.data = append(pool.Grow(k.data, len(p)), p...)
	return len(p), nil
}

// encoder holds the scratch memory for encoding one chunk at a time.
type encoder struct {
	dictionary
	page, packed []byte
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// encode uses only the plain and dictionary encodings. Some common readers, such as Spark 3.2, have no others.
func (k *chunk) encode(c *Column, rows int, snappy bool) error {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	k.encodings = metadata.EncodingStats{DataEncodingStats: map[parquet.Encoding]int32{}}
	pages, err := file.NewPageWriter(k, compress.Codecs.Uncompressed, 0, nil, -1, -1, memory.DefaultAllocator, false, nil, nil)
	if err != nil {
		return err
	}
	pack := func(page []byte) *memory.Buffer {
		if snappy {
			e.packed = slices.Grow(e.packed[:0], s2.MaxEncodedLen(len(page)))
			packed := s2.EncodeSnappy(e.packed[:cap(e.packed)], page)
			page, k.uncompressed = packed, k.uncompressed+int64(len(page)-len(packed))
		}
		return memory.NewBufferBytes(page)
	}

	encoding, distinct, size := parquet.Encodings.Plain, c.data, len(c.data)
	if e.build(c) {
		encoding, distinct, size = parquet.Encodings.RLEDict, e.data, c.count
		k.encodings.DictEncodingStats = map[parquet.Encoding]int32{parquet.Encodings.Plain: 1}
		if err := writeDictionary(k, e, snappy); err != nil {
			return err
		}
	}
	if encoding == parquet.Encodings.Plain && !snappy {
		k.data = pool.Get(size + size/64 + rows/8)
	}
	k.stats, k.dataOffset = c.bounds(distinct), k.Tell()
	k.stats.SetNullCount(int64(rows - c.count))

	step := (rows/(1+size/pageBytes) + 8) &^ 7 // whole bytes of the bitmap
	for from, offset := 0, 0; from < rows; from += step {
		to := min(from+step, rows)
		count := c.values(from, to)
		e.page = c.appendLevels(e.page[:0], from, to, count)
		end := offset + count
		switch {
		case encoding == parquet.Encodings.RLEDict:
			e.page = e.appendIndexes(e.page, e.indexes[offset:end])
		case c.width == 1:
			e.page = appendBits(e.page, c.data[offset:end])
		default:
			end = c.skip(offset, count)
			e.page = append(e.page, c.data[offset:end]...)
		}
		offset = end
		k.encodings.DataEncodingStats[encoding]++
		page := file.NewDataPageV1(pack(e.page), int32(to-from), encoding, parquet.Encodings.RLE, parquet.Encodings.RLE, int32(len(e.page)))
		if _, err := pages.WriteDataPage(page); err != nil {
			return err
		}
	}
	k.uncompressed += k.Tell()
	return nil
}

// writeDictionary lets the page writer compress, as it insists on for this kind of page.
func writeDictionary(k *chunk, e *encoder, snappy bool) error {
	pages, err := file.NewPageWriter(k, codec(snappy), compress.DefaultCompressionLevel, nil, -1, -1, memory.DefaultAllocator, false, nil, nil)
	if err != nil {
		return err
	}
	_, err = pages.WriteDictionaryPage(file.NewDictionaryPage(memory.NewBufferBytes(e.data), int32(e.entries()), parquet.Encodings.Plain))
	if sizes, ok := pages.(interface{ TotalUncompressedSize() int64 }); ok {
		k.uncompressed += sizes.TotalUncompressedSize() - k.Tell()
	}
	return err
}

func codec(snappy bool) compress.Compression {
	if snappy {
		return compress.Codecs.Snappy
	}
	return compress.Codecs.Uncompressed
}

// appendLevels encodes which rows have a value. With one level of nullability,
// the bitmap is already a run of packed levels.
func (c *Column) appendLevels(dst []byte, from, to, count int) []byte {
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	if count == 0 || count == to-from {
		dst = append(binary.AppendUvarint(dst, uint64(to-from)<<1), byte(min(count, 1)))
	} else {
		groups := (to - from + 7) / 8
		stored := c.valid[from/8 : min(from/8+groups, len(c.valid))]
		dst = append(binary.AppendUvarint(dst, uint64(groups)<<1|1), stored...)
		dst = append(dst, make([]byte, groups-len(stored))...)
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

func appendBits(dst, flags []byte) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, (len(flags)+7)/8)...)
	for i, flag := range flags {
		dst[start+i>>3] |= flag << (i & 7)
	}
	return dst
}
