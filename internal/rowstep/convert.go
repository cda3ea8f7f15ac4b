package rowstep

import (
	"encoding/json"
	"fmt"
)

// Converter applies a cursor's convert expression. nil changes nothing.
type Converter struct{ expr *Expr }

// CompileConverter compiles an expression over value. It returns nil for "".
func CompileConverter(source string) (*Converter, error) {
	if source == "" {
		return nil, nil
	}
	e, err := CompileExpr(source, "value")
	if err != nil {
		return nil, fmt.Errorf("convert: %w", err)
	}
	return &Converter{e}, nil
}

// Convert gives what is sent to a source for a bound. An open bound stays nil.
func (c *Converter) Convert(value any) (any, error) {
	if c == nil || value == nil {
		return value, nil
	}
	if n, ok := value.(json.Number); ok {
		value = Number(n)
	}
	result, err := c.expr.Eval(func(string) any { return value })
	if err != nil {
		return nil, fmt.Errorf("convert: %w", err)
	}
	return result, nil
}
