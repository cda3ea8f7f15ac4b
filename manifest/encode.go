package manifest

import (
	"bytes"
	"math"

	"go.yaml.in/yaml/v3"
)

// YAML writes the tree, in its order.
func (n *Node) YAML() ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(n.yaml())
	return text.Bytes(), err
}

func (n *Node) yaml() *yaml.Node {
	text := func(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s} }
	switch n.Kind {
	case Null:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}
	case Text:
		return text(n.Text)
	case Number, Boolean:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	}
	y := &yaml.Node{Kind: yaml.SequenceNode}
	if n.Kind == Mapping {
		y.Kind = yaml.MappingNode
	}
	for _, child := range n.Children {
		if n.Kind == Mapping {
			y.Content = append(y.Content, text(child.Key))
		}
		y.Content = append(y.Content, child.yaml())
	}
	return y
}

// JSONToYAML respells a JSON document, in its order.
func JSONToYAML(text []byte) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	p := parser{values: math.MinInt} // the document is ours, so no limit applies
	return p.convert(document.Content[0], 0).YAML()
}
