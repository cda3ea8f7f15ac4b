package parquet

import (
	"github.com/apache/arrow-go/v18/parquet"
	pq "github.com/apache/arrow-go/v18/parquet/schema"

	"silt/internal/schema"
)

func widthOf(c schema.Column) int {
	switch {
	case c.Type == schema.Text || c.Type == schema.JSON || c.Type == schema.Binary:
		return 0
	case c.Type == schema.Bool:
		return 1
	case c.Type == schema.Date || c.Type == schema.Bigint && c.Bits() <= 32 || c.Type == schema.Decimal && c.Precision <= 9:
		return 4
	case c.Type == schema.Decimal && c.Precision > 18:
		return 16
	}
	return 8
}

func node(c schema.Column) (pq.Node, error) {
	var physical parquet.Type
	length := -1
	switch widthOf(c) {
	case 0:
		physical = parquet.Types.ByteArray
	case 1:
		physical = parquet.Types.Boolean
	case 4:
		physical = parquet.Types.Int32
	case 8:
		physical = parquet.Types.Int64
	default:
		physical, length = parquet.Types.FixedLenByteArray, 16
	}
	var logical pq.LogicalType = pq.NoLogicalType{}
	switch c.Type {
	case schema.Text, schema.JSON:
		logical = pq.StringLogicalType{}
	case schema.Double:
		physical = parquet.Types.Double
	case schema.Bigint:
		if c.Bits() < 32 {
			logical = pq.NewIntLogicalType(int8(c.Bits()), true)
		}
	case schema.Timestamp:
		logical = pq.NewTimestampLogicalType(!c.Naive, pq.TimeUnitMicros)
	case schema.Date:
		logical = pq.DateLogicalType{}
	case schema.Time:
		logical = pq.NewTimeLogicalType(false, pq.TimeUnitMicros)
	case schema.Decimal:
		logical = pq.NewDecimalLogicalType(int32(c.Precision), int32(c.Scale))
	}
	return pq.NewPrimitiveNodeLogical(c.Name, parquet.Repetitions.Optional, logical, physical, length, -1)
}

func fileSchema(columns []*Column) (*pq.Schema, error) {
	nodes := make(pq.FieldList, len(columns))
	for i, c := range columns {
		var err error
		if nodes[i], err = node(c.Def); err != nil {
			return nil, err
		}
	}
	root, err := pq.NewGroupNode("schema", parquet.Repetitions.Required, nodes, -1)
	if err != nil {
		return nil, err
	}
	return pq.NewSchema(root), nil
}
