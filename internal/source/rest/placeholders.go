package rest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"silt/internal/fault"
	"silt/internal/record"
	"silt/internal/source"
	"silt/manifest"
)

const (
	parentPrefix = "resources."
	cursorPrefix = "incremental."

	startValue   = cursorPrefix + "start_value"
	lastValue    = cursorPrefix + "last_value"
	initialValue = cursorPrefix + "initial_value"
	endValue     = cursorPrefix + "end_value"
)

// compileTemplates parses all of an endpoint that may hold placeholders, and so
// learns the resource's parent and cursor.
func (r *resource) compileTemplates(config manifest.Endpoint, sourceCursor *manifest.Incremental) (err error) {
	params, resolved, err := r.sortParams(config)
	if err != nil {
		return err
	}
	compile := func(text string) (template, error) {
		t, err := parseTemplate(text)
		if err == nil {
			err = r.bind(t, cmp.Or(r.hints.Incremental, sourceCursor) != nil)
		}
		return t, err
	}
	if err := r.compilePath(cmp.Or(config.Path, r.name), params, resolved); err != nil {
		return fmt.Errorf("path: %w", err)
	}
	if err := r.bind(r.endpoint.path, cmp.Or(r.hints.Incremental, sourceCursor) != nil); err != nil {
		return fmt.Errorf("path: %w", err)
	}
	_, isText := config.Data.(string)
	_, isForm := config.Data.(map[string]any)
	if config.Data != nil && (config.JSON != nil || !isText && !isForm) {
		return errors.New("data must be a mapping or text, and cannot go with json")
	}
	headers := map[string]any{}
	for name, value := range config.Headers {
		headers[name] = value
	}
	tree := func(key string, value any) any {
		r.client.secrets.addNamed("", value)
		compiled, problem := compileTree(value, compile)
		if problem != nil && err == nil {
			err = fmt.Errorf("%s: %w", key, problem)
		}
		return compiled
	}
	e := &r.endpoint
	e.params, e.headers, e.data = tree("params", params), tree("headers", headers), tree("data", config.Data)
	if config.JSON != nil {
		e.json = tree("json", config.JSON)
	}
	return err
}

// sortParams turns cursor parameters into placeholders, and sets aside those of type resolve.
func (r *resource) sortParams(config manifest.Endpoint) (params map[string]any, resolved map[string]string, err error) {
	params, resolved = map[string]any{}, map[string]string{}
	var cursors []*manifest.Incremental
	for _, p := range config.Params {
		switch {
		case p.Type == "incremental":
			params[p.Name], cursors = "{"+startValue+"}", append(cursors, p.Cursor)
		case p.Type == "resolve" && p.Resource != "" && p.Field != "":
			resolved[p.Name] = parentPrefix + p.Resource + "." + p.Field
		case p.Type == "" && p.Resource == "" && p.Field == "":
			params[p.Name] = p.Value
		default:
			return nil, nil, fmt.Errorf("params: %s: a parent's field takes type: resolve, resource and field", p.Name)
		}
	}
	if c := config.Incremental; c != nil {
		cursors = append(cursors, &c.Incremental)
		for name, placeholder := range map[string]string{c.StartParam: startValue, c.EndParam: endValue} {
			if name != "" {
				params[name] = "{" + placeholder + "}"
			}
		}
	}
	if len(cursors) > 1 {
		return nil, nil, errors.New("an endpoint takes one cursor, in params or under incremental")
	}
	if len(cursors) == 1 {
		r.hints.Incremental = cursors[0]
	}
	return params, resolved, nil
}

// compilePath moves the parameters that the path names into it.
func (r *resource) compilePath(text string, params map[string]any, resolved map[string]string) error {
	written, err := parseTemplate(text)
	if err != nil {
		return err
	}
	r.singleEntity = endsInPlaceholder(written)
	var path template
	var moved []string
	for _, p := range written {
		value, isParam := params[p.name]
		inner, _ := parseTemplate(spell(value))
		switch moved = append(moved, p.name); {
		case resolved[p.name] != "":
			p.name = resolved[p.name]
		case !isParam:
		case inner.alone():
			p.name = inner[0].name
		default:
			text, err := p.expand(params)
			if err == nil && !isAbsolute(text) {
				text, err = escapePath(text)
			}
			if p = (piece{text: text}); err != nil {
				return fmt.Errorf("a parameter %w", err)
			}
		}
		if n := len(path) - 1; n >= 0 && p.name == "" && path[n].name == "" {
			path[n].text += p.text
		} else {
			path = append(path, p)
		}
	}
	for _, name := range moved {
		delete(params, name)
		delete(resolved, name)
	}
	if len(resolved) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(resolved)))
		return fault.WithHint(fmt.Errorf("the resolve parameter %s does not appear in it", name), "To send it in the query, write %s: \"{%s}\".", name, resolved[name])
	}
	// An origin that is written out is configured; one that a parent supplies is not.
	if len(path) > 0 && isAbsolute(path[0].text) && (len(path) == 1 || strings.Count(path[0].text, "/") > 2) {
		u, err := parseURL(path[0].text)
		if err != nil {
			return err
		}
		r.endpoint.home = originOf(u)
	}
	r.endpoint.path = path
	return nil
}

// bind checks the placeholders of a template and notes the parent's fields.
func (r *resource) bind(t template, hasCursor bool) error {
	for _, p := range t {
		reference, ofParent := strings.CutPrefix(p.name, parentPrefix)
		parent, field, _ := strings.Cut(reference, ".")
		switch {
		case p.name == "":
		case slices.Contains([]string{startValue, lastValue, initialValue, endValue}, p.name):
			if !hasCursor {
				return fmt.Errorf("{%s} needs the endpoint's incremental", p.name)
			}
		case !ofParent || field == "":
			return fault.WithHint(fmt.Errorf("unknown placeholder {%s}", p.name),
				"Use {resources.NAME.FIELD} or {incremental.start_value}, or write {{ and }} for literal braces.")
		case r.parent != "" && r.parent != parent:
			return fmt.Errorf("a resource has one parent, not both %s and %s", r.parent, parent)
		default:
			path, err := compilePath(field)
			if err != nil {
				return err
			}
			r.parent, r.fields[p.name] = parent, path
		}
	}
	return nil
}

// parentRow is what a listing needs of its parent. It shares no memory with the parent's page.
type parentRow struct {
	values    values
	scope     string // of the cursor: the values that the placeholders take
	inherited []record.Token
}

func (r *resource) takeFromParent(row *record.Row) (parentRow, error) {
	p := parentRow{values: values{}}
	var scope []byte
	for _, name := range slices.Sorted(maps.Keys(r.fields)) {
		i := r.fields[name].first(row)
		if i < 0 {
			return p, missingField(r.name, r.fields[name].text, row)
		}
		p.values[name], scope = row.Value(i), append(row.AppendJSON(scope, i), ',')
	}
	p.scope = string(scope[:len(scope)-1])
	for _, field := range r.includes {
		i := row.Member(0, field)
		if i < 0 {
			return p, missingField(r.name, field, row)
		}
		start := len(p.inherited)
		p.inherited = appendTokens(p.inherited, row.Tokens[i:row.Next(i)], i)
		p.inherited[start].Key = "_" + r.parent + "_" + field
	}
	for i := range p.inherited {
		t := &p.inherited[i]
		t.Key, t.Text = strings.Clone(t.Key), strings.Clone(t.Text)
	}
	return p, nil
}

func missingField(child, field string, row *record.Row) error {
	var keys []string
	for _, i := range children(row, 0) {
		keys = append(keys, row.Tokens[i].Key)
	}
	return fault.WithHint(fmt.Errorf("row %d has no field %s, which %s needs", row.Line, field, child),
		"Its fields are: %s.", strings.Join(keys[:min(len(keys), 40)], ", "))
}

// addBounds gives the cursor's placeholders their values.
func (r *resource) addBounds(v values, bounds source.Range) (err error) {
	start, end := bounds.Bounds()
	for name, value := range map[string]any{startValue: start, lastValue: start, initialValue: bounds.Initial(), endValue: end} {
		if v[name], err = r.convert.Convert(value); err != nil {
			return err
		}
	}
	return nil
}
