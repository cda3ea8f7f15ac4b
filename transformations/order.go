package transformations

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"silt/internal/fault"
)

// order sorts steps so that each follows those it is known to read.
func order(steps map[string]*step) ([]*step, error) {
	var sorted []*step
	var path []string
	placed := map[string]bool{}
	var visit func(st *step) error
	visit = func(st *step) error {
		if placed[st.name] {
			return nil
		}
		path = append(path, st.name)
		for _, use := range st.uses {
			next := steps[use.Name]
			if use.Schema != "" || next == nil {
				continue
			}
			if i := slices.Index(path, next.name); i >= 0 {
				return st.errorAt(use.Offset, cycle(path[i:]))
			}
			if err := visit(next); err != nil {
				return err
			}
		}
		path, placed[st.name], sorted = path[:len(path)-1], true, append(sorted, st)
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(steps)) {
		if err := visit(steps[name]); err != nil {
			return nil, err
		}
	}
	return sorted, nil
}

func cycle(names []string) error {
	if len(names) == 1 {
		return fault.WithHint(fmt.Errorf("a cycle: step %s reads itself", names[0]), "An input is read as new.%s or input.%[1]s.", names[0])
	}
	return fmt.Errorf("a cycle of steps: %s reads %s", strings.Join(names, " reads "), names[0])
}
