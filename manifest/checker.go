package manifest

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Checker is given to the method Check(*Checker) of any manifest struct that has
// one, once the whole project is decoded. Check reports the mistakes that tags
// cannot describe, and may complete its struct. Keys are dotted paths from the
// struct's mapping, with numbers for list items; "" is the mapping itself.
type Checker struct {
	Project *Project

	decoder *decoder
	node    *Node
	path    string
}

// find returns the node at key, or else the nearest one above it.
func (c *Checker) find(key string) (n *Node, exact bool) {
	n = c.node
	for part := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '.' }) {
		next := n.Get(part)
		if i, err := strconv.Atoi(part); err == nil && n.Kind == List && i >= 0 && i < len(n.Children) {
			next = n.Children[i]
		}
		if next == nil {
			return n, false
		}
		n = next
	}
	return n, true
}

// Has reports whether the key was given.
func (c *Checker) Has(key string) bool {
	n, exact := c.find(key)
	return exact && !n.IsNull()
}

// Pos returns the position of a key's value.
func (c *Checker) Pos(key string) Pos {
	n, exact := c.find(key)
	if exact && n.IsScalar() {
		return n.Pos
	}
	return n.place()
}

// Errorf reports a mistake at a key, unless its value awaits a variable.
func (c *Checker) Errorf(key, format string, args ...any) {
	if n, _ := c.find(key); !n.Unset {
		problem := Problem{Pos: c.Pos(key), Path: join(c.path, key), Message: fmt.Sprintf(format, args...)}
		c.decoder.problems = append(c.decoder.problems, problem)
	}
}

// Missing reports that a needed key is not given, and where it can be set.
func (c *Checker) Missing(key string) {
	misspelt := func(k string) bool { return nearest(k, []string{key}) != "" && c.unknown(k) }
	if n, _ := c.find(key); n.Unset || slices.ContainsFunc(c.node.Keys(), misspelt) {
		return
	}
	problem := Problem{Pos: c.node.place(), Path: c.path, Message: fmt.Sprintf("%q is required", key)}
	section, rest, _ := strings.Cut(c.path, ".")
	if table, ok := settingsTables[section]; ok && !strings.ContainsAny(rest, "[") && !strings.Contains(rest, ".resources.") {
		table += "." + rest
		variable := strings.ToUpper(looseKey(strings.ReplaceAll(table+"."+key, ".", "__")))
		problem.Class = Absent
		problem.Hint = fmt.Sprintf("Set it here, under [%s] in .dlt/secrets.toml or .dlt/config.toml, or as %s in the environment.", table, variable)
	}
	c.decoder.problems = append(c.decoder.problems, problem)
}

// unknown reports whether a key of the mapping has been refused.
func (c *Checker) unknown(key string) bool {
	pos := c.node.Get(key).KeyPos
	return slices.ContainsFunc(c.decoder.problems, func(p Problem) bool { return p.Pos == pos })
}

// Reference reports a name that no entity of that kind has.
func (c *Checker) Reference(key string, kind Entity, name string) bool {
	names := c.Project.Names(kind)
	found := slices.Contains(names, name)
	if !found && name != "" {
		c.Errorf(key, "%s", UnknownName(kind, name, names))
	}
	return found
}

// Abs makes a local path, plain or file://, absolute. It leaves other URLs alone.
func (c *Checker) Abs(path string) string { return absolute(c.Project.Root, path) }

func absolute(base, path string) string {
	if rest, ok := strings.CutPrefix(path, "file://"); ok {
		if path = rest; strings.HasPrefix(rest, "localhost/") {
			path = strings.TrimPrefix(rest, "localhost")
		}
		if plain, err := url.PathUnescape(path); err == nil {
			path = plain
		}
	} else if strings.Contains(path, "://") {
		return path
	}
	if !strings.Contains(path, "/") { // as written on Windows
		path = strings.ReplaceAll(path, `\`, "/")
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		path = filepath.Join(home, path[2:])
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}
