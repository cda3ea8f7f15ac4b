package maintenance

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Steps that give rows like those of input.orders. ORDERS stands for that table, or for an earlier one of these.
var orderLike = []string{
	"SELECT * FROM ORDERS WHERE cents > 20 OR status IS NULL",
	"SELECT id, customer, day, cents * 2 AS cents, price, ratio, upper(status) AS status FROM ORDERS",
	"SELECT id, customer, day, cents, price, ratio, status FROM ORDERS UNION ALL BY NAME SELECT id + 100 AS id, customer, cents FROM input.events",
	"SELECT o.* FROM ORDERS o SEMI JOIN input.customers c ON c.id = o.customer AND c.region <> 'north'",
	"SELECT * FROM ORDERS QUALIFY row_number() OVER (PARTITION BY customer, day ORDER BY cents DESC NULLS LAST, id) = 1",
}

// Steps whose changes can be followed, whichever input changes.
var followed = []string{
	"SELECT * FROM ORDERS",
	"SELECT status FROM ORDERS WHERE cents % 2 = 0",
	"SELECT o.id, o.cents / 1e2 AS amount, c.region FROM ORDERS o JOIN input.customers c ON c.id = o.customer",
	"SELECT o.id, coalesce(c.region, 'none') AS region FROM ORDERS o LEFT JOIN input.customers c ON c.id = o.customer AND o.cents > 10",
	"SELECT id, cents, region FROM ORDERS LEFT JOIN (SELECT id AS customer, region FROM input.customers) USING (customer) WHERE region IS NULL OR cents > 50",
	"SELECT o.id, o.day FROM ORDERS o ANTI JOIN input.events e ON e.customer = o.customer AND e.cents > o.cents",
	"SELECT a.id AS first, b.id AS second FROM ORDERS a, ORDERS b WHERE a.customer = b.customer AND a.cents < b.cents",
	"SELECT o._dlt_id, o.id, t.value AS tag FROM input.orders o JOIN input.orders__tags t ON t._dlt_parent_id = o._dlt_id",
	"SELECT o.id, e.cents, c.region FROM ORDERS o JOIN input.events e USING (customer) LEFT JOIN input.customers c ON c.id = e.customer",
	"SELECT o.id, p.tier FROM ORDERS o JOIN input.plans p ON p.customer = o.customer AND p._dlt_valid_to IS NULL",
	"SELECT customer, cents FROM input.events UNION ALL SELECT customer, NULL FROM ORDERS",
	"SELECT day, sum(cents) AS revenue, avg(cents) AS mean, count(*) AS n, count(status) AS known FROM ORDERS GROUP BY ALL",
	"SELECT customer, sum(price) AS total, round(avg(price), 2) AS mean, total / count(*) AS each FROM ORDERS GROUP BY 1 HAVING count(*) > 1",
	"SELECT count(*) AS n, sum(cents) FILTER (status = 'paid') AS paid, min(day) AS first FROM ORDERS",
	"SELECT status, min(cents) AS least, max(day) AS latest FROM ORDERS GROUP BY status",
	"SELECT count(*) AS n FROM ORDERS GROUP BY customer",
	"SELECT region, day, sum(o.cents) AS revenue FROM ORDERS o LEFT JOIN input.customers c ON c.id = o.customer GROUP BY ALL",
	"SELECT day, region, sum(cents) AS revenue, count(DISTINCT o.customer) AS buyers FROM ORDERS o JOIN input.customers c ON c.id = o.customer GROUP BY ALL",
	"SELECT customer, sum(ratio) AS total, median(cents) AS middle FROM ORDERS GROUP BY ALL HAVING count(*) < 4",
	"SELECT value AS tag, count(*) AS n FROM input.orders__tags GROUP BY ALL",
	"SELECT DISTINCT customer, status FROM ORDERS",
	"SELECT id, day, sum(cents) OVER (PARTITION BY day ORDER BY id) AS running FROM ORDERS",
	"SELECT day, id FROM (SELECT *, row_number() OVER (PARTITION BY day ORDER BY cents DESC NULLS LAST, id) AS place FROM ORDERS) WHERE place <= 2",
	"WITH totals AS (SELECT customer, sum(cents) AS spent FROM ORDERS GROUP BY ALL) SELECT c.region, t.spent FROM input.customers c LEFT JOIN totals t ON t.customer = c.id",
	"SELECT n, count(*) AS customers FROM (SELECT customer, count(DISTINCT day) AS n FROM ORDERS GROUP BY ALL) GROUP BY ALL",
	"SELECT o.id, o.cents / t.all_cents AS share FROM ORDERS o, (SELECT sum(cents) + 1 AS all_cents FROM ORDERS) t",
}

// Steps that are computed again when some or any of their inputs change.
var recomputed = []string{
	"SELECT id FROM ORDERS WHERE customer IN (SELECT id FROM input.customers WHERE region = 'south')",
	"SELECT o.id, c.region FROM ORDERS o FULL JOIN input.customers c ON c.id = o.customer",
	"SELECT o.id, c.region FROM input.customers c RIGHT JOIN ORDERS o ON c.id = o.customer",
	"SELECT id, cents FROM ORDERS ORDER BY cents DESC NULLS LAST, id LIMIT 3",
	"SELECT customer FROM ORDERS EXCEPT SELECT customer FROM input.events",
	"SELECT status, day, sum(cents) AS revenue FROM ORDERS GROUP BY ROLLUP (status, day)",
	"SELECT id, rank() OVER (ORDER BY cents) AS place FROM ORDERS",
}

type step struct{ name, sql string }

// randomSteps returns steps in the order in which they can be made. Those named out… are the outputs.
// Seeds in a row take the queries in turn, so that a few seeds try them all.
func randomSteps(random *rand.Rand, seed int) (steps []step) {
	sources := []string{"input.orders"}
	add := func(name, query string) {
		source := sources[random.IntN(len(sources))]
		steps = append(steps, step{name, strings.ReplaceAll(query, "ORDERS", source)})
	}
	for i := range 2 {
		add(fmt.Sprint("stage", i), orderLike[random.IntN(len(orderLike))])
		sources = append(sources, "input.orders", steps[i].name)
	}
	const each = 7
	for i := range each {
		add(fmt.Sprint("out", i), followed[(seed*each+i)%len(followed)])
	}
	add("out_other", recomputed[seed%len(recomputed)])
	return steps
}
