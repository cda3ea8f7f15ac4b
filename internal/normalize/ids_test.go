package normalize

import (
	"strings"
	"testing"
)

func TestIDsRiseThroughEveryBatch(t *testing.T) {
	ids, last := IDs([]byte("A+zzzzzyzzzzzx")), ""
	for range 70 {
		batch := ids.Take()
		for range 5000 {
			id := strings.Clone(batch.Next())
			if id <= last || strings.Trim(id, idDigits) != "" {
				t.Fatalf("%s follows %s", id, last)
			}
			last = id
		}
	}
}
