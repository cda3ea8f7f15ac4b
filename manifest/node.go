package manifest

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"
)

// Kind is the shape of a Node.
type Kind uint8

// The kinds of node.
const (
	Null Kind = iota
	Text
	Number
	Boolean
	List
	Mapping
)

// Node is a value of a manifest or of a settings file, with its position.
// Methods that read are safe on nil.
type Node struct {
	Kind     Kind
	Pos      Pos
	Text     string  // a scalar as written
	Key      string  // in its parent mapping
	KeyPos   Pos     // of that key
	Children []*Node // items or entries, in order

	// Loose marks a value from the environment: its key has no case, and its text may be JSON.
	Loose bool
	// Secret marks a value that must not be shown.
	Secret bool
	// Unset marks text that names an environment variable which is not set.
	Unset bool
}

// Get returns the value under a path of keys, or nil.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		i := n.index(key)
		if i < 0 {
			return nil
		}
		n = n.Children[i]
	}
	return n
}

func (n *Node) index(key string) int {
	if n == nil || n.Kind != Mapping {
		return -1
	}
	return slices.IndexFunc(n.Children, func(c *Node) bool {
		return c.Key == key || c.Loose && sameLoosely(c.Key, key)
	})
}

// looseKey spells a key as an environment variable would, but in lower case.
func looseKey(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '.' || r == ' ' {
			return '_'
		}
		return unicode.ToLower(r)
	}, key)
}

func sameLoosely(a, b string) bool { return len(a) == len(b) && looseKey(a) == looseKey(b) }

// Set stores value under key. A null node becomes a mapping.
func (n *Node) Set(key string, value *Node) {
	n.Kind, value.Key = Mapping, key
	if value.KeyPos == (Pos{}) {
		value.KeyPos = value.Pos
	}
	if i := n.index(key); i >= 0 {
		n.Children[i] = value
	} else {
		n.Children = append(n.Children, value)
	}
}

// Remove takes a key out of a mapping and returns its value, or nil.
func (n *Node) Remove(key string) *Node {
	i := n.index(key)
	if i < 0 {
		return nil
	}
	value := n.Children[i]
	n.Children = slices.Delete(n.Children, i, i+1)
	return value
}

// Section returns the mapping under key, which it adds if there is none.
func (n *Node) Section(key string, pos Pos) *Node {
	if n.Get(key).IsNull() {
		n.Set(key, &Node{Kind: Mapping, Pos: pos})
	}
	return n.Get(key)
}

// Entries returns the values of a mapping, or nothing for any other node.
func (n *Node) Entries() []*Node {
	if n == nil || n.Kind != Mapping {
		return nil
	}
	return n.Children
}

// Items returns the items of a list; a scalar is a list of one.
func (n *Node) Items() []*Node {
	switch {
	case n.IsScalar():
		return []*Node{n}
	case n != nil && n.Kind == List:
		return n.Children
	}
	return nil
}

// Keys lists the keys of a mapping.
func (n *Node) Keys() []string {
	var keys []string
	for _, entry := range n.Entries() {
		keys = append(keys, entry.Key)
	}
	return keys
}

// IsNull reports whether the node is absent or null.
func (n *Node) IsNull() bool { return n == nil || n.Kind == Null }

// IsScalar reports whether the node is text, a number or a boolean.
func (n *Node) IsScalar() bool { return !n.IsNull() && n.Kind < List }

// Scalar returns the text of a scalar, or "".
func (n *Node) Scalar() string {
	if !n.IsScalar() {
		return ""
	}
	return n.Text
}

// Clone returns a deep copy.
func (n *Node) Clone() *Node {
	clone := *n
	clone.Children = make([]*Node, len(n.Children))
	for i, child := range n.Children {
		clone.Children[i] = child.Clone()
	}
	return &clone
}

// Walk visits the node and everything under it.
func (n *Node) Walk(visit func(*Node)) {
	if n == nil {
		return
	}
	visit(n)
	for _, child := range n.Children {
		child.Walk(visit)
	}
}

// Value returns the node as JSON would decode it, with numbers as json.Number.
func (n *Node) Value() any {
	switch n.Kind {
	case Text:
		return n.Text
	case Number:
		return json.Number(n.Text)
	case Boolean:
		return strings.EqualFold(n.Text, "true")
	case List:
		items := make([]any, len(n.Children))
		for i, item := range n.Children {
			items[i] = item.Value()
		}
		return items
	case Mapping:
		entries := make(map[string]any, len(n.Children))
		for _, entry := range n.Children {
			entries[entry.Key] = entry.Value()
		}
		return entries
	}
	return nil
}

func (k Kind) String() string {
	return [...]string{"nothing", "text", "a number", "true or false", "a list", "a mapping"}[k]
}
