package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"silt/internal/testenv"
	"silt/manifest"
	"silt/profiles"
)

// block is a fenced block of a page. The words after its language say how it is tested:
//
//	file=PATH    it is written to PATH in the page's folder
//	test         it is run there by bash, and must succeed; with `fails`, it must not
//	example      before it is run, the example project is copied there
//	output       its lines must be in what the last test printed; … stands for any text
//
// Besides, all YAML that is made of the manifest's sections must have only known
// keys and values, and every line that starts with silt must be a command.
type block struct {
	line  int
	words []string
	text  string
}

var fence = regexp.MustCompile("(?ms)^```(\\S[^\n]*)\n(.*?)^```$")

func blocksOf(page string) (blocks []block) {
	for _, at := range fence.FindAllStringSubmatchIndex(page, -1) {
		blocks = append(blocks, block{strings.Count(page[:at[0]], "\n") + 1, strings.Fields(page[at[2]:at[3]]), page[at[4]:at[5]]})
	}
	return blocks
}

func TestDocs(t *testing.T) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "example_package/*.md"} {
		pages, err := filepath.Glob(filepath.Join(testenv.Root(), pattern))
		check(t, err)
		for _, page := range pages {
			t.Run(strings.TrimPrefix(page, testenv.Root()+"/"), func(t *testing.T) {
				t.Parallel()
				text, err := os.ReadFile(page)
				check(t, err)
				checkLinks(t, page, string(text))
				dir, printed := t.TempDir(), ""
				for _, b := range blocksOf(string(text)) {
					printed = b.try(t, dir, printed)
				}
			})
		}
	}
}

func (b block) try(t *testing.T, dir, printed string) string {
	switch b.words[0] {
	case "yaml":
		b.checkManifest(t)
	case "sh":
		b.checkCommands(t)
	}
	for _, word := range b.words {
		if path, ok := strings.CutPrefix(word, "file="); ok {
			check(t, writeFile(filepath.Join(dir, path), b.text))
		}
	}
	if slices.Contains(b.words, "example") {
		check(t, copyExample(dir))
	}
	if slices.Contains(b.words, "test") {
		cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", b.text)
		cmd.Dir, cmd.Env = dir, append(testenv.Environ(), "GORACE=atexit_sleep_ms=0", "SILT_CHECKOUT="+testenv.Root())
		out, err := cmd.CombinedOutput()
		if printed = string(out); (err != nil) != slices.Contains(b.words, "fails") {
			t.Fatalf("line %d: error %v from\n%s\n%s", b.line, err, b.text, out)
		}
	}
	for line := range strings.Lines(b.text) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")), "…", ".*")
		if slices.Contains(b.words, "output") && !regexp.MustCompile(strings.ReplaceAll(pattern, " ", " +")).MatchString(printed) {
			t.Errorf("line %d: %q is not in\n%s", b.line, line, printed)
		}
	}
	return printed
}

func (b block) checkManifest(t *testing.T) {
	sections := []string{"project", "profiles", "runtime"}
	for _, kind := range manifest.Entities() {
		sections = append(sections, kind.Section())
	}
	tree, problems := manifest.Parse("block", []byte(b.text))
	if keys := tree.Keys(); len(keys) > 0 && slices.Contains(sections, keys[0]) && !slices.Contains(b.words, "invalid") {
		file := filepath.Join(t.TempDir(), profiles.ManifestFile)
		check(t, writeFile(file, b.text))
		config, err := profiles.Load(file, "", nil)
		check(t, err)
		problems = slices.Concat(config.Problems, config.OtherProfiles()).Where(func(p manifest.Problem) bool { return p.Class == manifest.Malformed })
	}
	if len(problems) > 0 {
		t.Errorf("line %d: %v", b.line, problems)
	}
}

var shellWord = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)

func (b block) checkCommands(t *testing.T) {
	for line := range strings.Lines(b.text) {
		words := shellWord.FindAllString(line, -1)
		if end := slices.IndexFunc(words, func(w string) bool { return strings.ContainsAny(w[:1], `#|>&\<`) }); end >= 0 {
			words = words[:end]
		}
		if len(words) > 0 && words[0] == "silt" {
			if _, err := parse(groups(), words[1:]); err != nil {
				t.Errorf("line %d: %s: %v", b.line, strings.TrimSpace(line), err)
			}
		}
	}
}

var relativeLink = regexp.MustCompile(`\]\(([^):#\s]+)(?:#[^)]*)?\)`)

func checkLinks(t *testing.T, page, text string) {
	for _, link := range relativeLink.FindAllStringSubmatch(fence.ReplaceAllString(text, ""), -1) {
		if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
			t.Errorf("broken link to %s", link[1])
		}
	}
}

func TestEveryVerbHasAnExampleThatParses(t *testing.T) {
	for _, g := range groups() {
		for _, v := range g.verbs {
			if !strings.Contains(v.example, "silt "+g.name) {
				t.Errorf("%s has no example", g.synopsis(v))
			}
			block{text: v.example}.checkCommands(t)
		}
	}
}

// generatedMark ends the part of a page that people write.
const generatedMark = "<!-- The rest is written by `go test ./cmd/cli -run Generated -update`. -->\n"

func TestGeneratedDocsAreCurrent(t *testing.T) {
	for page, want := range map[string]string{"docs/reference.md": manifest.Reference(), "docs/cli.md": commandReference()} {
		path := filepath.Join(testenv.Root(), page)
		text, err := os.ReadFile(path)
		check(t, err)
		head, got, _ := strings.Cut(string(text), generatedMark)
		if *update {
			check(t, writeFile(path, head+generatedMark+want))
		} else if got != want {
			t.Errorf("%s is out of date; run: go test ./cmd/cli -run Generated -update", page)
		}
	}
}

func commandReference() string {
	var text strings.Builder
	for _, g := range groups() {
		fmt.Fprintf(&text, "\n### %s\n\n| Command | What it does | Flags |\n|---|---|---|\n", g.name)
		for _, v := range g.verbs {
			var flags []string
			for _, flag := range v.flags {
				flags = append(flags, "`--"+flag.Names()[0]+"`")
			}
			fmt.Fprintf(&text, "| `%s` | %s | %s |\n", g.synopsis(v), strings.ToUpper(v.usage[:1])+v.usage[1:], strings.Join(flags, ", "))
		}
	}
	return text.String()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
