package files

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/xuri/excelize/v2"

	"silt/internal/fault"
)

// Limits on a workbook, as it unpacks. Excel itself allows a cell 32,767 characters.
const (
	maxWorkbook   = 8 << 30
	maxCell       = 4 << 20
	maxOtherParts = 512 << 20 // all but sheets and their text, such as pictures; the library holds them in memory
	largePart     = 16 << 20  // a sheet past this is unpacked to disk
)

// openWorkbook checks the limits first, because the library would unpack a cell of any size. It may put files in dir.
func openWorkbook(whole seekable, dir string) (*excelize.File, error) {
	size, err := whole.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	if archive, err := zip.NewReader(whole, size); err == nil { // the library says what else it is
		if err := checkParts(archive.File); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	options := excelize.Options{UnzipSizeLimit: maxWorkbook, UnzipXMLSizeLimit: largePart, TmpDir: dir}
	book, err := excelize.OpenReader(io.NewSectionReader(whole, 0, size), options)
	if err != nil {
		return nil, fmt.Errorf("not a readable xlsx workbook: %w", err)
	}
	return book, nil
}

func checkParts(parts []*zip.File) error {
	const saveLess = "Save the sheet in a workbook of its own, or as CSV."
	var total, others uint64
	for _, part := range parts {
		size := min(part.UncompressedSize64, maxWorkbook+1) // so that the sums cannot wrap around
		if total += size; total > maxWorkbook {
			return fault.WithHint(fmt.Errorf("it unpacks to more than %d GB, which is the limit", maxWorkbook>>30), saveLess)
		}
		name := strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))
		if !strings.HasPrefix(name, "xl/worksheets/sheet") && name != "xl/sharedstrings.xml" {
			others += size
		}
		if others > maxOtherParts {
			return fault.WithHint(fmt.Errorf("beside its sheets it holds more than %d MB, which is the limit", maxOtherParts>>20), saveLess)
		}
		holdsCells := path.Dir(name) == "xl/worksheets" || name == "xl/sharedstrings.xml"
		if holdsCells && size > maxCell && hasLongText(part) {
			return fault.WithHint(fmt.Errorf("a cell in %s is over the limit of %d MB", part.Name, maxCell>>20), "Shorten it, or save the sheet as CSV.")
		}
	}
	return nil
}

// hasLongText looks for more than maxCell bytes between two tags. It leaves any damage for the library to report.
func hasLongText(part *zip.File) bool {
	content, err := part.Open()
	if err != nil {
		return false
	}
	defer func() { _ = content.Close() }()
	text := bufio.NewReaderSize(content, maxCell)
	for err == nil {
		_, err = text.ReadSlice('<')
	}
	return errors.Is(err, bufio.ErrBufferFull)
}
