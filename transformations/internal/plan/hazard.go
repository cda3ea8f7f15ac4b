package plan

// Hazard is something in a step that makes all of its result depend on a change to any row.
type Hazard struct {
	Step string // its file
	Kind Kind
}

func (h Hazard) Error() string { return h.Step + " " + string(h.Kind) }

// Kind is a kind of hazard. It completes a sentence that begins with the step.
type Kind string

// The kinds.
const (
	NotSQL       Kind = "is not SQL"
	ReadsLoads   Kind = "depends on which loads are new"
	Ordered      Kind = "has an ORDER BY"
	Limited      Kind = "has a LIMIT"
	Sampled      Kind = "has a SAMPLE"
	Recursive    Kind = "has a recursive query"
	SetOperation Kind = "has a UNION without ALL, an EXCEPT or an INTERSECT"
	Pivot        Kind = "has a PIVOT, an UNPIVOT or a SUMMARIZE"
	Collated     Kind = "has a COLLATE"
	GroupingSets Kind = "has grouping sets"
	NoKey        Kind = "has an aggregate, DISTINCT or window whose keys are not among its columns"
	Unstorable   Kind = "has an intermediate result of a type that a dataset cannot store exactly"
	Untyped      Kind = "passes on a NULL with no type, which a cast would give it"
	Unreadable   Kind = "has SQL that silt cannot rewrite"
	// These two count only in a run in which that table has changed.
	InSubquery Kind = "reads a changed table in a subquery"
	OuterJoin  Kind = "reads a changed table in a full, positional or as-of join, or within the optional side of a join"
)
