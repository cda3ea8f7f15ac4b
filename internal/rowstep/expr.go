package rowstep

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
)

// mark is put before every name, so that a column may be called count, type or
// date like one of expr's functions.
const mark = "."

// Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	source  string
	program *vm.Program
	names   []string // the variables that it reads
	slots   []string // their keys in the environment
	path    []string // set if the expression is nothing but a path, such as a.b
}

// CompileExpr compiles an expression. If names are given, it may read no others.
func CompileExpr(source string, names ...string) (*Expr, error) {
	var r rewriter
	options := append(functions(), expr.AllowUndefinedVariables(), expr.Patch(&r))
	program, err := expr.Compile(source, options...)
	if r.err != nil {
		err = r.err
	}
	if err != nil {
		return nil, fmt.Errorf("expression %q: %w", source, oneLine(err))
	}
	e := &Expr{source: source, program: program, path: pathOf(program.Node())}
	ast.Find(program.Node(), func(node ast.Node) bool {
		if id, ok := node.(*ast.IdentifierNode); ok && !slices.Contains(r.declared, id.Value) {
			if name, marked := strings.CutPrefix(id.Value, mark); marked && !slices.Contains(e.names, name) {
				e.names, e.slots = append(e.names, name), append(e.slots, id.Value)
			}
		}
		return false
	})
	for _, name := range e.names {
		if len(names) > 0 && !slices.Contains(names, name) {
			return nil, fmt.Errorf("expression %q: unknown name %s; it may use %s", source, name, strings.Join(names, ", "))
		}
	}
	return e, nil
}

// Eval runs the expression, asking lookup only for the variables that it reads.
func (e *Expr) Eval(lookup func(name string) any) (any, error) {
	return e.run(new(vm.VM), make(map[string]any, len(e.names)), lookup)
}

// Test runs an expression that must give true or false. nil counts as false.
func (e *Expr) Test(lookup func(name string) any) (bool, error) {
	return e.truth(e.Eval(lookup))
}

func (e *Expr) run(machine *vm.VM, variables map[string]any, lookup func(string) any) (any, error) {
	for i, name := range e.names {
		variables[e.slots[i]] = lookup(name)
	}
	result, err := machine.Run(e.program, variables)
	if err != nil {
		return nil, fmt.Errorf("expression %q: %w", e.source, oneLine(err))
	}
	return result, nil
}

func (e *Expr) truth(result any, err error) (bool, error) {
	truth, ok := result.(bool)
	if err == nil && !ok && result != nil {
		err = fmt.Errorf("expression %q gives %T, not true or false", e.source, result)
	}
	return truth, err
}

// oneLine drops the excerpt that expr draws under a message.
func oneLine(err error) error {
	located, ok := errors.AsType[*file.Error](err)
	if !ok {
		return err
	}
	if strings.Contains(located.Message, "<nil>") {
		return fmt.Errorf("%s (a missing or null value needs a default, as in x ?? 0, or ?. in a path)", located.Message)
	}
	return fmt.Errorf("%s (at character %d)", located.Message, located.From+1)
}

// rewriter marks names, and makes integer arithmetic fail where it would wrap around.
type rewriter struct {
	declared []string
	err      error
}

func (r *rewriter) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		n.Value = mark + n.Value
	case *ast.VariableDeclaratorNode:
		n.Name = mark + n.Name
		r.declared = append(r.declared, n.Name)
	case *ast.MemberNode:
		id, _ := n.Node.(*ast.IdentifierNode)
		if id == nil || id.Value != mark+"$env" {
			return
		}
		if key, ok := n.Property.(*ast.StringNode); ok {
			ast.Patch(node, &ast.IdentifierNode{Value: mark + key.Value})
		} else {
			r.err = errors.New("$env takes a name in quotes")
		}
	case *ast.CallNode:
		if id, ok := n.Callee.(*ast.IdentifierNode); ok {
			id.Value = strings.TrimPrefix(id.Value, mark)
			if !slices.Contains(functionNames, id.Value) {
				r.err = fmt.Errorf("unknown function %s", id.Value)
			}
		}
	case *ast.BinaryNode:
		if n.Operator == "+" || n.Operator == "-" || n.Operator == "*" {
			ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: n.Operator}, Arguments: []ast.Node{n.Left, n.Right}})
		}
	}
}

func pathOf(node ast.Node) []string {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return []string{strings.TrimPrefix(n.Value, mark)}
	case *ast.ChainNode:
		return pathOf(n.Node)
	case *ast.MemberNode:
		key, ok := n.Property.(*ast.StringNode)
		if path := pathOf(n.Node); ok && path != nil {
			return append(path, key.Value)
		}
	}
	return nil
}
