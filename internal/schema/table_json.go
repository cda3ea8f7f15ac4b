package schema

import (
	"bytes"
	"encoding/json"
	"maps"
)

// incompleteKey holds, in Props, the columns that dlt stored with hints but no type yet.
const incompleteKey = "\x00incomplete"

// MarshalJSON writes the table as dlt does, its columns in order.
func (t *Table) MarshalJSON() ([]byte, error) {
	all, columns := t.columnMap(), []byte{'{'}
	add := func(name string) {
		columns = append(append(append(append(columns, SortedJSON(name)...), ':'), SortedJSON(all[name])...), ',')
		delete(all, name)
	}
	for _, c := range t.Columns {
		add(c.Name)
	}
	for name := range all {
		add(name)
	}
	return SortedJSON(t.document(json.RawMessage(append(bytes.TrimSuffix(columns, []byte{','}), '}')))), nil
}

func (t *Table) document(columns any) map[string]any {
	doc := map[string]any{"name": t.Name, "columns": columns}
	maps.Copy(doc, t.Props)
	delete(doc, incompleteKey)
	if t.Parent != "" {
		doc["parent"] = t.Parent
	}
	if len(t.Renames) > 0 {
		doc[renamesKey] = t.Renames
	}
	return doc
}

func (t *Table) columnMap() map[string]any {
	columns := make(map[string]any, len(t.Columns))
	if incomplete, ok := t.Props[incompleteKey].(map[string]any); ok {
		maps.Copy(columns, incomplete)
	}
	for _, c := range t.Columns {
		columns[c.Name] = c.document()
	}
	return columns
}

// UnmarshalJSON reads a table as dlt stores it.
func (t *Table) UnmarshalJSON(data []byte) error {
	var doc map[string]json.RawMessage
	if err := json.Unmarshal(data, &doc); err != nil {
		return err
	}
	*t = *NewTable("", "")
	for key, raw := range doc {
		var err error
		switch key {
		case "name":
			err = json.Unmarshal(raw, &t.Name)
		case "parent":
			err = json.Unmarshal(raw, &t.Parent)
		case renamesKey:
			err = json.Unmarshal(raw, &t.Renames)
		case "columns":
			err = t.readColumns(raw)
		default:
			var value any
			err = Unmarshal(raw, &value)
			t.Props[key] = value
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) readColumns(raw []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if _, err := decoder.Token(); err != nil {
		return err
	}
	incomplete := map[string]any{}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		var doc map[string]any
		if err := decoder.Decode(&doc); err != nil {
			return err
		}
		if name, _ := key.(string); doc["data_type"] == nil {
			incomplete[name] = doc
		} else {
			t.Set(columnFrom(name, doc))
		}
	}
	if len(incomplete) > 0 {
		t.Props[incompleteKey] = incomplete
	}
	return nil
}

func (c Column) document() map[string]any {
	doc := map[string]any{"name": c.Name, "data_type": c.Type, "nullable": !c.NotNull}
	maps.Copy(doc, c.Hints)
	if c.Precision > 0 {
		doc["precision"] = c.Precision
	}
	if c.Type == Decimal {
		doc["scale"] = c.Scale
	}
	if c.Naive {
		doc["timezone"] = false
	}
	if c.Variant {
		doc["variant"] = true
	}
	return doc
}

func columnFrom(name string, doc map[string]any) Column {
	number := func(key string) int {
		text, _ := doc[key].(json.Number)
		n, _ := text.Int64()
		return int(n)
	}
	kind, _ := doc["data_type"].(string)
	c := Column{
		Name: name, Type: Type(kind), Precision: number("precision"), Scale: number("scale"),
		Naive: doc["timezone"] == false, NotNull: doc["nullable"] == false, Variant: doc["variant"] == true,
	}
	switch {
	case kind == "wei":
		c.Type, c.Precision, c.Scale = Decimal, MaxDigits, 0
	case kind == "complex": // json's name before dlt 1.0
		c.Type = JSON
	case c.Type == Decimal && c.Precision == 0:
		c.Precision, c.Scale = MaxDigits, DefaultScale
	}
	for _, key := range []string{"name", "data_type", "precision", "scale", "timezone", "nullable", "variant"} {
		delete(doc, key)
	}
	if len(doc) > 0 {
		c.Hints = doc
	}
	return c
}

// DefaultScale is the scale of a decimal that states no precision.
const DefaultScale = 9

// MarshalJSON writes the column as dlt does.
func (c Column) MarshalJSON() ([]byte, error) { return SortedJSON(c.document()), nil }

// UnmarshalJSON reads a column as dlt stores it.
func (c *Column) UnmarshalJSON(data []byte) error {
	var doc map[string]any
	if err := Unmarshal(data, &doc); err != nil {
		return err
	}
	name, _ := doc["name"].(string)
	*c = columnFrom(name, doc)
	return nil
}
