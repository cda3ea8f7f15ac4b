package delta

import (
	"fmt"
	"slices"
	"strings"

	"silt/internal/fault"
)

const (
	featureReader = 3 // the protocol versions from which features are listed by name
	featureWriter = 7
	naiveFeature  = "timestampNtz"
)

// legacyFeatures lists what each writer version below 7 adds to the one before.
var legacyFeatures = [featureWriter][]string{
	2: {"appendOnly", "invariants"}, 3: {"checkConstraints"}, 4: {"changeDataFeed", "generatedColumns"},
	5: {"columnMapping"}, 6: {"identityColumns"},
}

func (p protocol) writerFeatures() []string {
	if p.Writer >= featureWriter {
		return p.WriterFeatures
	}
	return slices.Concat(legacyFeatures[:max(p.Writer, 0)+1]...)
}

// withNaiveTimestamps returns the least protocol that also allows timestamp_ntz.
func (p protocol) withNaiveTimestamps() protocol {
	if slices.Contains(p.ReaderFeatures, naiveFeature) {
		return p
	}
	next := protocol{featureReader, featureWriter, slices.Clone(p.ReaderFeatures), slices.Clone(p.writerFeatures())}
	if p.Reader == 2 {
		next.ReaderFeatures = append(next.ReaderFeatures, "columnMapping")
	}
	next.ReaderFeatures, next.WriterFeatures = append(next.ReaderFeatures, naiveFeature), append(next.WriterFeatures, naiveFeature)
	return next
}

func unsupported(verb string, features []string) error {
	if len(features) == 0 {
		return nil
	}
	return fault.WithHint(fmt.Errorf("silt cannot %s a table with the Delta feature %s", verb, strings.Join(features, ", ")),
		"Drop the feature with the engine that made the table, or use a table without it.")
}

func (s *Snapshot) checkReadable() error {
	if s.protocol.Reader > featureReader {
		return fmt.Errorf("it needs Delta reader version %d, and silt has %d", s.protocol.Reader, featureReader)
	}
	var lacking []string
	if mode := s.Metadata.Configuration["delta.columnMapping.mode"]; mode != "" && mode != "none" {
		lacking = append(lacking, "columnMapping")
	}
	for _, feature := range s.protocol.ReaderFeatures {
		// A variant column has no DuckType, so it is refused below.
		if !slices.Contains([]string{naiveFeature, "vacuumProtocolCheck", "columnMapping", "variantType"}, feature) {
			lacking = append(lacking, feature)
		}
	}
	if len(lacking) > 0 {
		return unsupported("read", lacking)
	}
	for _, f := range s.Fields {
		if f.DuckType() == "" {
			return fmt.Errorf("column %s has the Delta type %s, which silt cannot read", f.Name, f.TypeName())
		}
	}
	return nil
}

// CheckWritable reports whether silt can keep the table's rules while it makes a kind of change.
func (s *Snapshot) CheckWritable(mode Mode) error {
	if s.protocol.Writer > featureWriter {
		return s.wrap(fmt.Errorf("it needs Delta writer version %d, and silt has %d", s.protocol.Writer, featureWriter))
	}
	var lacking []string
	for _, feature := range s.protocol.writerFeatures() {
		if !s.allows(feature, mode) {
			lacking = append(lacking, feature)
		}
	}
	if slices.Contains(lacking, "appendOnly") {
		return s.wrap(fault.WithHint(fmt.Errorf("it is appendOnly, and this load would %s rows", mode), "Append to it, or unset delta.appendOnly."))
	}
	return s.wrap(unsupported(mode.verb(), lacking))
}

// allows is true for a feature that silt implements, and for one that the table does not use.
func (s *Snapshot) allows(feature string, mode Mode) bool {
	settings := s.Metadata.Configuration
	unused := func(key string) bool { return !strings.Contains(s.Metadata.Schema, `"`+key) }
	switch feature {
	case naiveFeature, "vacuumProtocolCheck", "domainMetadata", "columnMapping", "variantType":
		return true
	case "appendOnly":
		return mode == Append || mode == Compact || !strings.EqualFold(settings["delta.appendOnly"], "true")
	case "changeDataFeed": // whole files that come and go need no change files
		return mode != Merge || !strings.EqualFold(settings["delta.enableChangeDataFeed"], "true")
	case "invariants":
		return unused("delta.invariants")
	case "generatedColumns":
		return unused("delta.generationExpression")
	case "identityColumns":
		return unused("delta.identity.")
	case "checkConstraints":
		for key := range settings {
			if strings.HasPrefix(key, "delta.constraints.") {
				return false
			}
		}
		return true
	}
	return false
}
