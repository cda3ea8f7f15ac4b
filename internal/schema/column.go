// Package schema holds dlt's types, names and stored schema document.
package schema

import (
	"fmt"
	"maps"
	"slices"
)

// Type is one of dlt's data types.
type Type string

// The data types.
const (
	Text      Type = "text"
	Bigint    Type = "bigint"
	Double    Type = "double"
	Bool      Type = "bool"
	Timestamp Type = "timestamp"
	Date      Type = "date"
	Time      Type = "time"
	Decimal   Type = "decimal"
	Binary    Type = "binary"
	JSON      Type = "json"
)

// The columns that silt adds to rows.
const (
	ID       = "_dlt_id"
	LoadID   = "_dlt_load_id"
	ParentID = "_dlt_parent_id"
	RootID   = "_dlt_root_id"
	ListIdx  = "_dlt_list_idx"
)

// MaxDigits is the precision of the widest decimal.
const MaxDigits = 38

// Column is a column of a stored table.
type Column struct {
	Name      string
	Type      Type
	Precision int  // digits of a decimal (always set), bits of a bigint (0 is 64), characters of text
	Scale     int  // of a decimal
	Naive     bool // a timestamp without a zone
	NotNull   bool
	Variant   bool
	// Hints are dlt's other keys, such as primary_key. The map is shared
	// between copies: change it through With.
	Hints map[string]any
}

// Bits is the width of a bigint column: 8, 16, 32 or 64.
func (c Column) Bits() int {
	for _, bits := range [...]int{8, 16, 32} {
		if c.Precision > 0 && c.Precision <= bits {
			return bits
		}
	}
	return 64
}

// TypeName spells the type with whatever changes how it is stored.
func (c Column) TypeName() string {
	switch {
	case c.Type == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", c.Precision, c.Scale)
	case c.Type == Bigint && c.Bits() != 64:
		return fmt.Sprintf("bigint(%d)", c.Bits())
	case c.Type == Timestamp && c.Naive:
		return "timestamp(naive)"
	}
	return string(c.Type)
}

// SameType reports whether both columns are stored alike.
func (c Column) SameType(other Column) bool { return c.TypeName() == other.TypeName() }

// Is reports whether a boolean hint is set.
func (c Column) Is(hint string) bool { return c.Hints[hint] == true }

// Hints for what a table's owner has made of a column.
const (
	External = "x-external"      // it is of a table that another program made
	Added    = "x-silt-added"    // the owner added it
	Retyped  = "x-silt-retyped"  // the owner changed its type
	Required = "x-silt-required" // the owner made it NOT NULL
)

// OwnerHints lists those hints.
var OwnerHints = []string{External, Added, Retyped, Required}

// OwnType is the hint that spells the type silt had given a retyped column, which its owner may give it back.
const OwnType = "x-silt-own-type"

// Protected reports whether silt must never drop the column or lift its NOT NULL.
func (c Column) Protected() bool { return slices.ContainsFunc(OwnerHints, c.Is) }

// TypeIsOwners reports whether silt must not change the column's type either.
func (c Column) TypeIsOwners() bool { return c.Is(External) || c.Is(Added) || c.Is(Retyped) }

// With returns the column with a hint set, or removed if value is nil.
func (c Column) With(hint string, value any) Column {
	c.Hints = maps.Clone(c.Hints)
	if value == nil {
		delete(c.Hints, hint)
		return c
	}
	if c.Hints == nil {
		c.Hints = map[string]any{}
	}
	c.Hints[hint] = value
	return c
}

// Own returns the definition of one of the columns that silt adds to rows.
func Own(name string) (Column, bool) {
	c := Column{Name: name, Type: Text, NotNull: true}
	switch name {
	case ID:
		return c.With("unique", true).With("row_key", true), true
	case ParentID:
		return c.With("parent_key", true), true
	case RootID:
		return c.With("root_key", true), true
	case ListIdx:
		c.Type = Bigint
		return c, true
	case LoadID:
		return c, true
	}
	return Column{}, false
}
