package lineage_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"silt/internal/duck"
	"silt/internal/env"
	"silt/internal/lineage"
)

func open(t *testing.T) *duck.DB {
	t.Helper()
	db, err := duck.Open(env.New(t.TempDir(), t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestHazards(t *testing.T) {
	db := open(t)
	for text, want := range map[string]string{
		"select a, lower(b), list_sum(c), d + 1 from new.e where a > 1 order by a":        "",
		"select a, count(*) from input.e group by a limit 3":                              "",
		"from new.e join (select k, max(v) from input.u group by k) using (k)":            "",
		"from new.e left join input.u using (k)":                                          "",
		"select (select max(v) from input.u) from new.e":                                  "",
		"from new.e e left join new.e__tags t on t._dlt_parent_id = e._dlt_id and t.v":    "",
		"from new.e, new.e__tags where e__tags._dlt_root_id = e._dlt_id":                  "",
		"from new.e, unnest(tags)":                                                        "",
		"from new.e union all from new.u union all by name from new.e":                    "",
		"with unused as (select count(*) from new.e) from new.e":                          "",
		"unpivot new.e on a, b":                                                           "",
		"select a from new.e group by a":                                                  "GROUP BY",
		"select a, sum(b) from NEW.E group by all":                                        "GROUP BY",
		"select 1 + count(*) from new.e":                                                  "aggregate count()",
		"select geomean(a) from new.e":                                                    "aggregate geomean()",
		"select string_agg(a, ',' order by b) from new.e":                                 "aggregate string_agg()",
		"select distinct on (a) * from new.e":                                             "DISTINCT",
		"from new.e qualify row_number() over (partition by a) = 1":                       "window",
		"with c as (from new.e limit 5) from c":                                           "LIMIT",
		"from (from new.e using sample 5)":                                                "SAMPLE",
		"from new.e union from new.u":                                                     "UNION without ALL",
		"from new.e union all from input.u":                                               "repeats other rows",
		"from input.e except from new.e":                                                  "EXCEPT",
		"from new.e join new.u on e._dlt_id = u._dlt_id":                                  "joins new.e with new.u",
		"from new.e a join new.e b on a.k = b.k":                                          "joins",
		"from new.e e join new.e__tags t on t._dlt_parent_id = e._dlt_id or true":         "joins",
		"from new.e a, new.e__tags t, new.e b where t._dlt_parent_id = a._dlt_id":         "joins",
		"from input.u left join new.e using (k)":                                          "LEFT JOIN",
		"from input.u anti join new.e using (k)":                                          "ANTI JOIN",
		"from new.e full join input.u using (k)":                                          "JOIN",
		"from input.u where k in (select k from new.e)":                                   "subquery",
		"pivot new.e on a in (1, 2) using sum(b)":                                         "PIVOT",
		"with recursive r as (from new.e union all select * from r where false) from r":   "recursive",
		"with e as (from input.e) select count(*) from (with e as (from new.e) from e) x": "aggregate",
	} {
		q, err := lineage.Parse(t.Context(), db, text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		tables := map[lineage.Ref]lineage.Flow{}
		for _, use := range q.Uses {
			if root, _, _ := strings.Cut(use.Name, "__"); use.Schema == lineage.New {
				tables[use.Ref] = lineage.Flow{New: []string{use.Name}, Families: []string{root}, Incremental: true}
			}
		}
		got := q.Flow(t.Context(), db, "x.sql", tables).Hazard
		if (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: hazard %q, want %q", text, got, want)
		}
	}
}

func TestUsesLeaveOutWithClausesCommentsAndText(t *testing.T) {
	q, err := lineage.Parse(t.Context(), open(t), `with a as (from a), b as (from a) -- from new.no
		select 'from new.no', (from Main.C) from b, "new"."E";`)
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(q.Uses); got != "[a c new.e]" {
		t.Errorf("uses %s", got)
	}
}

func TestCanonicalIgnoresOnlyLayout(t *testing.T) {
	db := open(t)
	canonical := func(text string) string {
		q, err := lineage.Parse(t.Context(), db, text)
		if err != nil {
			t.Fatal(err)
		}
		return q.Canonical
	}
	base := canonical("select a + 9007199254740993 from t")
	if base != canonical("-- why\nSELECT a+9007199254740993\n  FROM t;") || base == canonical("select a + 9007199254740992 from t") {
		t.Error("the canonical form must follow meaning, not layout")
	}
}

func TestParseRefuses(t *testing.T) {
	db := open(t)
	for _, text := range []string{"", "select 1; select 2", "create table x as select 1"} {
		if _, err := lineage.Parse(t.Context(), db, text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	const text = "select 'é' from from"
	_, err := lineage.Parse(t.Context(), db, text)
	if syntax, ok := errors.AsType[*lineage.SyntaxError](err); !ok || text[syntax.Offset:] != "from" {
		t.Errorf("got %#v", err)
	}
}
