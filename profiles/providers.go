package profiles

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"silt/manifest"
)

// providers returns the trees of settings, strongest first.
func (c *Config) providers(profile string) (trees []*manifest.Node, problems manifest.Problems) {
	trees = append(trees, environTree(c.Environ))
	for _, file := range SettingsFiles(profile) {
		text, err := ReadText(filepath.Join(c.Root, file))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var tree *manifest.Node
		if err == nil {
			tree, err = tomlTree(file, text)
		}
		if err != nil {
			problem := manifest.Problem{Pos: manifest.Pos{File: file}, Message: err.Error(), Class: manifest.Malformed}
			if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
				problem.Pos.Line, problem.Pos.Column = syntax.Position()
				// The parser's own words may quote a secret that lacks its quotes.
				problem.Message, problem.Hint = "not valid TOML", "Text needs quotes, and a key or table may be given only once."
			}
			problems = append(problems, problem)
			continue
		}
		if strings.HasSuffix(file, "secrets.toml") {
			tree.Walk(func(n *manifest.Node) { n.Secret = n.Kind == manifest.Text && !slices.Contains(plainKeys, n.Key) })
		}
		trees = append(trees, tree)
	}
	return trees, problems
}

// SettingsFiles lists the TOML files that a profile reads, strongest first.
func SettingsFiles(profile string) []string {
	if profile == "" {
		return []string{".dlt/secrets.toml", ".dlt/config.toml"}
	}
	return []string{".dlt/" + profile + ".secrets.toml", ".dlt/secrets.toml", ".dlt/" + profile + ".config.toml", ".dlt/config.toml"}
}

// plainKeys often stand in a secrets file but are no secret, and messages need them. "" is an item of a list.
var plainKeys = []string{
	"", "host", "port", "database", "username", "drivername", "schema", "table", "type", "destination_type", "name", "location",
	"bucket_url", "base_url", "endpoint_url", "region_name", "profile_name", "s3_url_style", "sslmode", "file_glob", "format",
	"layout", "loader_file_format", "dataset_name", "log_level",
}

// environTree turns A__B=x into {a: {b: x}}.
func environTree(environ []string) *manifest.Node {
	root := &manifest.Node{Kind: manifest.Mapping}
	for _, variable := range environ {
		name, text, _ := strings.Cut(variable, "=")
		if text == "" || name != strings.ToUpper(name) {
			continue
		}
		pos := manifest.Pos{File: "$" + name}
		keys := strings.Split(strings.ToLower(name), "__")
		n := root
		for _, key := range keys {
			if n.Kind == manifest.Text {
				whole := *n
				n.Set(manifest.WholeValue, &whole)
			}
			if n.Get(key) == nil {
				n.Set(key, &manifest.Node{Pos: pos, Loose: true})
			}
			n = n.Get(key)
		}
		if n.Kind == manifest.Mapping {
			n.Set(manifest.WholeValue, &manifest.Node{Kind: manifest.Text, Text: text, Pos: pos, Loose: true})
		} else {
			n.Kind, n.Text = manifest.Text, text
		}
	}
	return root
}

func tomlTree(file string, text []byte) (*manifest.Node, error) {
	var values map[string]any
	if err := toml.Unmarshal(text, &values); err != nil {
		return nil, err
	}
	return tomlNode(values, "", manifest.Pos{File: file}, keyPositions(file, text)), nil
}

func tomlNode(value any, path string, pos manifest.Pos, positions map[string]manifest.Pos) *manifest.Node {
	if own, ok := positions[path]; ok {
		pos = own
	}
	n := &manifest.Node{Kind: manifest.Text, Pos: pos, KeyPos: pos}
	switch value := value.(type) {
	case map[string]any:
		n.Kind = manifest.Mapping
		for _, key := range slices.Sorted(maps.Keys(value)) {
			child := tomlNode(value[key], path+"."+key, pos, positions)
			if child.Text != manifest.Placeholder {
				child.Key, n.Children = key, append(n.Children, child)
			}
		}
	case []any:
		n.Kind = manifest.List
		for _, item := range value {
			n.Children = append(n.Children, tomlNode(item, path, pos, positions))
		}
	case time.Time:
		n.Text = value.Format(time.RFC3339Nano)
	case bool:
		n.Kind, n.Text = manifest.Boolean, fmt.Sprint(value)
	case int64, float64:
		n.Kind, n.Text = manifest.Number, fmt.Sprint(value)
	default:
		n.Text = fmt.Sprint(value)
	}
	return n
}

// keyPositions finds where each dotted key of a valid document is first written.
func keyPositions(file string, text []byte) map[string]manifest.Pos {
	positions := map[string]manifest.Pos{}
	var parser unstable.Parser
	parser.Reset(text)
	line, lineStart, offset := 1, 0, 0
	for table := ""; parser.NextExpression(); {
		expression, path := parser.Expression(), table
		if expression.Kind != unstable.KeyValue {
			path = ""
		}
		for keys := expression.Key(); keys.Next(); {
			for ; offset < int(keys.Node().Raw.Offset); offset++ {
				if text[offset] == '\n' {
					line, lineStart = line+1, offset+1
				}
			}
			if path += "." + string(keys.Node().Data); positions[path].Line == 0 {
				positions[path] = manifest.Pos{File: file, Line: line, Column: offset - lineStart + 1}
			}
		}
		if expression.Kind != unstable.KeyValue {
			table = path
		}
	}
	return positions
}
