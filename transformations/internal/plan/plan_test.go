package plan_test

import (
	"strings"
	"testing"

	"silt/internal/duck"
	"silt/internal/env"
	"silt/transformations/internal/plan"
)

var inputs = map[string]string{
	"orders":    "SELECT 1::BIGINT AS id, 1::BIGINT AS customer, now() AS placed, 1::BIGINT AS cents, 1.5::DECIMAL(8,2) AS price, 1.5::DOUBLE AS ratio",
	"customers": "SELECT 1::BIGINT AS id, 'a' AS region",
}

func TestMethods(t *testing.T) {
	db, err := duck.Open(env.New(t.TempDir(), t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	const joined = " FROM input.orders o JOIN input.customers c ON c.id = o.customer"
	const ranked = "SELECT *, row_number() OVER (PARTITION BY customer ORDER BY cents DESC) AS place FROM input.orders"
	// Both inputs have changed. A method other than recompute all is given by its name, and that one by a part of its reason.
	for query, want := range map[string]string{
		"SELECT id, cents * 2 AS twice, true AS yes, -1.5e3, 9007199254740993 FROM input.orders WHERE placed > DATE '2024-01-01' - INTERVAL 1 DAY": "row by row",
		"SELECT o.id, CASE WHEN cents BETWEEN 1 AND 2 THEN region END, region LIKE 'a%', cents IN (1, 2), cents::INT IS NULL" + joined:             "row by row",
		"FROM input.orders o LEFT JOIN input.customers c USING (id) ANTI JOIN 'gone.csv' g USING (id)":                                             "cannot rewrite",
		"WITH a(n) AS (SELECT id FROM input.orders) SELECT n FROM a UNION ALL SELECT id FROM input.customers UNION ALL SELECT 1":                   "row by row",
		"SELECT id, unnest([1, 2]) AS n, {'a': id}.a, list_transform([id], lambda x: x + 1) FROM input.orders, range(3) AS r(i)":                   "row by row",
		"SELECT region, sum(cents), avg(price) AS mean, count(*) FILTER (cents > 1), max(placed)" + joined + " GROUP BY ALL":                       "add and subtract",
		"SELECT placed::DATE AS day, sum(cents) AS total, total / count(*) AS each FROM input.orders GROUP BY day HAVING total > 5":                "add and subtract",
		"SELECT c.region, upper(region), sum(cents) AS cents" + joined + " GROUP BY 1":                                                             "add and subtract",
		"SELECT count(*) FROM input.orders":                                                                       "add and subtract",
		"SELECT sum(cents) FROM input.orders GROUP BY customer":                                                   "add and subtract",
		"SELECT customer, sum(ratio) FROM input.orders GROUP BY ALL":                                              "recompute the affected keys",
		"SELECT placed::DATE AS day, region, count(DISTINCT o.customer) AS buyers" + joined + " GROUP BY ALL":     "recompute the affected keys",
		"SELECT DISTINCT customer FROM input.orders WHERE cents > 1 AND id > 1":                                   "recompute the affected keys",
		"SELECT DISTINCT ON (customer) customer, id FROM input.orders":                                            "recompute the affected keys",
		"SELECT customer, id FROM (" + ranked + ") WHERE place <= 3":                                              "recompute the affected keys",
		"SELECT id, placed::DATE AS day FROM input.orders QUALIFY rank() OVER (PARTITION BY day ORDER BY id) = 1": "recompute the affected keys",
		"SELECT median(cents) FROM input.orders":                                                                  "keys are not among its columns",
		"SELECT id, rank() OVER (ORDER BY cents) FROM input.orders":                                               "keys are not among its columns",
		"SELECT id // 2 AS id, rank() OVER (PARTITION BY id) FROM input.orders":                                   "keys are not among its columns",
		"SELECT id FROM input.orders ORDER BY id":                                                                 "has an ORDER BY",
		"SELECT id FROM input.orders ORDER BY id LIMIT 3":                                                         "has a LIMIT",
		"SELECT id FROM input.orders EXCEPT SELECT id FROM input.customers":                                       "EXCEPT",
		"SELECT customer, sum(cents) FROM input.orders GROUP BY ROLLUP (customer)":                                "grouping sets",
		"SELECT id FROM input.orders WHERE customer IN (SELECT id FROM input.customers)":                          "in a subquery",
		"SELECT id FROM input.orders FULL JOIN input.customers USING (id)":                                        "in a full",
		"SELECT ratio FROM input.orders UNION ALL SELECT NULL":                                                    "row by row",
		"SELECT coalesce(x, ratio) FROM (SELECT NULL AS x, ratio FROM input.orders)":                              "NULL with no type",
		"SELECT (SELECT sum(cents)) FROM input.orders":                                                            "keys are not among its columns",
		"SELECT (SELECT sum(n + cents) FROM range(3) AS t(n)) FROM input.orders":                                  "row by row",
		"SELECT id FROM new.orders":                                                                               "which loads are new",
		"SELECT id FROM code":                                                                                     "code.py is not SQL",
		"SELECT len(ids) FROM (SELECT customer, list(id) AS ids FROM input.orders GROUP BY ALL)":                  "cannot store exactly",
	} {
		builder := &plan.Builder{
			Binder: plan.NewBinder(t.Context(), db),
			Steps:  map[string]plan.Step{"s": {File: "s.sql", SQL: query}, "code": {File: "code.py"}},
			Input:  func(name string) ([]duck.Described, error) { return db.Describe(t.Context(), inputs[name]) },
		}
		root, err := builder.Build("s")
		if err == nil {
			err = builder.CheckTypes(root)
		}
		var got string
		if err != nil {
			got = err.Error()
		} else if method, reason := plan.Choose(root, map[string]plan.Change{"orders": {Rows: 1}, "customers": {Rows: 1}}); method == plan.RecomputeAll {
			got = reason
		} else {
			got = string(method)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", query, got, want)
		}
	}
}

func TestTheChangesDecideTheMethod(t *testing.T) {
	orders, customers := &plan.Input{Name: "orders"}, &plan.Input{Name: "customers"}
	totals := &plan.Totals{Values: &plan.Rows{Sources: []plan.Source{{Operator: orders}}}}
	root := &plan.Rows{Sources: []plan.Source{{Operator: totals}, {Operator: customers}}}
	for want, changes := range map[plan.Method][]map[string]plan.Change{
		plan.Unchanged:    {{}},
		plan.RowByRow:     {{"customers": {Rows: 5, Of: 5}}},
		plan.AddSubtract:  {{"orders": {Rows: 20_000, Of: 1_000_000}, "customers": {Rows: 1}}},
		plan.RecomputeAll: {{"orders": {Rows: 20_000, Of: 40_000}}, {"customers": {Unknown: "its rows were replaced"}}},
	} {
		for _, change := range changes {
			if got, reason := plan.Choose(root, change); got != want || reason == "" {
				t.Errorf("%v: got %s (%s), want %s", change, got, reason, want)
			}
		}
	}
}
