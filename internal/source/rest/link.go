package rest

import (
	"net/http"
	"strings"
)

// findLink reads the target of a relation from Link headers (RFC 8288).
func findLink(h http.Header, relation string) string {
	for rest := strings.Join(h.Values("Link"), ",") + ","; ; {
		_, rest, _ = strings.Cut(rest, "<")
		target, params, closed := strings.Cut(rest, ">")
		if !closed {
			return ""
		}
		quoted, start, end := false, 0, 0
		for ; end < len(params) && (start == 0 || params[start-1] != ','); end++ {
			switch c := params[end]; {
			case c == '"':
				quoted = !quoted
			case !quoted && (c == ';' || c == ','):
				if namesRelation(params[start:end], relation) {
					return strings.TrimSpace(target)
				}
				start = end + 1
			}
		}
		rest = params[end:]
	}
}

func namesRelation(param, relation string) bool {
	name, value, _ := strings.Cut(param, "=")
	for word := range strings.FieldsSeq(strings.Trim(value, `"' `)) {
		if strings.EqualFold(strings.TrimSpace(name), "rel") && strings.EqualFold(word, relation) {
			return true
		}
	}
	return false
}
