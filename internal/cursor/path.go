package cursor

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"silt/internal/record"
	"silt/internal/schema"
)

// path leads to one value of a row: keys, and indexes into lists.
type path struct {
	written string
	steps   []step
	// aliases remembers, for each key met, whether it is the first step in
	// another spelling, as `Updated At` is updated_at.
	aliases sync.Map
}

type step struct {
	key   string
	index int // if key is empty
}

var stepPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\.?(?:\[?'([^']+)'\]?|\[?"([^"]+)"\]?|\[(\d+)\]|([^.\[\]*]+))`)
})

func parsePath(written string) (*path, error) {
	p := &path{written: written}
	rest := written
	if strings.HasPrefix(rest, "$.") || strings.HasPrefix(rest, "$[") {
		rest = rest[1:]
	}
	for rest != "" {
		match := stepPattern().FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("cursor_path %q must lead to one value, as a.b or a[0].b do", written)
		}
		index, _ := strconv.Atoi(match[3])
		p.steps, rest = append(p.steps, step{match[1] + match[2] + match[4], index}), rest[len(match[0]):]
	}
	return p, nil
}

// find returns the index of the value's token, or -1.
func (p *path) find(row *record.Row) int {
	at := row.Member(0, p.written)
	if at >= 0 {
		return at
	}
	at = 0
	for _, s := range p.steps {
		if at = s.from(row, at); at < 0 {
			return p.findAlias(row)
		}
	}
	return at
}

func (s step) from(row *record.Row, at int) int {
	if s.key != "" {
		return row.Member(at, s.key)
	}
	if t := &row.Tokens[at]; t.Kind == record.Array {
		for i, n := at+1, 0; i < int(t.End); i, n = row.Next(i), n+1 {
			if n == s.index {
				return i
			}
		}
	}
	return -1
}

func (p *path) findAlias(row *record.Row) int {
	if len(p.steps) != 1 || row.Tokens[0].Kind != record.Object {
		return -1
	}
	for i := 1; i < len(row.Tokens); i = row.Next(i) {
		key := row.Tokens[i].Key
		same, known := p.aliases.Load(key)
		if !known {
			same = schema.Naming{}.Name(key) == schema.Naming{}.Name(p.steps[0].key)
			p.aliases.Store(strings.Clone(key), same)
		}
		if same == true {
			return i
		}
	}
	return -1
}
