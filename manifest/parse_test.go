package manifest_test

import (
	"strings"
	"testing"

	"silt/manifest"
)

func TestAliasesCannotMultiplyALongText(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for name, anchored := range map[string]string{"a value": long, "a key": "{? " + long + " : 1}"} {
		parse := func(aliases int) manifest.Problems {
			_, problems := manifest.Parse("m.yml", []byte("a: &a "+anchored+"\nb: ["+strings.Repeat("*a,", aliases)+"]"))
			return problems
		}
		if problems := parse(10); len(problems) > 0 {
			t.Errorf("%s under 10 aliases: %v", name, problems)
		}
		if problems := parse(20); len(problems) != 1 || !strings.Contains(problems.Error(), "16 MB of text") {
			t.Errorf("%s under 20 aliases: %v", name, problems)
		}
	}
}
