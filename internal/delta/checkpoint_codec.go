package delta

import (
	"reflect"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// codec moves values of one Go type to and from Arrow. It follows the JSON tags,
// so that commits and checkpoints have one description.
type codec struct {
	typ   arrow.DataType
	write func(b array.Builder, v reflect.Value)
	// reader returns the function that reads a row which is not null, or nil if
	// another writer gave the column a type that is of no use.
	reader func(a arrow.Array) readFunc
}

type readFunc func(row int, into reflect.Value)

// bind returns a reader that leaves the value alone for a null.
func (c codec) bind(a arrow.Array) readFunc {
	read := c.reader(a)
	return func(row int, into reflect.Value) {
		if read != nil && a.IsValid(row) {
			read(row, into)
		}
	}
}

func codecOf(t reflect.Type) codec {
	switch t.Kind() {
	case reflect.Pointer:
		return pointerCodec(t)
	case reflect.Struct:
		return structCodec(t)
	case reflect.Map:
		return mapCodec(t)
	case reflect.Slice:
		return listCodec(t)
	case reflect.Bool:
		return scalarCodec(arrow.FixedWidthTypes.Boolean, reflect.Value.Bool, reflect.Value.SetBool)
	case reflect.Int32:
		return scalarCodec(arrow.PrimitiveTypes.Int32, func(v reflect.Value) int32 { return int32(v.Int()) }, func(v reflect.Value, n int32) { v.SetInt(int64(n)) })
	case reflect.Int64:
		return scalarCodec(arrow.PrimitiveTypes.Int64, reflect.Value.Int, reflect.Value.SetInt)
	}
	return scalarCodec(arrow.BinaryTypes.String, reflect.Value.String, func(v reflect.Value, s string) { v.SetString(strings.Clone(s)) })
}

func scalarCodec[T any](typ arrow.DataType, get func(reflect.Value) T, set func(reflect.Value, T)) codec {
	write := func(b array.Builder, v reflect.Value) { b.(interface{ Append(T) }).Append(get(v)) }
	return codec{typ, write, func(a arrow.Array) readFunc {
		values, ok := a.(interface{ Value(int) T })
		if !ok {
			return nil
		}
		return func(row int, into reflect.Value) { set(into, values.Value(row)) }
	}}
}

func pointerCodec(t reflect.Type) codec {
	elem := codecOf(t.Elem())
	write := func(b array.Builder, v reflect.Value) {
		if v.IsNil() {
			b.AppendNull()
		} else {
			elem.write(b, v.Elem())
		}
	}
	return codec{elem.typ, write, func(a arrow.Array) readFunc {
		read := elem.bind(a)
		return func(row int, into reflect.Value) {
			into.Set(reflect.New(t.Elem()))
			read(row, into.Elem())
		}
	}}
}

func structCodec(t reflect.Type) codec {
	var fields []arrow.Field
	var codecs []codec
	var optional []bool
	for f := range t.Fields() {
		if f.Tag.Get("checkpoint") == "-" {
			break // such fields come last
		}
		name, option, _ := strings.Cut(f.Tag.Get("json"), ",")
		c := codecOf(f.Type)
		fields, codecs, optional = append(fields, arrow.Field{Name: name, Type: c.typ, Nullable: true}), append(codecs, c), append(optional, option != "")
	}
	write := func(b array.Builder, v reflect.Value) {
		builder := b.(*array.StructBuilder)
		builder.Append(true)
		for i, c := range codecs {
			if optional[i] && v.Field(i).IsZero() {
				builder.FieldBuilder(i).AppendNull()
			} else {
				c.write(builder.FieldBuilder(i), v.Field(i))
			}
		}
	}
	return codec{arrow.StructOf(fields...), write, func(a arrow.Array) readFunc {
		rows, ok := a.(*array.Struct)
		if !ok {
			return nil
		}
		reads := make([]readFunc, len(fields))
		for i, f := range fields {
			if at, ok := rows.DataType().(*arrow.StructType).FieldIdx(f.Name); ok {
				reads[i] = codecs[i].bind(rows.Field(at))
			}
		}
		return func(row int, into reflect.Value) {
			for i, read := range reads {
				if read != nil {
					read(row, into.Field(i))
				}
			}
		}
	}}
}

func mapCodec(t reflect.Type) codec {
	key, item := codecOf(t.Key()), codecOf(t.Elem())
	write := func(b array.Builder, v reflect.Value) {
		builder := b.(*array.MapBuilder)
		builder.Append(true)
		for k, value := range v.Seq2() {
			key.write(builder.KeyBuilder(), k)
			item.write(builder.ItemBuilder(), value)
		}
	}
	return codec{arrow.MapOf(key.typ, item.typ), write, func(a arrow.Array) readFunc {
		rows, ok := a.(*array.Map)
		if !ok {
			return nil
		}
		readKey, readItem := key.bind(rows.Keys()), item.bind(rows.Items())
		return func(row int, into reflect.Value) {
			into.Set(reflect.MakeMap(t))
			for i, end := rows.ValueOffsets(row); i < end; i++ {
				k, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
				readKey(int(i), k)
				readItem(int(i), value)
				into.SetMapIndex(k, value)
			}
		}
	}}
}

func listCodec(t reflect.Type) codec {
	item := codecOf(t.Elem())
	write := func(b array.Builder, v reflect.Value) {
		builder := b.(*array.ListBuilder)
		builder.Append(true)
		for i := range v.Len() {
			item.write(builder.ValueBuilder(), v.Index(i))
		}
	}
	return codec{arrow.ListOf(item.typ), write, func(a arrow.Array) readFunc {
		rows, ok := a.(array.ListLike)
		if !ok {
			return nil
		}
		readItem := item.bind(rows.ListValues())
		return func(row int, into reflect.Value) {
			start, end := rows.ValueOffsets(row)
			into.Set(reflect.MakeSlice(t, int(end-start), int(end-start)))
			for i := range into.Len() {
				readItem(int(start)+i, into.Index(i))
			}
		}
	}}
}
