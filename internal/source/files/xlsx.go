package files

import (
	"cmp"
	stdcsv "encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"silt/internal/csv"
	"silt/internal/fault"
)

// readSheet spells a sheet's cells as CSV, so that its title, header and types
// are found in the same way.
func (in *input) readSheet(whole seekable) error {
	book, err := openWorkbook(whole, in.env.Dir)
	if err != nil {
		return in.wrap(err)
	}
	defer func() { _ = book.Close() }()
	sheet, err := chooseSheet(book, in.resource.options.Sheet)
	if err != nil || sheet == "" {
		return in.wrap(err)
	}
	reader, writer := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = writer.CloseWithError(spellSheet(book, sheet, writer))
	}()
	defer func() { _ = reader.Close(); <-done }()
	o := in.csvOptions()
	o.Delimiter, o.PadShortRows, o.Decimal = ',', true, '.'
	return csv.Read(reader, in.name+" ("+sheet+")", o, in.emit)
}

// chooseSheet returns "" for a workbook without data.
func chooseSheet(book *excelize.File, wanted string) (string, error) {
	names := book.GetSheetList()
	if wanted != "" {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), wanted) }); i >= 0 {
			return names[i], nil
		}
		return "", fault.WithHint(fmt.Errorf("it has no sheet %q", wanted), "Its sheets are: %s.", strings.Join(names, ", "))
	}
	if len(names) > 1 {
		names = slices.DeleteFunc(names, func(name string) bool { return !hasData(book, name) })
	}
	if len(names) > 1 {
		return "", fault.WithHint(errors.New("several of its sheets have data"), "Set `sheet` to one of: %s.", strings.Join(names, ", "))
	}
	return cmp.Or(names...), nil
}

func hasData(book *excelize.File, sheet string) bool {
	rows, err := book.Rows(sheet)
	if err != nil {
		return false
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if cells, err := rows.Columns(); err != nil || len(cells) > 0 {
			return true
		}
	}
	return false
}

// dateMark starts the text of a cell whose number is a date. The library's
// stream gives a cell's value or its formatted text but not its type, so the
// sheet is streamed in both ways, with every date format changed to this one.
const dateMark = "\uf8ff"

func spellSheet(book *excelize.File, sheet string, out io.Writer) error {
	markDates(book)
	properties, err := book.GetWorkbookProps()
	if err != nil {
		return err
	}
	from1904 := properties.Date1904 != nil && *properties.Date1904
	values, err := book.Rows(sheet)
	if err != nil {
		return err
	}
	defer func() { _ = values.Close() }()
	texts, err := book.Rows(sheet)
	if err != nil {
		return err
	}
	defer func() { _ = texts.Close() }()
	writer := stdcsv.NewWriter(out)
	for values.Next() && texts.Next() {
		cells, err := values.Columns(excelize.Options{RawCellValue: true})
		shown, shownErr := texts.Columns()
		if err = cmp.Or(err, shownErr); err != nil {
			return err
		}
		for i := range min(len(cells), len(shown)) {
			cells[i] = spellCell(cells[i], shown[i], from1904)
		}
		if err := writer.Write(cells); err != nil {
			return err
		}
	}
	writer.Flush()
	return cmp.Or(values.Error(), writer.Error())
}

func markDates(book *excelize.File) {
	notCodes, codes := regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|[\\_*].`), "ymdhsYMDHS"
	marked, err := book.NewStyle(&excelize.Style{CustomNumFmt: new(`"` + dateMark + `"0`)})
	if err != nil {
		return
	}
	formats := book.Styles.CellXfs.Xf
	for i := range formats[:marked] {
		style, err := book.GetStyle(i)
		id := 0
		if formats[i].NumFmtID != nil {
			id = *formats[i].NumFmtID
		}
		isDate := id >= 14 && id <= 22 || id >= 27 && id <= 36 || id >= 45 && id <= 47 || id >= 50 && id <= 58
		if err == nil && style.CustomNumFmt != nil {
			isDate = strings.ContainsAny(notCodes.ReplaceAllString(*style.CustomNumFmt, ""), codes)
		}
		if formats[i].NumFmtID = nil; isDate {
			formats[i].NumFmtID = formats[marked].NumFmtID
		}
	}
}

func spellCell(value, shown string, from1904 bool) string {
	if value == shown {
		return value
	}
	number, err := strconv.ParseFloat(value, 64)
	switch {
	case shown == "TRUE" || shown == "FALSE":
		return shown
	case err != nil || !strings.Contains(shown, dateMark):
		return value
	case number >= 0 && number < 1:
		return time.UnixMilli(int64(number*86_400_000 + 0.5)).UTC().Format("15:04:05.999")
	}
	day, err := excelize.ExcelDateToTime(math.Floor(number), from1904)
	if err != nil {
		return value
	}
	if number == math.Floor(number) {
		return day.Format(time.DateOnly)
	}
	return day.Add(time.Duration((number - math.Floor(number)) * float64(24*time.Hour)).Round(time.Millisecond)).Format("2006-01-02T15:04:05.999")
}
