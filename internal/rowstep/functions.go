package rowstep

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm/runtime"
)

var functionNames = []string{"sha256", "from_epoch", "to_epoch"}

func functions() []expr.Option {
	return []expr.Option{
		unary("sha256", func(v any) (any, error) { return digest(fmt.Sprint(v)), nil }),
		unary("from_epoch", fromEpoch),
		unary("to_epoch", toEpoch),
		arithmetic("+", runtime.Add, func(a, b int) bool { return (a+b > a) == (b > 0) }),
		arithmetic("-", runtime.Subtract, func(a, b int) bool { return (a-b < a) == (b > 0) }),
		arithmetic("*", runtime.Multiply, func(a, b int) bool {
			return a == 0 || a*b/a == b && (a != -1 || b != math.MinInt)
		}),
	}
}

// unary defines a function of one argument that passes nil through.
func unary(name string, f func(any) (any, error)) expr.Option {
	return expr.Function(name, func(args ...any) (any, error) {
		if args[0] == nil {
			return nil, nil
		}
		return f(args[0])
	}, new(func(any) any))
}

func arithmetic(operator string, apply func(a, b any) any, fits func(a, b int) bool) expr.Option {
	return expr.Function(operator, func(args ...any) (any, error) {
		a, aIsInt := whole(args[0])
		b, bIsInt := whole(args[1])
		if aIsInt && bIsInt && !fits(a, b) {
			return nil, fmt.Errorf("%d %s %d does not fit in 64 bits", a, operator, b)
		}
		return apply(args[0], args[1]), nil
	})
}

func whole(v any) (int, bool) {
	if n, ok := v.(int64); ok {
		return int(n), true
	}
	n, ok := v.(int)
	return n, ok
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func fromEpoch(v any) (any, error) {
	seconds, err := strconv.ParseFloat(fmt.Sprint(v), 64)
	if err != nil || math.IsNaN(seconds) || math.Abs(seconds) > 253402300799 {
		return nil, errors.New("from_epoch takes seconds since 1970, up to the year 9999")
	}
	wholeSeconds, fraction := math.Modf(seconds)
	return time.Unix(int64(wholeSeconds), int64(math.Round(fraction*1e6))*1000).UTC(), nil
}

func toEpoch(v any) (any, error) {
	if t, ok := v.(time.Time); ok {
		return int(t.Unix()), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", time.DateTime, time.DateOnly} {
		if t, err := time.Parse(layout, fmt.Sprint(v)); err == nil {
			return int(t.Unix()), nil
		}
	}
	return nil, errors.New("to_epoch takes a date or an ISO 8601 timestamp")
}
