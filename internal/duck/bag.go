package duck

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// Times is the column of a difference that says how often its row came, or if negative, how often it left.
const Times = "_silt_times"

// Difference spells what remains of the rows that came and those that left, when equal ones cancel out.
func Difference(came, left string) string {
	if left == "" {
		return "SELECT *, 1::BIGINT AS " + Times + " FROM (" + came + ")"
	}
	return fmt.Sprintf(`SELECT * EXCLUDE (_silt_spelling) FROM (
		SELECT * EXCLUDE (_silt_sign), sum(_silt_sign)::BIGINT AS %s
		FROM (SELECT *, %s AS _silt_spelling FROM (SELECT *, 1 AS _silt_sign FROM (%s) UNION ALL SELECT *, -1 FROM (%s)))
		GROUP BY ALL HAVING sum(_silt_sign) <> 0)`, Times, spelling, came, left)
}

// spelling tells apart rows that are equal but not the same, as 0.0 and -0.0 are, or a month and 30 days.
// For columns of other types it is a constant.
const spelling = `hash(UNPACK(
	CASE WHEN regexp_matches(typeof(COLUMNS(*)), 'DOUBLE|FLOAT|INTERVAL|TIME WITH') THEN COLUMNS(*)::VARCHAR END))`

// Came spells the rows that came in a difference, each as often as it did.
func Came(difference string) string { return repeated(difference, Times) }

// Left spells the rows that left in a difference, each as often as it did.
func Left(difference string) string { return repeated(difference, "-"+Times) }

func repeated(difference, times string) string {
	return fmt.Sprintf(`SELECT * EXCLUDE (%s, _silt_copy) FROM (SELECT *, unnest(range(%s)) AS _silt_copy FROM (%s) WHERE %[2]s > 0)`,
		Times, times, difference)
}

// IsOrdinal reports whether a type's values are whole numbers inside, so that files and row groups have tight bounds for them.
func IsOrdinal(duckType string) bool {
	isInteger := strings.HasSuffix(duckType, "INT") || strings.HasSuffix(duckType, "INTEGER")
	return isInteger || duckType == "DATE" || duckType == "TIMESTAMP" || duckType == "TIMESTAMP WITH TIME ZONE"
}

// Bounds returns a condition that every row meets whose expressions equal a
// row of keys. It is made of constants, so DuckDB can skip row groups by it.
func (db *DB) Bounds(ctx context.Context, expressions []string, keys string) (string, error) {
	columns, err := db.Describe(ctx, keys)
	if err != nil {
		return "", err
	}
	const enough = 8
	conditions := []string{"true"}
	for i, c := range columns {
		if !IsOrdinal(c.Type) || len(conditions) > enough {
			continue
		}
		var low, high sql.NullString
		query := fmt.Sprintf("SELECT min(%[1]s)::VARCHAR, max(%[1]s)::VARCHAR FROM (%s) HAVING count(%[1]s) = count(*)", Ident(c.Name), keys)
		if err := Each(ctx, db, query, []any{&low, &high}, func() error { return nil }); err != nil {
			return "", err
		}
		if low.Valid {
			conditions = append(conditions, fmt.Sprintf("(%s) BETWEEN %s::%s AND %s::%[3]s", expressions[i], Literal(low.String), c.Type, Literal(high.String)))
		}
	}
	return strings.Join(conditions, " AND "), nil
}

// Among returns the condition that some expressions equal a row of keys. NULL equals NULL.
func (db *DB) Among(ctx context.Context, expressions []string, keys string) (string, error) {
	if len(expressions) == 0 {
		return "true", nil
	}
	names, equal := make([]string, len(expressions)), make([]string, len(expressions))
	for i, expression := range expressions {
		names[i] = fmt.Sprint("_silt_key", i)
		equal[i] = names[i] + " IS NOT DISTINCT FROM (" + expression + ")"
	}
	bounds, err := db.Bounds(ctx, expressions, keys)
	return fmt.Sprintf("%s AND EXISTS (SELECT 1 FROM (%s) AS _silt_keys(%s) WHERE %s)",
		bounds, keys, strings.Join(names, ", "), strings.Join(equal, " AND ")), err
}
