package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"github.com/urfave/cli/v3"

	"silt/manifest"
	"silt/runner"
)

func schemaFormatFlag() cli.Flag {
	return &cli.StringFlag{Name: "format", Value: "text", Usage: "the `FORMAT`: text, json, yaml or mermaid"}
}

func (c *call) printSchema(tables []runner.Table) error {
	document := map[string]any{"tables": tables}
	switch format := c.flags.String("format"); {
	case format == "json" || c.json:
		return c.printJSON(document)
	case format == "yaml":
		return c.printYAML(document)
	case format == "mermaid":
		c.printMermaid(tables)
	case format == "text":
		for i, t := range tables {
			c.printTableSchema(t, i == 0)
		}
	default:
		return usagef("", "unknown format %q; use text, json, yaml or mermaid", format)
	}
	return nil
}

// printYAML goes by way of JSON, so that both have the same keys in the same order.
func (c *call) printYAML(value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if text, err = manifest.JSONToYAML(text); err == nil {
		c.printf("%s", text)
	}
	return err
}

func (c *call) printTableSchema(t runner.Table, first bool) {
	if !first {
		c.printf("\n")
	}
	switch {
	case t.Parent != "":
		c.printf("%s (child of %s)\n", t.Name, t.Parent)
	case t.WriteDisposition != "":
		c.printf("%s (%s)\n", t.Name, t.WriteDisposition)
	default:
		c.printf("%s\n", t.Name)
	}
	var rows [][]string
	for _, column := range t.Columns {
		row := []string{"  " + column.Name, column.Type}
		if column.Type == "decimal" {
			row[1] = fmt.Sprintf("decimal(%d,%d)", column.Precision, column.Scale)
		}
		if column.PrimaryKey {
			row = append(row, "primary key")
		} else if !column.Nullable {
			row = append(row, "not null")
		}
		rows = append(rows, row)
	}
	c.table(nil, rows)
}

func (c *call) printMermaid(tables []runner.Table) {
	word := func(name string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				return r
			}
			return '_'
		}, name)
	}
	c.printf("erDiagram\n")
	for _, t := range tables {
		c.printf("  %q {\n", word(t.Name))
		for _, column := range t.Columns {
			key := ""
			if column.PrimaryKey {
				key = " PK"
			} else if column.Name == "_dlt_parent_id" {
				key = " FK"
			}
			c.printf("    %s %s%s\n", column.Type, word(column.Name), key)
		}
		c.printf("  }\n")
		if t.Parent != "" {
			c.printf("  %q ||--o{ %q : _dlt_parent_id\n", word(t.Parent), word(t.Name))
		}
	}
}
