package child

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func arrowStream(t testing.TB) string {
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator,
		arrow.NewSchema([]arrow.Field{{Name: "s", Type: arrow.BinaryTypes.String}}, nil), strings.NewReader(`[{"s": "\n#silt {}\n"}]`))
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(batch.Schema()))
	if err := errors.Join(w.Write(batch), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func describe(stream string) (seen []string, err error) {
	for r := NewReader(strings.NewReader(stream)); ; {
		frame, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			return seen, nil
		case err != nil:
			return seen, err
		case frame.Arrow != nil:
			for frame.Arrow.Next() {
				seen = append(seen, fmt.Sprint("arrow ", frame.Arrow.RecordBatch().NumRows()))
			}
			if err := frame.Arrow.Err(); err != nil {
				return seen, err
			}
		case frame.Message != nil:
			seen = append(seen, "message "+strings.TrimSpace(string(frame.Message)))
		default:
			seen = append(seen, fmt.Sprintf("%d: %q", frame.Line, frame.Lines))
		}
	}
}

func TestFramesOfEveryKindFollowEachOther(t *testing.T) {
	got, err := describe("{}\r\n1\n#silt {\"a\":1}\r\n" + arrowStream(t) + arrowStream(t) + "2")
	if want := `[1: "{}\r\n1\n" message {"a":1} arrow 1 arrow 1 4: "2"]`; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}

func TestBrokenStreams(t *testing.T) {
	whole := arrowStream(t)
	for _, stream := range []string{"# a comment\n", "#silt {\n", "ARROW1\x00\x00", whole[:2], whole[:20], whole[:len(whole)-20]} {
		if seen, err := describe(stream); err == nil {
			t.Errorf("%q is accepted as %v", stream, seen)
		}
	}
}

// FuzzLines checks that cutting text into frames neither loses nor invents a byte.
func FuzzLines(f *testing.F) {
	f.Add("{}\n#silt {}\n\n1")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?")
		var again []byte
		for r := NewReader(strings.NewReader(text)); ; {
			frame, err := r.Next()
			if errors.Is(err, io.EOF) && string(again) != text {
				t.Errorf("%q became %q", text, again)
			}
			if err != nil {
				return
			}
			if frame.Message != nil {
				again = append(append(again, messagePrefix...), frame.Message...)
			}
			again = append(again, frame.Lines...)
		}
	})
}
