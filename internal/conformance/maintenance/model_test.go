package maintenance

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"silt/internal/duck"
)

type row = map[string]any

// model holds what each input table should have, by the rules of its disposition and without any of silt's code.
type model struct {
	random    *rand.Rand
	orders    map[int]row // merged, with deletes
	customers map[int]row // merged, or at times replaced
	plans     map[int]row // the current versions under scd2
	events    []row       // appended, with duplicates
}

// maybe returns one of some values, or at times NULL.
func (m *model) maybe(values ...any) any {
	if m.random.IntN(6) == 0 {
		return nil
	}
	return values[m.random.IntN(len(values))]
}

func (m *model) customer() any { return m.maybe(0, 1, 2, 3, 4) }

// changeOrders returns a load that adds, updates and deletes orders.
func (m *model) changeOrders(count int) (load []row) {
	for _, id := range m.random.Perm(14)[:count] {
		order := row{
			"id": id, "customer": m.customer(), "day": m.maybe("2024-01-01", "2024-01-02", "2024-01-03"), "cents": m.maybe(5, 20, 35, 60, 99),
			"price": m.maybe("0.10", "1.005", "12.345"), "ratio": m.maybe(0.1, 0.7, 1e9), "status": m.maybe("open", "paid", ""),
			"tags": []string{"a", "b", "b"}[:m.random.IntN(4)], "gone": false,
		}
		if old := m.orders[id]; old != nil && m.random.IntN(2) == 0 { // only one column changes, or none
			column := slices.Sorted(maps.Keys(order))[m.random.IntN(len(order))]
			value := order[column]
			order = maps.Clone(old)
			order[column] = value
		}
		m.orders[id] = order
		if len(m.orders) > 3 && m.random.IntN(4) == 0 {
			order["gone"] = true
			delete(m.orders, id)
		}
		load = append(load, order)
	}
	return load
}

func (m *model) changeCustomers(count int) (load []row) {
	for _, id := range m.random.Perm(5)[:count] {
		customer := row{"id": id, "region": m.maybe("north", "south"), "gone": len(m.customers) > 2 && m.random.IntN(3) == 0}
		if m.customers[id] = customer; customer["gone"] == true {
			delete(m.customers, id)
		}
		load = append(load, customer)
	}
	return load
}

// changePlans returns a whole snapshot.
func (m *model) changePlans() []row {
	customer := m.random.IntN(4)
	m.plans[customer] = row{"customer": customer, "tier": []string{"free", "paid"}[m.random.IntN(2)]}
	if len(m.plans) > 2 {
		delete(m.plans, m.random.IntN(4))
	}
	return slices.Collect(maps.Values(m.plans))
}

func (m *model) addEvents() []row {
	event := row{"id": len(m.events), "customer": m.customer(), "cents": m.maybe(10, 50)}
	load := []row{event, event}[:1+m.random.IntN(2)]
	m.events = append(m.events, load...)
	return load
}

// tables spells the model as DuckDB tables under input.
func (m *model) tables() string {
	table := func(name, types string, rows []row) string {
		text, _ := json.Marshal(append([]row{}, rows...))
		return fmt.Sprintf("CREATE OR REPLACE TABLE input.%s AS SELECT unnest(from_json(%s, '[%s]'), max_depth := 2);", name, duck.Literal(string(text)), types)
	}
	values := func(rows map[int]row) []row { return slices.Collect(maps.Values(rows)) }
	return "CREATE SCHEMA IF NOT EXISTS input;" +
		table("nested", `{"id": "BIGINT", "customer": "BIGINT", "day": "DATE", "cents": "BIGINT", "price": "DECIMAL(8,3)", "ratio": "DOUBLE",
			"status": "VARCHAR", "gone": "BOOLEAN", "tags": "VARCHAR[]"}`, values(m.orders)) +
		`CREATE OR REPLACE TABLE input.orders AS SELECT * EXCLUDE (tags), id::VARCHAR AS _dlt_id FROM input.nested;
		CREATE OR REPLACE TABLE input.orders__tags AS SELECT unnest(tags) AS value, id::VARCHAR AS _dlt_parent_id FROM input.nested;` +
		table("customers", `{"id": "BIGINT", "region": "VARCHAR"}`, values(m.customers)) +
		table("plans", `{"customer": "BIGINT", "tier": "VARCHAR", "_dlt_valid_to": "TIMESTAMPTZ"}`, values(m.plans)) +
		table("events", `{"id": "BIGINT", "customer": "BIGINT", "cents": "BIGINT"}`, m.events)
}
