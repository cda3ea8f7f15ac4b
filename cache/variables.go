package cache

import (
	"maps"
	"slices"
	"strings"

	"silt/internal/lineage"
)

// fingerprintOutside identifies the files and the variables that a result depends on.
func (s *Session) fingerprintOutside(outside lineage.Outside) (files, variables map[string]string) {
	files, variables = map[string]string{}, map[string]string{}
	for _, pattern := range outside.Files {
		files[pattern] = s.fingerprintFiles(pattern)
	}
	for _, name := range outside.Variables {
		variables[name] = s.fingerprintVariable(name)
	}
	return files, variables
}

// fingerprintVariable identifies the value of a project's variable without giving it away, once for each session.
func (s *Session) fingerprintVariable(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.variables[name] == "" {
		values := map[string]any{}
		for key, value := range s.Env.Variables {
			if name == lineage.AnyVariable || strings.EqualFold(key, name) {
				values[key] = value
			}
		}
		s.variables[name] = Fingerprint(values)
	}
	return s.variables[name]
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
