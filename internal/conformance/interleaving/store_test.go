package interleaving

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"silt/internal/store"
)

// mishap is what happens to one request of a command.
type mishap string

const (
	none      mishap = "none"
	stalled   mishap = "stalled" // the command waits for it while others run
	failed    mishap = "failed"
	lostReply mishap = "lost reply"
	late      mishap = "late"     // it seems to fail, and takes effect later
	repeated  mishap = "repeated" // it succeeds, and takes effect once more later
)

var errInjected = errors.New("injected fault")

// unreliable is a store at which one request meets a mishap.
type unreliable struct {
	store.Store
	*victim
}

// victim picks that request, among all stores of a command.
type victim struct {
	mishap     mishap
	readsCount bool // else only writes do

	mu        sync.Mutex
	countdown int
	pending   func() // the request that is still on its way

	stalled, resume chan struct{}
}

func (v *victim) request(ctx context.Context, isWrite bool, do func(context.Context) error) error {
	v.mu.Lock()
	counts := isWrite || v.readsCount
	if counts {
		v.countdown--
	}
	hit := counts && v.countdown == 0
	if hit && isWrite && (v.mishap == late || v.mishap == repeated) {
		v.pending = func() { _ = do(context.Background()) }
	}
	v.mu.Unlock()
	switch {
	case !hit:
	case v.mishap == stalled:
		v.stalled <- struct{}{}
		<-v.resume
	case v.mishap == failed || v.mishap == late:
		return errInjected
	case v.mishap == lostReply:
		_ = do(ctx)
		return errInjected
	}
	return do(ctx)
}

func (u unreliable) List(ctx context.Context, q store.Query) (found []store.Object, err error) {
	err = u.request(ctx, false, func(ctx context.Context) error {
		found, err = u.Store.List(ctx, q)
		return err
	})
	return found, err
}

func (u unreliable) Stat(ctx context.Context, key string) (found store.Object, err error) {
	err = u.request(ctx, false, func(ctx context.Context) error {
		found, err = u.Store.Stat(ctx, key)
		return err
	})
	return found, err
}

func (u unreliable) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := u.request(ctx, false, func(context.Context) error { return nil }); err != nil {
		return nil, err
	}
	return u.Store.Open(ctx, key, offset, length)
}

func (u unreliable) Put(ctx context.Context, key string, content io.Reader) error {
	body, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return u.request(ctx, true, func(ctx context.Context) error { return u.Store.Put(ctx, key, bytes.NewReader(body)) })
}

func (u unreliable) Create(ctx context.Context, key string, content []byte) error {
	return u.request(ctx, true, func(ctx context.Context) error { return u.Store.Create(ctx, key, content) })
}

func (u unreliable) Copy(ctx context.Context, key, from string) error {
	return u.request(ctx, true, func(ctx context.Context) error { return u.Store.Copy(ctx, key, from) })
}

func (u unreliable) Delete(ctx context.Context, keys ...string) error {
	if len(keys) == 0 {
		return nil
	}
	return u.request(ctx, true, func(ctx context.Context) error { return u.Store.Delete(ctx, keys...) })
}
