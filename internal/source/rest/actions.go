package rest

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"silt/internal/record"
	"silt/internal/rowstep"
	"silt/manifest"
)

// action is a compiled entry of response_actions.
type action struct {
	manifest.ResponseAction
	when *rowstep.Expr
}

func (c *client) compileActions(configs []manifest.ResponseAction) (actions []action, err error) {
	for i, config := range configs {
		a := action{ResponseAction: config}
		switch {
		case !slices.Contains([]string{"ignore", "retry", "fail"}, a.Action):
			c.log.Warn("a response action other than ignore, retry or fail does nothing", "action", a.Action)
			continue
		case a.When != "":
			a.when, err = rowstep.CompileExpr(a.When, "status", "headers", "body", "text")
		case a.StatusCode == 0 && a.Content == "":
			err = errors.New("it needs status_code, content or when")
		}
		if err != nil {
			return nil, fmt.Errorf("response_actions[%d]: %w", i, err)
		}
		actions = append(actions, a)
	}
	return actions, nil
}

// matchActions returns what the first matching action says, or "".
func matchActions(actions []action, reply *response) (string, error) {
	for _, a := range actions {
		if a.StatusCode != 0 && a.StatusCode != reply.status || !bytes.Contains(reply.body, []byte(a.Content)) {
			continue
		}
		if a.when == nil {
			return a.Action, nil
		}
		holds, err := a.when.Test(reply.variable)
		if holds {
			return a.Action, nil
		}
		// An error page rarely has the shape that the condition expects, and its status says more.
		if err != nil && reply.status < http.StatusBadRequest && reply.status != http.StatusNoContent {
			return "", fmt.Errorf("response_actions: %w", err)
		}
	}
	return "", nil
}

func (r *response) variable(name string) any {
	switch name {
	case "status":
		return r.status
	case "text":
		return record.Borrow(r.body)
	case "headers":
		headers := map[string]any{}
		for name, lines := range r.header {
			headers[strings.ToLower(name)] = strings.Join(lines, ", ")
		}
		return headers
	}
	if body, err := r.parse(); err == nil {
		return rowstep.Value(body, 0)
	}
	return map[string]any{}
}
