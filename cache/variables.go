package cache

import (
	"maps"
	"slices"
	"strings"

	"silt/internal/lineage"
)

// fingerprintVariable identifies the value of a project's variable, without giving it away.
func (s *Session) fingerprintVariable(name string) string {
	if name == lineage.AnyVariable {
		return Fingerprint(s.Env.Variables)
	}
	for key, value := range s.Env.Variables {
		if strings.EqualFold(key, name) {
			return Fingerprint(value)
		}
	}
	return ""
}

// changedVariable says which variable has another value than when a table was computed.
func (s *Session) changedVariable(was *account) string {
	for _, name := range slices.Sorted(maps.Keys(was.Variables)) {
		switch {
		case s.fingerprintVariable(name) == was.Variables[name]:
		case name == lineage.AnyVariable:
			return "a variable has changed"
		default:
			return "variable " + name + " has changed"
		}
	}
	return ""
}
