package interleaving

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"silt/internal/destination"
	"silt/internal/destination/desttest"
	"silt/internal/duck"
	"silt/internal/fault"
	"silt/internal/testenv"
)

// world is one seeded history.
type world struct {
	*project
	model
	changeReader
	kind    string
	random  *rand.Rand
	db      *duck.DB
	harness *desttest.Harness

	waiting  []*command // stalled at a request
	onTheWay []*command // ended, with a request that has yet to arrive
	story    []string
}

// command is one that has been started.
type command struct {
	machine
	name      string
	drops     [2]bool // by pipeline
	succeeded func()
	result    chan error
}

// Set SILT_SEEDS to try more histories.
func TestRandomInterleavings(t *testing.T) {
	seeds, err := strconv.Atoi(os.Getenv("SILT_SEEDS"))
	if err != nil {
		seeds = testenv.Size(1, 8)
	}
	var compared atomic.Int64
	t.Cleanup(func() {
		if compared.Load() == 0 && !t.Failed() {
			t.Error("no changes were ever known")
		}
	})
	for _, kind := range []string{"delta", "parquet"} {
		for seed := range seeds {
			t.Run(fmt.Sprint(kind, "/", seed), func(t *testing.T) {
				t.Parallel()
				w := &world{project: newProject(t, kind), kind: kind, random: rand.New(rand.NewPCG(uint64(seed), uint64(len(kind))))}
				w.harness = desttest.New(t, w.manifest.Destinations[0], "raw")
				w.db, w.loadedVersion = w.harness.DB(), -1
				w.live(testenv.Size(30, 70))
				compared.Add(int64(w.known))
			})
		}
	}
}

func (w *world) live(steps int) {
	w.changeSources()
	for range steps {
		switch choice := w.random.IntN(10); {
		case choice < 2 && len(w.waiting) > 0 || len(w.waiting) > 2:
			w.resume(w.random.IntN(len(w.waiting)))
		case choice == 2 && len(w.onTheWay) > 0:
			w.deliver(w.random.IntN(len(w.onTheWay)))
		default:
			w.changeSources()
			w.start()
		}
		// A check finishes what a command has published, so some steps must go without.
		if w.random.IntN(3) > 0 {
			w.checkTables()
			w.checkChanges()
		}
	}
	for len(w.waiting) > 0 {
		w.resume(0)
	}
	for len(w.onTheWay) > 0 {
		w.deliver(0)
	}
	w.checkTables()
	w.catchUp()
}

func (w *world) reliable() machine { return w.newMachine(&victim{mishap: none}) }

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s\nafter:\n%s", fmt.Sprintf(format, args...), strings.Join(w.story, "\n"))
}

// start begins a random command with a random mishap, and waits until it ends or stalls.
func (w *world) start() {
	mishaps := []mishap{none, none, stalled, stalled, stalled, stalled, failed, lostReply, late, repeated}
	v := &victim{mishap: mishaps[w.random.IntN(len(mishaps))], stalled: make(chan struct{}), resume: make(chan struct{})}
	v.countdown = 1 + w.random.IntN(1+w.random.IntN(12))
	if v.readsCount = w.random.IntN(3) == 0; v.readsCount {
		v.countdown = 1 + w.random.IntN(70)
	}
	c := &command{machine: w.newMachine(v), succeeded: func() {}, result: make(chan error, 1)}
	run := w.choose(c)
	w.story = append(w.story, fmt.Sprintf("start %s (%s at request %d, reads count: %t)", c.name, v.mishap, v.countdown, v.readsCount))
	w.t.Cleanup(func() { close(v.resume) })
	go func() { c.result <- run() }()
	w.await(c)
}

func (w *world) choose(c *command) func() error {
	which := w.random.IntN(2)
	switch choice := w.random.IntN(16); {
	case choice < 9:
		refresh, readEvents, readVersion := choice == 0, 0, 0
		c.name = fmt.Sprintf("load %d (full refresh: %t)", which, refresh)
		c.succeeded = func() { w.loaded(which, readEvents, readVersion) }
		return func() error {
			return c.load(which, refresh, func() { readEvents, readVersion = w.events, len(w.versions)-1 })
		}
	case choice < 11:
		c.name = "transform"
		return func() error { return c.transform(false) }
	case choice < 13:
		c.name = "optimize"
		options := destination.OptimizeOptions{Retain: []*time.Duration{nil, new(time.Duration)}[which]}
		return func() error { return c.optimize(options) }
	case choice < 15:
		c.name, c.drops[which], w.mayBeDropped[which] = fmt.Sprint("drop pipeline ", which), true, true
		return func() error { return c.dropPipeline(which) }
	}
	c.name, c.drops, w.mayBeDropped = "drop dataset", [2]bool{true, true}, [2]bool{true, true}
	return c.dropDataset
}

func (w *world) loaded(which, readEvents, readVersion int) {
	if which == events {
		w.loadedEvents = max(w.loadedEvents, readEvents)
	} else {
		w.loadedVersion = max(w.loadedVersion, readVersion)
	}
	// Only a run that read the newest source cannot have been overtaken by a drop.
	dropping := slices.ContainsFunc(slices.Concat(w.waiting, w.onTheWay), func(c *command) bool { return c.drops[which] })
	if !dropping && readEvents == w.events {
		w.mayBeDropped[which] = false
	}
}

func (w *world) await(c *command) {
	select {
	case <-c.stalled:
		w.waiting = append(w.waiting, c)
	case err := <-c.result:
		w.story = append(w.story, fmt.Sprintf("end %s: %v", c.name, err))
		for which, drops := range c.drops {
			w.mayBeDropped[which] = w.mayBeDropped[which] || drops
		}
		if c.pending != nil {
			w.onTheWay = append(w.onTheWay, c)
		}
		if err == nil {
			c.succeeded()
		} else if !errors.Is(err, errInjected) && !isRefusal(err) {
			w.fail("%s failed, though none of its requests did: %v", c.name, err)
		}
	}
}

// isRefusal is true for what a transformation says when its input was dropped.
func isRefusal(err error) bool {
	return strings.Contains(fault.Hint(err), "--full-refresh") || strings.Contains(err.Error(), "no table")
}

func (w *world) resume(index int) {
	c := w.waiting[index]
	w.waiting = slices.Delete(w.waiting, index, index+1)
	w.story = append(w.story, "resume "+c.name)
	c.resume <- struct{}{}
	w.await(c)
}

func (w *world) deliver(index int) {
	c := w.onTheWay[index]
	w.onTheWay = slices.Delete(w.onTheWay, index, index+1)
	w.story = append(w.story, "a request of "+c.name+" arrives")
	c.pending()
}

// catchUp runs everything once more, as the next schedule would. Then every table must be up to date.
func (w *world) catchUp() {
	w.story = append(w.story, "catch up")
	for _, which := range []int{events, orders} {
		w.must(w.reliable().load(which, false, func() {}))
		w.loaded(which, w.events, len(w.versions)-1)
	}
	w.checkTables()
	err := w.reliable().transform(false)
	if err != nil && isRefusal(err) {
		err = w.reliable().transform(true)
	}
	w.must(err)
	if got := w.read("out/copied", "id"); got != idsUpTo(w.events) {
		w.fail("the transformation gives %q for %d events", got, w.events)
	}
}
