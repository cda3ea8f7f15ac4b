package lake

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"silt/internal/fault"
	"silt/internal/load"
	"silt/manifest"
)

const (
	defaultLayout = "{table_name}/{load_id}.{file_id}.{ext}"
	// mixedMark ends the id of a file that may hold rows of other loads than the one that wrote it.
	mixedMark     = "-mixed"
	loadIDPattern = `\d{9,}\.\d+`
	longestName   = 255 // bytes that file systems allow
)

// layout places a table's plain files, and recognises them.
type layout struct {
	pattern     string
	prefix      string // as far as the character after {table_name}
	placeholder *regexp.Regexp
	rest        *regexp.Regexp // matches what follows the prefix
	namesLoads  bool           // a file's load id cannot be mistaken for another part of its name
}

// fileName is what a layout's placeholders stand for.
type fileName struct {
	schema, table, loadID, fileID, ext string
}

func (n fileName) values() map[string]string {
	at, _ := load.TimeOf(n.loadID)
	values := map[string]string{
		"schema_name": n.schema, "table_name": n.table, "load_id": n.loadID, "file_id": n.fileID, "ext": n.ext,
		"H": strconv.Itoa(at.Hour()), "d": strconv.Itoa(int(at.Weekday()+6) % 7), "Q": strconv.Itoa(int(at.Month()+2) / 3),
		"dd": strings.ToLower(at.Weekday().String()[:2]),
	}
	for _, name := range []string{"timestamp", "load_package_timestamp"} {
		values[name], values[name+"_ms"] = strconv.FormatInt(at.Unix(), 10), strconv.FormatInt(at.UnixMilli(), 10)
	}
	for name, layout := range map[string]string{
		"curr_date": time.DateOnly, "YYYY": "2006", "YY": "06", "Y": "2006", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1",
		"DD": "02", "D": "2", "HH": "15", "mm": "04", "m": "4", "ss": "05", "s": "5", "dddd": "Monday", "ddd": "Mon",
	} {
		values[name] = strings.ToLower(at.Format(layout))
	}
	for digits := 1; digits <= 4; digits++ {
		values[strings.Repeat("S", digits)] = at.Format(".0000")[1 : 1+digits]
	}
	return values
}

func parseLayout(pattern string) (*layout, error) {
	if !strings.Contains(pattern, "{ext}") {
		pattern += ".{ext}"
	}
	if !strings.Contains(pattern, "{file_id}") { // or one file would overwrite another
		at := len(strings.TrimSuffix(pattern[:strings.LastIndex(pattern, "{ext}")], "."))
		pattern = pattern[:at] + ".{file_id}" + pattern[at:]
	}
	l := &layout{pattern: pattern, placeholder: regexp.MustCompile(`\{[^}]*\}`)}
	known := fileName{}.values()
	for _, found := range l.placeholder.FindAllString(pattern, -1) {
		if _, ok := known[strings.Trim(found, "{}")]; !ok {
			return nil, fmt.Errorf("unknown placeholder %s%s", found, manifest.Suggest(strings.Trim(found, "{}"), slices.Sorted(maps.Keys(known))))
		}
	}
	before, after, found := strings.Cut(pattern, "{table_name}")
	if !found || strings.Contains(strings.ReplaceAll(before, "{schema_name}", ""), "{") || after == "" || after[0] == '{' {
		return nil, fault.WithHint(errors.New("a table's files cannot be told from the others"),
			"Put {table_name} before every placeholder but {schema_name}, with a separator after it.")
	}
	if !fs.ValidPath(pattern) || strings.HasPrefix(pattern, "_dlt_") {
		return nil, errors.New("it must be a relative path within the dataset")
	}
	l.namesLoads = regexp.MustCompile(`[^}\d]\{load_id\}[./_-]`).MatchString(pattern) && !strings.Contains(pattern, "timestamp") &&
		strings.Index(pattern, "{load_id}") < strings.Index(pattern, "{file_id}")
	l.prefix = before + "{table_name}" + after[:1]
	l.rest = regexp.MustCompile("^" + l.restPattern(after[1:]) + "$")
	return l, nil
}

func (l *layout) restPattern(rest string) string {
	literals, placeholders := l.placeholder.Split(rest, -1), l.placeholder.FindAllString(rest, -1)
	var pattern strings.Builder
	pattern.WriteString(regexp.QuoteMeta(literals[0]))
	for i, placeholder := range placeholders {
		switch placeholder {
		case "{load_id}":
			pattern.WriteString(loadIDPattern)
		case "{file_id}":
			pattern.WriteString("[0-9a-f]{8,}(?:" + mixedMark + ")?")
		case "{ext}":
			pattern.WriteString(`(?:parquet|csv|jsonl)(?:\.gz)?`)
		case "{schema_name}", "{table_name}":
			pattern.WriteString("[^/]+")
		case "{MMMM}", "{MMM}", "{dddd}", "{ddd}", "{dd}":
			pattern.WriteString("[a-z]+")
		default:
			pattern.WriteString(`\d[\d-]*`)
		}
		pattern.WriteString(regexp.QuoteMeta(literals[i+1]))
	}
	return pattern.String()
}

func (l *layout) fill(pattern string, n fileName) string {
	values := n.values()
	return l.placeholder.ReplaceAllStringFunc(pattern, func(found string) string { return values[strings.Trim(found, "{}")] })
}

// owns reports whether a key that starts with a table's prefix is one of its
// files. In a folder of the table's own, so are those of an earlier layout.
func (l *layout) owns(prefix, key string) bool {
	rest := key[len(prefix):]
	return strings.HasSuffix(prefix, "/") && formatOf(key) != "" && findLoadID(rest) != "" || l.rest.MatchString(rest)
}

// loadOf is the one load whose rows a file holds, or "" if its name does not say.
// rest is its key without the table's prefix.
func (l *layout) loadOf(rest string) string {
	if !l.namesLoads || strings.Contains(rest, mixedMark) {
		return ""
	}
	return findLoadID(rest)
}

// findLoadID returns the first ten digits in a name that a fraction and then a separator follow.
func findLoadID(name string) string {
	const wholeDigits = 10
	digitsEnd := func(from int) int {
		for from < len(name) && name[from] >= '0' && name[from] <= '9' {
			from++
		}
		return from
	}
	for start := 0; start < len(name); start++ {
		dot := digitsEnd(start)
		if end := digitsEnd(dot + 1); dot-start == wholeDigits && end > dot+1 && end < len(name) && name[dot] == '.' && strings.IndexByte("./_-", name[end]) >= 0 {
			return name[start:end]
		}
		start = dot
	}
	return ""
}

// newFileID returns ten hex digits, as dlt's file ids are, that sort by place.
func newFileID(place int, mixed bool) string {
	var random [3]byte
	_, _ = rand.Read(random[:])
	if mixed {
		return fmt.Sprintf("%04x%x%s", place, random, mixedMark)
	}
	return fmt.Sprintf("%04x%x", place, random)
}

// checkName refuses a name that cannot be part of a file's name.
func checkName(kind, name string) error {
	if name == "" || strings.ContainsAny(name, "/\\\x00") || strings.HasPrefix(name, ".") {
		return fault.WithHint(fmt.Errorf("%s %q cannot be part of a file name", kind, name), "Give the %s another name.", kind)
	}
	return nil
}

// checkKey refuses beforehand what would fail after the point of no return.
func checkKey(key string) error {
	for part := range strings.SplitSeq(key, "/") {
		if len(part) > longestName {
			return fault.WithHint(fmt.Errorf("the file name %s is longer than %d bytes", part, longestName), "Use shorter names, or lower max_table_nesting.")
		}
	}
	return nil
}
