package pipeline

import (
	"encoding/base64"
	"maps"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"silt/internal/record"
)

// sampledKey lists, in a resource's state, the rows that runs with a limit have appended.
const sampledKey = "x-silt-sampled"

// sample keeps a run with a limit from doubling rows. Such a run saves no
// cursor, so its rows come again, and are passed over then.
type sample struct {
	hashes []any

	mu      sync.Mutex
	waiting map[string]int // how many rows of each hash have yet to come again
}

func (s *sample) restore(state map[string]any) {
	s.hashes, _ = state[sampledKey].([]any)
	s.hashes, s.waiting = slices.Clone(s.hashes), map[string]int{}
	for _, hash := range s.hashes {
		if text, ok := hash.(string); ok {
			s.waiting[text]++
		}
	}
}

// outstanding reports whether any row has yet to come again.
func (s *sample) outstanding() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting) > 0
}

func (s *sample) count(hash []byte) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting[string(hash)]
}

// covers reports whether a batch passed over no more rows than are left.
func (s *sample) covers(passed map[string]int) bool {
	for hash, n := range passed {
		if n > s.count([]byte(hash)) {
			return false
		}
	}
	return true
}

func (s *sample) settle(passed map[string]int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for hash := range maps.Keys(passed) {
		if s.waiting[hash] -= passed[hash]; s.waiting[hash] == 0 {
			delete(s.waiting, hash)
		}
	}
}

// appendRowHash uses all of dst as scratch.
func appendRowHash(dst []byte, row *record.Row) []byte {
	dst = row.AppendCanonical(dst[:0], 0, "")
	sum := xxh3.Hash128(dst).Bytes()
	return base64.RawStdEncoding.AppendEncode(dst[:0], sum[:12])
}
