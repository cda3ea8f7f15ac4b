package files_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"silt/internal/duck"
	"silt/internal/env"
)

func TestTheValuesOfARecordAreLimitedByMemory(t *testing.T) {
	const items = 1<<20 + 1
	db, err := duck.Open(env.New("", t.TempDir()))
	must(t, err)
	defer func() { must(t, db.Close()) }()
	for _, name := range []string{"a.jsonl", "a.parquet"} {
		p := project(t, "", map[string][]byte{name: nil})
		must(t, db.Run(t.Context(), fmt.Sprintf("COPY (SELECT repeat([0], %d) AS l) TO %s", items, duck.Literal(filepath.Join(p.Dir, "in", name)))))
		p.Environ = []string{"RUNTIME__MEMORY_LIMIT=100MB"}
		p.Fail(name+":1", "values, which is the limit", "raise runtime.memory_limit")
		p.Environ = []string{"RUNTIME__MEMORY_LIMIT=300MB"}
		p.Run()
		p.Want("SELECT count(*) FROM t__l", fmt.Sprint(items))
	}
}

// workbookWith has the cells a and QQQ, with something else in the place of the second.
func workbookWith(t *testing.T, cell string) []byte {
	book := excelize.NewFile()
	must(t, book.SetSheetCol("Sheet1", "A1", &[]string{"a", "QQQ"}))
	saved, err := book.WriteToBuffer()
	must(t, err)
	parts, err := zip.NewReader(bytes.NewReader(saved.Bytes()), int64(saved.Len()))
	must(t, err)
	var changed bytes.Buffer
	archive := zip.NewWriter(&changed)
	for _, part := range parts.File {
		from, err := part.Open()
		must(t, err)
		content, err := io.ReadAll(from)
		must(t, err)
		to, err := archive.Create(part.Name)
		must(t, err)
		_, err = to.Write(bytes.ReplaceAll(content, []byte("QQQ"), []byte(cell)))
		must(t, err)
	}
	must(t, archive.Close())
	return changed.Bytes()
}

func TestACellHasALimit(t *testing.T) {
	project(t, "", map[string][]byte{"a.xlsx": workbookWith(t, strings.Repeat("x", 5<<20))}).Fail("a.xlsx", "a cell in", "4 MB")

	// Text that no cell uses makes the part so large that it is read from disk.
	unused := strings.Repeat("</t></si><si><t>"+strings.Repeat("y", 1<<20), 20)
	p := project(t, "", map[string][]byte{"a.xlsx": workbookWith(t, strings.Repeat("x", 1<<20)+unused)})
	p.Run()
	p.Want("SELECT length(a) FROM t", "1048576")
}
