package stall

import (
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

// script is a Probe that gives some verdicts in turn, and then repeats the last.
type script struct {
	verdicts  []Verdict
	abandoned bool
}

func (s *script) Check() Verdict {
	verdict := s.verdicts[0]
	if len(s.verdicts) > 1 {
		s.verdicts = s.verdicts[1:]
	}
	return verdict
}

func (s *script) Abandon() { s.abandoned = true }

func TestHowLongAReadWaits(t *testing.T) {
	const answer = 5 * time.Hour
	for name, c := range map[string]struct {
		verdicts []Verdict
		want     time.Duration
	}{
		"stalled":           {[]Verdict{Stalled}, time.Minute},
		"working":           {[]Verdict{Working}, answer},
		"unknown":           {[]Verdict{Unknown}, time.Hour},
		"single bad checks": {[]Verdict{Stalled, Working, Stalled, Working}, answer},
		"stalled later":     {[]Verdict{Working, Working, Stalled}, 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, server := net.Pipe()
				conn, probe := Watch(client, time.Minute), &script{verdicts: c.verdicts}
				defer func() { _ = conn.Close() }()
				conn.SetProbe(probe)
				time.Sleep(3*time.Hour + time.Second) // an idle connection has not stalled

				started := time.Now()
				defer time.AfterFunc(answer, func() { _, _ = server.Write([]byte{1}) }).Stop()
				_, err := conn.Read(make([]byte, 1))
				stalls := c.want != answer
				if time.Since(started) != c.want || errors.Is(err, ErrStalled) != stalls || probe.abandoned != stalls {
					t.Errorf("got %v after %s, want to wait %s", err, time.Since(started), c.want)
				}
			})
		})
	}
}
