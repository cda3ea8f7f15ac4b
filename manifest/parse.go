package manifest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a manifest. Values and their text are counted with aliases expanded.
const (
	MaxFileBytes = 4 << 20
	maxValues    = 200_000
	maxTextBytes = 4 * MaxFileBytes
	maxDepth     = 100
	maxKeys      = 10_000 // of one mapping
)

// Parse reads one YAML document, with its aliases and merge keys expanded. The
// tree is nil if the problems leave nothing to go on with.
func Parse(file string, text []byte) (*Node, Problems) {
	document, second, err := readDocuments(text)
	if err != nil {
		return nil, Problems{syntaxProblem(file, text, err)}
	}
	if len(document.Content) == 0 {
		return &Node{Kind: Mapping, Pos: Pos{file, 1, 1}}, nil
	}
	p := parser{file: file}
	if len(second.Content) > 0 && second.Content[0].Tag != "!!null" {
		p.fail(&second, "a second YAML document starts here; a manifest is one document")
	}
	root := p.convert(document.Content[0], 0)
	if p.stopped {
		return nil, p.problems
	}
	return root, p.problems
}

type parser struct {
	file     string
	values   int
	bytes    int
	stopped  bool
	problems Problems
}

func (p *parser) pos(y *yaml.Node) Pos { return Pos{p.file, y.Line, y.Column} }

func (p *parser) fail(y *yaml.Node, format string, args ...any) {
	p.problems = append(p.problems, Problem{Pos: p.pos(y), Message: fmt.Sprintf(format, args...)})
}

func (p *parser) convert(y *yaml.Node, depth int) *Node {
	n := &Node{Pos: p.pos(y)}
	if p.count(y, depth); p.stopped {
		return n
	}
	switch y.Kind {
	case yaml.AliasNode:
		return p.convert(y.Alias, depth+1)
	case yaml.SequenceNode:
		n.Kind = List
		for _, item := range y.Content {
			n.Children = append(n.Children, p.convert(item, depth+1))
		}
	case yaml.MappingNode:
		if name := bareVariable(y); name != "" {
			n.Kind, n.Text = Text, "{"+name+"}"
		} else {
			p.mapping(n, y, depth)
		}
	default:
		n.Kind, n.Text = scalar(y)
	}
	return n
}

// count stops the parser when a node takes the tree past a limit.
func (p *parser) count(y *yaml.Node, depth int) {
	if p.stopped {
		return
	}
	p.values++
	p.bytes += len(y.Value)
	for i := 0; y.Kind == yaml.MappingNode && i < len(y.Content); i += 2 {
		p.bytes += len(y.Content[i].Value)
	}
	if p.values > maxValues || p.bytes > maxTextBytes || depth > maxDepth {
		p.fail(y, "with its aliases expanded, the file exceeds the limit of %d values, %d MB of text or %d levels; repeat less of it",
			maxValues, maxTextBytes>>20, maxDepth)
		p.stopped = true
	}
}

// bareVariable recognises an unquoted {env.X}, which to YAML is a mapping.
func bareVariable(y *yaml.Node) string {
	if y.Style == yaml.FlowStyle && len(y.Content) == 2 && y.Content[1].Value == "" && y.Content[1].Tag == "!!null" &&
		strings.HasPrefix(y.Content[0].Value, "env.") {
		return y.Content[0].Value
	}
	return ""
}

func (p *parser) mapping(n *Node, y *yaml.Node, depth int) {
	n.Kind = Mapping
	if len(y.Content) > 2*maxKeys {
		p.fail(y, "the mapping exceeds the limit of %d keys", maxKeys)
		p.stopped = true
		return
	}
	seen := map[string]*Node{}
	var merged []*Node
	for i := 0; i < len(y.Content); i += 2 {
		key, value := y.Content[i], p.convert(y.Content[i+1], depth+1)
		switch first := seen[key.Value]; {
		case key.Tag == "!!merge" && value.Kind == List:
			merged = append(merged, value.Children...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case key.Kind != yaml.ScalarNode:
			p.fail(key, "a key must be plain text")
		case first != nil:
			p.fail(key, "duplicate key %q; it is already on line %d", key.Value, first.KeyPos.Line)
		default:
			value.Key, value.KeyPos = key.Value, p.pos(key)
			seen[key.Value], n.Children = value, append(n.Children, value)
		}
	}
	for _, from := range merged {
		if from.Kind != Mapping && !p.stopped {
			p.fail(y, "<< takes a mapping or a list of mappings")
		}
		for _, entry := range from.Entries() {
			if seen[entry.Key] == nil {
				seen[entry.Key], n.Children = entry, append(n.Children, entry)
			}
		}
	}
}

var leadingZero = regexp.MustCompile(`^[-+]?0\d`)

func scalar(y *yaml.Node) (Kind, string) {
	switch y.Tag {
	case "!!null":
		return Null, ""
	case "!!bool":
		return Boolean, y.Value
	case "!!int", "!!float":
		if json.Valid([]byte(y.Value)) {
			return Number, y.Value
		}
		// 007 and 0x1F are more likely ids than numbers, so they stay as written.
		if _, err := strconv.ParseFloat(y.Value, 64); err == nil && !leadingZero.MatchString(y.Value) {
			if plain := strings.ReplaceAll(y.Value, "_", ""); json.Valid([]byte(plain)) {
				return Number, plain
			}
		}
	}
	return Text, y.Value
}
