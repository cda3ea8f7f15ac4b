package sqldb

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"silt/internal/pg"
	"silt/internal/record"
	"silt/internal/schema"
)

// postgresColumn maps a field; for a domain that has the base type. structured
// says that the type is an array or a composite.
func postgresColumn(f pgconn.FieldDescription, structured bool) column {
	modifier := max(int(f.TypeModifier)-4, 0)
	c := typed(schema.Text, decodeText)
	switch f.DataTypeOID {
	case pgtype.VarcharOID, pgtype.BPCharOID:
		return c.sized(modifier)
	case pgtype.NumericOID: // the scale is 11 bits with a sign
		return decimalColumn(modifier>>16, (modifier&0x7ff^0x400)-0x400)
	case moneyOID:
		c = decimalColumn(0, 0)
		c.expression, c.inexact = "%s::numeric", true
		return c
	case pgtype.Float4OID: // as text, so that 1.1 does not become 1.100000023
		c = typed(schema.Double, decodeFloat)
		c.inexact = true
		return c
	case pgtype.OIDOID:
		return typed(schema.Bigint, decodeNumber)
	case pgtype.TimeOID:
		return typed(schema.Time, decodeClock)
	case pgtype.JSONOID, pgtype.JSONBOID:
		return typed(schema.JSON, pgJSON)
	case pgtype.BoolOID:
		c = typed(schema.Bool, func(_ *record.Row, t *record.Token, raw []byte) { t.Kind, t.Int = record.Bool, pgInt(raw) })
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		c = typed(schema.Bigint, func(_ *record.Row, t *record.Token, raw []byte) { t.Kind, t.Int = record.Int, pgInt(raw) })
		c.Precision = int(f.DataTypeSize) * 8 % 64
	case pgtype.Float8OID:
		c = typed(schema.Double, func(_ *record.Row, t *record.Token, raw []byte) { t.Kind, t.Int = record.Float, pgInt(raw) })
	case pgtype.DateOID:
		c = typed(schema.Date, pgMoment(record.Date, pg.EpochDays, math.MaxInt32))
	case pgtype.TimestampOID:
		c = typed(schema.Timestamp, pgMoment(record.Naive, pg.EpochMicros, math.MaxInt64)).naive()
	case pgtype.TimestamptzOID:
		c = typed(schema.Timestamp, pgMoment(record.Timestamp, pg.EpochMicros, math.MaxInt64))
	case pgtype.UUIDOID:
		c.decode = pgUUID
	case pgtype.ByteaOID:
		c = typed(schema.Binary, decodeBytes)
	default:
		if structured {
			c = typed(schema.JSON, pgJSON)
			c.expression = "to_json(%s)"
		}
		return c
	}
	c.binary = true
	return c
}

const moneyOID = 790

func pgJSON(_ *record.Row, t *record.Token, raw []byte) {
	t.Kind, t.Text = record.JSON, record.Borrow(raw)
}

func pgInt(raw []byte) int64 {
	switch len(raw) {
	case 8:
		return int64(binary.BigEndian.Uint64(raw))
	case 4:
		return int64(int32(binary.BigEndian.Uint32(raw)))
	case 2:
		return int64(int16(binary.BigEndian.Uint16(raw)))
	case 1:
		return int64(raw[0])
	}
	return 0
}

func pgMoment(kind record.Kind, epoch, infinity int64) decoder {
	return func(_ *record.Row, t *record.Token, raw []byte) {
		switch n := pgInt(raw); {
		case n == infinity:
			t.Kind, t.Text = record.Text, "infinity"
		case n == -infinity-1:
			t.Kind, t.Text = record.Text, "-infinity"
		case n > math.MaxInt64-epoch:
			t.Kind, t.Text = record.Text, strconv.FormatInt(n, 10)+" microseconds after 2000"
		default:
			t.Kind, t.Int = kind, n+epoch
		}
	}
}

func pgUUID(row *record.Row, t *record.Token, raw []byte) {
	text := row.Scratch()
	for _, size := range [...]int{4, 2, 2, 2, 6} {
		size = min(size, len(raw))
		text, raw = append(hex.AppendEncode(text, raw[:size]), '-'), raw[size:]
	}
	t.Kind, t.Text = record.Text, row.Keep(text[:len(text)-1])
}
