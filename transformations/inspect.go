package transformations

import (
	"context"
	"slices"

	"silt/cache"
)

// Info describes a transformation and how far it has come.
type Info struct {
	Name    string               `json:"name"`
	Engine  string               `json:"engine"`
	Cache   string               `json:"cache"`
	Folder  string               `json:"folder"`
	Steps   []StepInfo           `json:"steps"`
	Inputs  []cache.InputStatus  `json:"inputs"`
	Outputs []cache.OutputStatus `json:"outputs"`
}

// Info reads the steps and the datasets.
func (t *Transformation) Info(ctx context.Context) (*Info, error) {
	info := &Info{Name: t.Config.Name, Engine: t.Config.Engine, Cache: t.Cache.Config.Name, Folder: t.shown(t.Dir())}
	return info, t.within(ctx, cache.InMemory, func(s *cache.Session, e engine) (err error) {
		info.Steps = append([]StepInfo{}, e.steps()...)
		if info.Inputs, err = s.Inputs(ctx); err == nil {
			info.Outputs, err = s.Outputs(ctx, e.fingerprints())
		}
		return err
	})
}

// Validate reads the steps and opens no dataset. A transformation with no steps yet is valid.
func (t *Transformation) Validate(ctx context.Context) error {
	return t.within(ctx, cache.InMemory, func(_ *cache.Session, e engine) error {
		if len(e.steps()) == 0 {
			return nil
		}
		return t.requireOutputs(e)
	})
}

// VerifyInputs fails unless the inputs have every table that the manifest and the steps name.
func (t *Transformation) VerifyInputs(ctx context.Context) (inputs []cache.InputStatus, err error) {
	err = t.within(ctx, cache.InMemory, func(s *cache.Session, e engine) error {
		if inputs, err = s.VerifyInputs(ctx); err == nil {
			_, err = e.inputs(ctx)
		}
		return err
	})
	return inputs, err
}

// VerifyOutputs fails unless every output can be reached and has a step. Where
// all steps are SQL or Arrow steps, it also checks the columns and dispositions.
func (t *Transformation) VerifyOutputs(ctx context.Context) (outputs []cache.OutputStatus, err error) {
	err = t.within(ctx, cache.InMemory, func(s *cache.Session, e engine) error {
		if err := t.requireOutputs(e); err != nil {
			return err
		}
		if outputs, err = s.Outputs(ctx, e.fingerprints()); err != nil {
			return err
		}
		if t.Config.Engine != "arrow" || slices.ContainsFunc(e.steps(), func(step StepInfo) bool { return step.Kind != sqlKind && step.Kind != arrowKind }) {
			return nil
		}
		return s.Rehearse(ctx, func() (map[string]*cache.Result, error) { return e.build(ctx, t.outputs()) })
	})
	return outputs, err
}

// Verification compares the outputs with a full refresh over the loads that they have received.
type Verification struct {
	Transformation string             `json:"transformation"`
	Equal          bool               `json:"equal"`
	Tables         []cache.Comparison `json:"tables"`
	PendingLoads   int                `json:"pending_loads"` // left out of the comparison
}

// Verify computes the outputs from scratch, and writes to no dataset and not to the cache.
func (t *Transformation) Verify(ctx context.Context) (*Verification, error) {
	v := &Verification{Transformation: t.Config.Name, Tables: []cache.Comparison{}}
	unlock, err := t.Cache.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	for i := range t.Cache.Config.Outputs {
		err := t.within(ctx, cache.InMemory, func(s *cache.Session, e engine) error {
			if err := t.requireOutputs(e); err != nil {
				return err
			}
			plan, pending, err := s.Replay(ctx, i)
			if v.PendingLoads = max(v.PendingLoads, pending); err != nil || plan == nil {
				return err
			}
			results, err := e.build(ctx, t.outputs(plan.Targets...))
			if err != nil {
				return err
			}
			tables, err := s.Compare(ctx, results)
			v.Tables = append(v.Tables, tables...)
			return explain(ctx, e, err)
		})
		if err != nil {
			return nil, err
		}
	}
	v.Equal = !slices.ContainsFunc(v.Tables, func(c cache.Comparison) bool { return len(c.Differences) > 0 })
	return v, nil
}
