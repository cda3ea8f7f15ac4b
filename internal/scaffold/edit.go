package scaffold

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Insert adds an entry at the end of a top-level section of a manifest, and
// leaves every other line as it is. body is YAML indented by two spaces a level.
func Insert(text []byte, section, name, body string) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	newline := "\n"
	if bytes.Contains(text, []byte("\r\n")) {
		newline = "\r\n"
	}
	lines := strings.Split(strings.TrimRight(string(text), "\r\n"), newline)
	key, value, end := findSection(&document, section, len(lines))
	indent := "  "
	switch {
	case len(document.Content) > 0 && document.Content[0].Style == yaml.FlowStyle:
		return nil, errors.New("the manifest is written in braces, where nothing can be added; edit it by hand")
	case key == nil:
		lines = append(lines, "", section+":")
		end = len(lines)
	case len(value.Content) == 0 && value.Kind != yaml.AliasNode:
		line := &lines[key.Line-1]
		*line = (*line)[:strings.Index(*line, ":")+1]
		if comment := key.LineComment + value.LineComment; comment != "" {
			*line += " " + comment
		}
	case value.Kind != yaml.MappingNode:
		return nil, fmt.Errorf("%s is not a mapping of names; edit it by hand", section)
	case value.Style == yaml.FlowStyle:
		key.LineComment, value.LineComment = key.LineComment+value.LineComment, ""
		return insertInBraces(&document, value, name, body, newline)
	default:
		indent = strings.Repeat(" ", value.Content[0].Column-1)
	}
	// Blank lines and unindented comments belong to the next section.
	for end > 0 && (strings.TrimSpace(lines[end-1]) == "" || strings.HasPrefix(lines[end-1], "#") || lines[end-1] == "...") {
		end--
	}
	entry := entryLines(name, body, indent)
	return []byte(strings.TrimLeft(strings.Join(slices.Insert(lines, end, entry...), newline), newline) + newline), nil
}

// findSection returns a section's key and value, and how many lines come before the next section.
func findSection(document *yaml.Node, section string, lines int) (key, value *yaml.Node, end int) {
	if len(document.Content) == 0 {
		return nil, nil, lines
	}
	entries := document.Content[0].Content
	for i := 0; i+1 < len(entries); i += 2 {
		if entries[i].Value != section {
			continue
		}
		if i+2 < len(entries) {
			lines = entries[i+2].Line - 1
		}
		return entries[i], entries[i+1], lines
	}
	return nil, nil, lines
}

func entryLines(name, body, indent string) []string {
	if body == "" {
		return []string{indent + Quote(name) + ": {}"}
	}
	lines := []string{indent + Quote(name) + ":"}
	for line := range strings.SplitSeq(strings.TrimRight(body, "\n"), "\n") {
		lines = append(lines, indent+indent+line)
	}
	return lines
}

// insertInBraces writes the document anew, which keeps its comments and order but not its blank lines.
func insertInBraces(document, section *yaml.Node, name, body, newline string) ([]byte, error) {
	var entry yaml.Node
	if err := yaml.Unmarshal([]byte(strings.Join(entryLines(name, body, " "), "\n")), &entry); err != nil {
		return nil, err
	}
	section.Style, section.Content = 0, append(section.Content, entry.Content[0].Content...)
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(document)
	return bytes.ReplaceAll(text.Bytes(), []byte("\n"), []byte(newline)), err
}

// Quote spells text as one YAML value.
func Quote(text string) string {
	if quoted, err := yaml.Marshal(text); err == nil && bytes.Count(quoted, []byte("\n")) == 1 && !strings.ContainsAny(text, ",[]{}") {
		return strings.TrimSpace(string(quoted))
	}
	return fmt.Sprintf("%q", text)
}
