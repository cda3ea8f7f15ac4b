package csv

import (
	"strings"

	"silt/internal/record"
)

// respellNumber turns a number written with a decimal mark, and perhaps with
// its thousands set apart, into JSON's spelling.
func respellNumber(dst []byte, text string, mark byte) ([]byte, bool) {
	start := len(dst)
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		dst, text = append(dst, '-'), rest
	}
	whole, fraction, hasFraction := strings.Cut(text, string(mark))
	digits, groups := 0, 0
	for _, r := range whole {
		switch {
		case r >= '0' && r <= '9':
			dst, digits = append(dst, byte(r)), digits+1
		case (r == '.' || r == ',' || r == '\'' || r == '\u00a0' || r == '\u202f' || r == ' ' && hasFraction) && whole[0] != '0' && (digits == 3 || groups == 0 && digits > 0 && digits < 3):
			digits, groups = 0, groups+1
		case groups == 0 && !hasFraction && strings.ContainsRune("eE+-", r):
			dst = append(dst, byte(r))
		default:
			return dst, false
		}
	}
	if hasFraction {
		dst = append(append(dst, '.'), fraction...)
	}
	_, ok := record.ParseNumber(record.Borrow(dst[start:]))
	return dst, ok && (groups == 0 || digits == 3)
}

// numberFit says what a column's cells are if they are read with one decimal mark.
type numberFit struct {
	failed    bool // some cell is no number
	fractions bool // some cell is no integer
	wide      bool // some integer is past 64 bits
	inexact   bool // some cell is too much for a double
	vast      bool // some integer is past 38 digits
	grouped   bool // some cell has two separators, as an IP address has too
}

func (f *numberFit) add(cell string, mark byte) {
	if f.failed {
		return
	}
	n, ok := record.ParseNumber(cell)
	if !ok || mark == ',' && !n.Integer {
		var buffer [48]byte
		spelled, respelled := respellNumber(buffer[:0], cell, mark)
		if n, ok = record.ParseNumber(string(spelled)); !respelled {
			f.failed = true
			return
		}
		f.grouped = f.grouped || n.Integer && strings.Count(cell, ".")+strings.Count(cell, ",") > 1
	}
	_, fits := n.Int64()
	_, exact := n.Float64()
	f.fractions, f.inexact = f.fractions || !n.Integer, f.inexact || !exact
	f.wide, f.vast = f.wide || n.Integer && !fits, f.vast || n.Count+n.Exp > 38
	f.failed = !ok
}
