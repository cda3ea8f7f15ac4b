package files

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"silt/internal/csv"
	"silt/internal/env"
	"silt/internal/fault"
	"silt/internal/record"
	"silt/internal/schema"
	"silt/manifest"
)

type format struct{ name, compression string }

func (f format) seeks() bool { return f.name == "parquet" || f.name == "xlsx" }

var (
	compressions = map[string]string{".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd"}
	extensions   = map[string]string{
		".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".csv": "csv", ".tsv": "tsv", ".tab": "tsv",
		".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx",
	}
)

func formatOf(key, stated string) (format, error) {
	key = strings.ToLower(key)
	f := format{compression: compressions[path.Ext(key)]}
	if f.compression != "" {
		key = strings.TrimSuffix(key, path.Ext(key))
	}
	if f.name = cmp.Or(stated, extensions[path.Ext(key)]); f.name == "" {
		return f, fault.WithHint(errors.New("its format is not known from its name"),
			"Set `format` to jsonl, json, csv, tsv, parquet or xlsx, or leave the file out with file_glob.")
	}
	return f, nil
}

// input is a file that is being read.
type input struct {
	name     string
	resource *resource
	env      env.Env
	stream   *counter
	emit     func(record.Batch) error
}

// decompress also knows gzip by its first bytes, since dlt's own files may be named without .gz.
func (in *input) decompress(form format) (io.ReadCloser, error) {
	size := 256 << 10
	if form.compression == "" {
		size = 16 // larger reads go past the buffer
	}
	buffered := bufio.NewReaderSize(in.stream, size)
	start, _ := buffered.Peek(2)
	switch {
	case form.compression == "gzip" || bytes.Equal(start, []byte{0x1f, 0x8b}):
		r, err := gzip.NewReader(bufio.NewReaderSize(buffered, 64<<10))
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return cutOff{r}, in.wrap(explainEnd(err))
	case form.compression == "zstd":
		r, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, in.wrap(err)
		}
		return cutOff{r.IOReadCloser()}, nil
	}
	return io.NopCloser(buffered), nil
}

type cutOff struct{ io.ReadCloser }

func (c cutOff) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	return n, explainEnd(err)
}

func explainEnd(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.WithHint(fmt.Errorf("the compressed file is cut off: %w", err), "Copy or download it again.")
	}
	return err
}

func (in *input) readText(form format) error {
	stream, err := in.decompress(form)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	options := in.resource.options
	var decoder transform.Transformer = encoding.Nop.NewDecoder()
	if options.Encoding != "" {
		known, err := htmlindex.Get(cmp.Or(encodingAliases[strings.ToLower(options.Encoding)], options.Encoding))
		if err != nil {
			return fault.WithHint(fmt.Errorf("encoding %q is not known", options.Encoding), "Use a name such as windows-1252, iso-8859-2, shift_jis or utf-16le.")
		}
		if known != unicode.UTF8 { // its decoder would hide bad bytes
			decoder = known.NewDecoder()
		}
	}
	buffered := bufio.NewReaderSize(stream, 16)
	var text io.Reader = buffered
	if start, _ := buffered.Peek(3); bytes.Equal(start, []byte("\uFEFF")) {
		_, _ = buffered.Discard(3)
	} else if options.Encoding != "" || len(start) > 0 && start[0] >= 0xFE {
		text = transform.NewReader(buffered, unicode.BOMOverride(decoder))
	}
	switch form.name {
	case "jsonl":
		return record.ReadJSONLines(text, in.name, in.emit)
	case "json":
		return record.ReadJSON(text, in.name, in.emit)
	}
	o := in.csvOptions()
	if form.name == "tsv" {
		o.Usual = '\t'
	}
	return csv.Read(text, in.name, o, in.emit)
}

// encodingAliases are Python's names for encodings that the web spells otherwise.
var encodingAliases = map[string]string{"latin-1": "latin1", "utf-8-sig": "utf-8", "utf_8": "utf-8", "cp932": "shift_jis", "utf-16-le": "utf-16le", "utf-16-be": "utf-16be"}

func (in *input) csvOptions() csv.Options {
	o := in.resource.options
	first := func(text string) byte { return (strings.ReplaceAll(text, `\t`, "\t") + "\x00")[0] }
	return csv.Options{
		Delimiter: first(o.Delimiter), Decimal: first(o.Decimal), DateOrder: o.DateOrder, HeaderRow: o.HeaderRow,
		PadShortRows: o.PadShortRows != nil && *o.PadShortRows, IsText: in.resource.isText, Log: in.env.Log,
	}
}

// textColumns tells which headers name a column whose hint wants the cell as it was written.
func textColumns(hints manifest.Hints) func(header string) bool {
	return func(header string) bool {
		return slices.ContainsFunc(hints.Columns, func(c *manifest.Column) bool {
			asWritten := c.DataType == "text" || c.DataType == "json" || c.DataType == "binary"
			return asWritten && schema.Naming{}.Name(c.Name) == schema.Naming{}.Name(header)
		})
	}
}
