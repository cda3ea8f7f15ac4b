package datasets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"

	"silt/internal/fault"
	"silt/internal/result"
)

// excelDigits is how many significant digits a spreadsheet keeps of a number.
const excelDigits = 15

func (r *Reader) writeWorkbook(ctx context.Context, path string, sheets []Sheet) (total int64, err error) {
	book := excelize.NewFile()
	defer func() { err = errors.Join(err, book.Close()) }()
	for i, sheet := range sheets {
		name := sheetName(sheet.Name, i)
		if i == 0 {
			err = book.SetSheetName(book.GetSheetName(0), name)
		} else {
			_, err = book.NewSheet(name)
		}
		if err != nil {
			return 0, err
		}
		rows, err := r.writeSheet(ctx, book, name, sheet.SQL)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", sheet.Name, err)
		}
		total += rows
	}
	return total, book.SaveAs(path)
}

// sheetName fits a table's name into a worksheet's, and keeps cut names apart.
func sheetName(table string, index int) string {
	runes := []rune(table)
	if len(runes) <= excelize.MaxSheetNameLength {
		return table
	}
	suffix := "~" + strconv.Itoa(index+1)
	return string(runes[:excelize.MaxSheetNameLength-len(suffix)]) + suffix
}

func (r *Reader) writeSheet(ctx context.Context, book *excelize.File, name, query string) (int64, error) {
	rows, err := r.DB.QueryContext(ctx, r.Exact(ctx, query))
	if err != nil {
		return 0, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return 0, err
	}
	stream, err := book.NewStreamWriter(name)
	if err != nil {
		return 0, err
	}
	header, styles := make([]any, len(columns)), make([]int, len(columns))
	for i, c := range columns {
		header[i] = c.Name()
		if format, ok := dateFormats[c.DatabaseTypeName()]; ok {
			if styles[i], err = book.NewStyle(&excelize.Style{CustomNumFmt: &format.excel}); err != nil {
				return 0, err
			}
			err = stream.SetColWidth(i+1, i+1, float64(len(format.excel)+2))
		}
	}
	if err := errors.Join(err, stream.SetRow("A1", header)); err != nil {
		return 0, err
	}
	line := 1
	for row, err := range result.Rows(rows) {
		if line++; err == nil && line > excelize.TotalRows {
			err = fault.WithHint(fmt.Errorf("a worksheet holds at most %d rows", excelize.TotalRows-1), "Export CSV or Parquet, or fewer rows with --query.")
		}
		for i := 0; i < len(row) && err == nil; i++ {
			if row[i], err = cell(row[i], columns[i].DatabaseTypeName(), styles[i]); err != nil {
				err = fmt.Errorf("row %d, column %s: %w", line-1, columns[i].Name(), err)
			}
		}
		if err == nil {
			err = stream.SetRow("A"+strconv.Itoa(line), row)
		}
		if err != nil {
			return 0, err
		}
	}
	return int64(line - 1), errors.Join(rows.Err(), stream.Flush())
}

var dateFormats = map[string]struct{ layout, excel string }{
	"DATE":        {time.DateOnly, "yyyy-mm-dd"},
	"TIMESTAMP":   {time.DateTime, "yyyy-mm-dd hh:mm:ss"},
	"TIMESTAMPTZ": {time.DateTime + "-07:00", "yyyy-mm-dd hh:mm:ss"},
}

// cell returns a value as a spreadsheet holds it exactly: text where no other type would.
func cell(value any, duckType string, style int) (any, error) {
	switch v := value.(type) {
	case nil, bool:
		return v, nil
	case json.Number:
		digits := strings.Trim(strings.ReplaceAll(v.String(), ".", ""), "-0")
		if len(digits) <= excelDigits || duckType == "DOUBLE" {
			return v.Float64()
		}
	case string:
		t, err := time.Parse(dateFormats[duckType].layout, v)
		if style != 0 && err == nil && t.Year() > 1900 && t.Nanosecond()%int(time.Millisecond) == 0 {
			return excelize.Cell{StyleID: style, Value: t.UTC()}, nil
		}
	}
	text := result.Text(value)
	if len(text) > excelize.TotalCellChars && len(utf16.Encode([]rune(text))) > excelize.TotalCellChars {
		return nil, fault.WithHint(fmt.Errorf("a cell holds at most %d characters", excelize.TotalCellChars), "Export CSV or Parquet, or leave the column out with --query.")
	}
	return text, nil
}
