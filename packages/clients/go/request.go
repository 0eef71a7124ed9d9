package runably

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
)

// A request is one call to the server: its unread events, and then its outcome.
type request struct {
	ctx    context.Context
	cancel context.CancelFunc
	tools  []Tool

	mu      sync.Mutex
	unread  backlog
	changed sync.Cond
	ended   bool

	done   chan struct{} // Closed once result and err can be read.
	result json.RawMessage
	err    error
}

func newRequest(ctx context.Context, tools []Tool) *request {
	r := &request{tools: slices.Clone(tools), done: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.changed.L = &r.mu
	return r
}

func (r *request) push(event json.RawMessage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unread.push(event)
	r.changed.Signal()
}

// next waits for an event. There is none once the request has ended and all have been read.
func (r *request) next() (json.RawMessage, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.unread.events) == 0 {
		if r.ended {
			return nil, false
		}
		r.changed.Wait()
	}
	return r.unread.take(), true
}

func (r *request) finish(result json.RawMessage, err error) {
	if errors.Is(err, ErrCancelled) && r.ctx.Err() != nil {
		err = r.ctx.Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result, r.err, r.ended = result, err, true
	r.changed.Broadcast()
	close(r.done)
	r.cancel()
}

func await[R any](r *request) (result R, err error) {
	<-r.done
	if r.err != nil {
		return result, r.err
	}
	if err := decode(r.result, &result); err != nil {
		return result, unreadable(err)
	}
	return result, nil
}

func unreadable(err error) error {
	return errorf(ErrParseError, "The server's message cannot be read (%w). %s", err, matchReleases)
}
