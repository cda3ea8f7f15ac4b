package record

import (
	"github.com/apache/arrow-go/v18/arrow"

	"silt/internal/schema"
)

// ArrowColumn is the column that holds an Arrow type. Structs and lists have
// no Type, because they are unpacked.
func ArrowColumn(name string, dataType arrow.DataType) schema.Column {
	c := schema.Column{Name: name}
	switch t := dataType.(type) {
	case *arrow.DictionaryType:
		return ArrowColumn(name, t.ValueType)
	case *arrow.RunEndEncodedType:
		return ArrowColumn(name, t.Encoded())
	case arrow.ExtensionType:
		c = ArrowColumn(name, t.StorageType())
		if known, ok := map[string]schema.Type{"arrow.json": schema.JSON, "arrow.uuid": schema.Text}[t.ExtensionName()]; ok {
			c.Type = known
		}
	case *arrow.TimestampType:
		c.Type, c.Naive = schema.Timestamp, t.TimeZone == ""
	case arrow.DecimalType:
		scale := int(t.GetScale())
		c.Type, c.Precision, c.Scale = schema.Decimal, max(int(t.GetPrecision())-min(scale, 0), scale), max(scale, 0)
		if c.Precision > schema.MaxDigits {
			return schema.Column{Name: name, Type: schema.Text}
		}
	default:
		c.Type, c.Precision = plainArrowType(dataType.ID())
	}
	return c
}

func plainArrowType(id arrow.Type) (t schema.Type, precision int) {
	switch id {
	case arrow.INT8:
		return schema.Bigint, 8
	case arrow.INT16, arrow.UINT8:
		return schema.Bigint, 16
	case arrow.INT32, arrow.UINT16:
		return schema.Bigint, 32
	case arrow.INT64, arrow.UINT32:
		return schema.Bigint, 0
	case arrow.UINT64:
		return schema.Decimal, 20
	case arrow.FLOAT16, arrow.FLOAT32, arrow.FLOAT64:
		return schema.Double, 0
	case arrow.BOOL:
		return schema.Bool, 0
	case arrow.DATE32, arrow.DATE64:
		return schema.Date, 0
	case arrow.TIME32, arrow.TIME64:
		return schema.Time, 0
	case arrow.BINARY, arrow.LARGE_BINARY, arrow.BINARY_VIEW, arrow.FIXED_SIZE_BINARY:
		return schema.Binary, 0
	case arrow.MAP:
		return schema.JSON, 0
	case arrow.NULL, arrow.STRUCT, arrow.LIST, arrow.LARGE_LIST, arrow.FIXED_SIZE_LIST, arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		return "", 0
	}
	return schema.Text, 0
}
