package runner

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"silt/internal/fault"
	"silt/manifest"
)

// Trace is the record of an entity's last run on this machine.
type Trace struct {
	Name    string          `json:"name"`
	Started time.Time       `json:"started_at"`
	Seconds float64         `json:"seconds"`
	Error   string          `json:"error,omitempty"`
	Report  json.RawMessage `json:"report"` // what the run returned
	// Checks are the results of the last run that made any.
	Checks json.RawMessage `json:"checks,omitempty"`
}

// ErrNoTrace means that an entity has not run here since the last clean.
var ErrNoTrace = errors.New("has not run here")

func (p *Project) tracePath(kind manifest.Entity, name string) string {
	return filepath.Join(p.env.Dir, "traces", kind.Section(), name+".json")
}

// saveTrace records a run. A trace that cannot be written is no reason to fail it.
func (p *Project) saveTrace(kind manifest.Entity, name string, started time.Time, report any, failure error) {
	trace := Trace{Name: name, Started: started.UTC(), Seconds: time.Since(started).Seconds()}
	if failure != nil {
		trace.Error = p.Redact(failure.Error())
	}
	var err error
	if trace.Report, err = p.redactedJSON(report); err == nil {
		var own struct{ Checks json.RawMessage }
		if previous, err := p.Trace(kind, name); json.Unmarshal(trace.Report, &own) == nil && own.Checks != nil {
			trace.Checks = own.Checks
		} else if err == nil {
			trace.Checks = previous.Checks
		}
		text, _ := json.Marshal(trace)
		err = replaceFile(p.tracePath(kind, name), text, 0o600)
	}
	if err != nil {
		p.env.Log.Warn("the trace was not saved", "error", err)
	}
}

// redactedJSON masks each text of a value on its own, so that the result is still JSON.
func (p *Project) redactedJSON(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	return jsonText.ReplaceAllFunc(text, func(quoted []byte) []byte {
		var plain string
		if quoted[len(quoted)-1] == ':' || json.Unmarshal(quoted, &plain) != nil {
			return quoted
		}
		masked, _ := json.Marshal(p.Redact(plain))
		return masked
	}), err
}

// jsonText matches a string, with the colon that makes it a key.
var jsonText = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)

// Trace returns the last run of a pipeline or a transformation.
func (p *Project) Trace(kind manifest.Entity, name string) (*Trace, error) {
	name, err := p.Name(kind, name)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(p.tracePath(kind, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.WithHint(fmt.Errorf("%s %s %w", kind, name, ErrNoTrace), "Run `silt %s %s run`.", kind, name)
	}
	trace := &Trace{}
	if err == nil {
		err = json.Unmarshal(text, trace)
	}
	return trace, err
}

// replaceFile writes a file so that readers see the old text or the new.
func replaceFile(path string, text []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	partial := path + "." + rand.Text()
	defer func() { _ = os.Remove(partial) }()
	if err := os.WriteFile(partial, text, mode); err != nil {
		return err
	}
	return os.Rename(partial, path)
}
