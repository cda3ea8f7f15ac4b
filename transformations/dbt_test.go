package transformations_test

import (
	"os"
	"path/filepath"
	"testing"

	"silt/transformations"
)

func TestDBTIsFoundOrNamed(t *testing.T) {
	p := newProject(t, "{orders: orders}")
	p.settings = "engine: dbt, dbt: bin/dbt"
	_, err := p.open(0).Render(t.Context())
	p.wantError(err, "no data yet")
	p.load("orders", orders("(1, 'a', 5)"))
	p.fails("no step makes output orders", "render-t-layer")
	_, err = p.open(0).Render(t.Context())
	p.must(err)
	p.fails("no dbt program at bin/dbt")
}

func TestDBT(t *testing.T) {
	program := os.Getenv("DBT")
	if program == "" {
		t.Skip("set DBT to a dbt program that has dbt-duckdb")
	}
	p := newProject(t, "{orders: orders, sums: sums, everything: n}",
		"models/base.sql", "{{ config(materialized='ephemeral') }} SELECT * FROM {{ ref('stg_orders') }}",
		"models/sums.sql", "{{ config(materialized='table', schema='marts') }} SELECT customer, sum(amount) AS total, min(id) AS first FROM {{ ref('base') }} GROUP BY ALL",
		"models/everything.sql", "SELECT count(*) AS n FROM {{ source('input', 'orders') }} JOIN {{ source('cache', '_dlt_loads') }} ON load_id = _dlt_load_id",
		"models/tests.yml", "models: [{name: orders, columns: [{name: id, data_tests: [not_null]}]}]")
	p.input, p.settings = onDelta, "engine: dbt, dbt: "+program
	p.load("orders", orders("(1, 'a', 5)"))
	_, err := p.open(0).Render(t.Context())
	p.must(err)
	p.fails("models/sums.sql has a GROUP BY over new.orders")
	p.outputs = "[{dataset: out, tables: {orders: orders, everything: n, sums: " + folded + "}}]"
	p.run()

	p.load("orders", orders("(2, 'a', 7)"))
	_, err = p.open(0).Populate(t.Context(), transformations.Options{}, false)
	p.must(err)
	_, err = p.open(0).Transform(t.Context())
	p.must(err)
	_, err = p.open(0).Flush(t.Context())
	p.must(err)
	p.want("SELECT id, total, n FROM out.orders, out.sums, out.n", "1,12,2 2,12,2")

	p.load("orders", orders("(NULL, 'a', 7)"))
	p.fails("dbt build", "not_null_orders_id")
	if _, err := os.Stat(filepath.Join(p.root, "transformations", "t", "target")); err == nil {
		t.Error("dbt wrote into the project")
	}
}
