package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/lineage"
)

// stageTable holds the Stage, as JSON.
const stageTable = "_silt_stage"

// Stage is how far the separate commands populate, transform and flush have come.
type Stage struct {
	Transformation string
	Plan           *Plan
	Steps          map[string]string  // the fingerprints that the plan was made for
	Results        map[string]*Result // nil until the steps have run
	// Files and Variables are their fingerprints when the stage first needed them. A later change is then left to the next run.
	Files, Variables map[string]string
}

// Save records a stage in the cache's file. With nil, it removes the record.
func (s *Session) Save(ctx context.Context, stage *Stage) error {
	if stage == nil {
		return s.DB.Run(ctx, "DROP TABLE IF EXISTS "+stageTable)
	}
	// Later stages must not take loads that come meanwhile for the plan's.
	if err := s.listLoads(ctx); err != nil {
		return err
	}
	for _, result := range stage.Results {
		s.fingerprintOutside(result.Flow.Outside)
	}
	stage.Files, stage.Variables = s.files, s.variables
	doc, err := json.Marshal(stage)
	if err != nil {
		return err
	}
	return s.atomically(ctx, "CREATE OR REPLACE TABLE "+stageTable+" AS SELECT "+duck.Literal(string(doc))+" AS doc;"+
		"COMMENT ON TABLE "+stageTable+" IS "+duck.Literal(made))
}

// ErrNotPopulated means that the cache holds no work of the transformation.
var ErrNotPopulated = errors.New("is not populated")

// Resume takes up the stage that the session's transformation has saved.
func (s *Session) Resume(ctx context.Context) (*Stage, error) {
	var stage Stage
	if s.Has(lineage.Ref{Name: stageTable}) {
		var doc []byte
		if err := s.DB.QueryRowContext(ctx, "SELECT doc FROM "+stageTable).Scan(&doc); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(doc, &stage); err != nil {
			return nil, err
		}
	}
	if stage.Plan == nil || stage.Transformation != s.transformation {
		return nil, fault.WithHint(fmt.Errorf("cache %s %w", s.Config.Name, ErrNotPopulated),
			"Run `silt transformation %s populate` first.", s.transformation)
	}
	s.plan = stage.Plan
	maps.Copy(s.files, stage.Files)
	maps.Copy(s.variables, stage.Variables)
	return &stage, nil
}
