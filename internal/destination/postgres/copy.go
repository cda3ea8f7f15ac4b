package postgres

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/jackc/pgx/v5"

	"silt/internal/duck"
	"silt/internal/load"
	"silt/internal/merge"
	"silt/internal/parquet"
	"silt/internal/pg"
	"silt/internal/record"
	"silt/internal/schema"
)

type copyOptions struct {
	freeze  bool // the table is this transaction's own, so its rows need no later vacuum
	ordered bool // the table has the column merge.Order
}

// copyIn sends a table's files to the server in COPY's binary format.
func (d *dialect) copyIn(ctx context.Context, into string, t *load.Table, how copyOptions) error {
	options := "FORMAT binary"
	if how.freeze {
		options += ", FREEZE"
	}
	e := &encoder{def: t.Def, ordered: how.ordered}
	columns := t.Def.Names()
	if how.ordered {
		columns = append(columns, merge.Order)
	}
	reader, writer := io.Pipe()
	encoded := make(chan error, 1)
	go func() {
		err := e.writeAll(ctx, writer, t.Files)
		_ = writer.CloseWithError(err)
		encoded <- err
	}()
	err := raw(d.conn, func(conn *pgx.Conn) error {
		_, err := conn.PgConn().CopyFrom(ctx, reader, fmt.Sprintf("COPY %s (%s) FROM STDIN (%s)", into, duck.Idents(columns), options))
		return err
	})
	_ = reader.Close()
	if encodeErr := <-encoded; encodeErr != nil && !errors.Is(encodeErr, io.ErrClosedPipe) {
		return encodeErr
	}
	return err
}

// encoder writes rows as COPY reads them.
type encoder struct {
	def     *schema.Table
	ordered bool
	order   int64
	out     *bufio.Writer
	fields  []int // for each column, its token in a row of the file, or 0
	scratch []byte
}

func (e *encoder) writeAll(ctx context.Context, out io.Writer, files []load.File) error {
	e.out = bufio.NewWriterSize(out, 1<<20)
	_, _ = e.out.WriteString("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00")
	var row record.Row
	for _, f := range files {
		stored, err := os.Open(f.Path)
		if err != nil {
			return err
		}
		err = parquet.Read(ctx, stored, f.Path, func(batch record.Batch, _ float64) error {
			defer batch.Release()
			e.fields = e.fields[:0]
			places := map[string]int{}
			for i, field := range batch.Fields() {
				places[field.Name] = i + 1
			}
			for _, c := range e.def.Columns {
				e.fields = append(e.fields, places[c.Name])
			}
			return batch.Decode(&row, record.VisitFunc(e.writeRow))
		})
		if err := errors.Join(err, stored.Close()); err != nil {
			return err
		}
	}
	_, _ = e.out.Write([]byte{0xff, 0xff})
	return e.out.Flush()
}

func (e *encoder) writeRow(row *record.Row) error {
	be, count := binary.BigEndian, len(e.fields)
	if e.ordered {
		count++
	}
	out := be.AppendUint16(e.out.AvailableBuffer(), uint16(count))
	for i, at := range e.fields {
		t, c := &row.Tokens[at], &e.def.Columns[i]
		switch {
		case at == 0 || t.Kind == record.Null:
			out = be.AppendUint32(out, 0xffffffff)
		case c.Type == schema.Text || c.Type == schema.Binary:
			out = append(be.AppendUint32(out, uint32(len(t.Text))), t.Text...)
		case c.Type == schema.JSON:
			out = append(append(be.AppendUint32(out, uint32(len(t.Text)+1)), 1), t.Text...)
		case c.Type == schema.Bool:
			out = append(out, 0, 0, 0, 1, byte(t.Int))
		case c.Type == schema.Timestamp:
			out = be.AppendUint64(be.AppendUint32(out, 8), uint64(t.Int-pg.EpochMicros))
		case c.Type == schema.Date:
			out = be.AppendUint32(be.AppendUint32(out, 4), uint32(t.Int-pg.EpochDays))
		case c.Type == schema.Decimal:
			e.scratch = t.AppendValue(e.scratch[:0])
			out = appendNumeric(out, e.scratch)
		case c.Precision == 0 || c.Type != schema.Bigint || c.Bits() == 64: // doubles and times too
			out = be.AppendUint64(be.AppendUint32(out, 8), uint64(t.Int))
		case c.Bits() == 32:
			out = be.AppendUint32(be.AppendUint32(out, 4), uint32(t.Int))
		default:
			out = be.AppendUint16(be.AppendUint32(out, 2), uint16(t.Int))
		}
	}
	if e.order++; e.ordered {
		out = be.AppendUint64(be.AppendUint32(out, 8), uint64(e.order))
	}
	_, err := e.out.Write(out)
	return err
}

// appendNumeric turns a plain decimal into digits of base 10,000, aligned at its point.
func appendNumeric(out, text []byte) []byte {
	be, sign := binary.BigEndian, uint16(0)
	if text[0] == '-' {
		text, sign = text[1:], 0x4000
	}
	whole, scale := len(text), 0
	if point := slices.Index(text, '.'); point >= 0 {
		whole, scale = point, len(text)-point-1
		text = slices.Delete(text, point, point+1)
	}
	before, groups := (whole+3)/4, (whole+3)/4+(scale+3)/4
	out = be.AppendUint32(out, uint32(8+2*groups))
	out = be.AppendUint16(be.AppendUint16(be.AppendUint16(be.AppendUint16(out, uint16(groups)), uint16(before-1)), sign), uint16(scale))
	for i := whole - 4*before; groups > 0; groups-- {
		var digit uint16
		for end := i + 4; i < end; i++ {
			if digit *= 10; i >= 0 && i < len(text) {
				digit += uint16(text[i] - '0')
			}
		}
		out = be.AppendUint16(out, digit)
	}
	return out
}
