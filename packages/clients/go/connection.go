package runably

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// A message is a line in either direction. The server wants the id and the method first.
type message[Body any] struct {
	Version string   `json:"jsonrpc"`
	ID      *int     `json:"id,omitzero"`
	Method  string   `json:"method,omitzero"`
	Params  Body     `json:"params,omitzero"`
	Result  Body     `json:"result,omitzero"`
	Error   *refusal `json:"error,omitzero"`
}

// A refusal is an [RPCError] whose data may be absent, as it is in the client's own.
type refusal struct {
	Code    int          `json:"code"`
	Message string       `json:"message"`
	Data    RPCErrorData `json:"data,omitzero"`
}

type (
	incoming = message[json.RawMessage]
	outgoing = message[any]
)

// A connection is JSON-RPC in both directions. Every request ends, whatever becomes of the server.
type connection struct {
	server          transport
	stopTimeout     time.Duration
	tools           []Tool
	handlers        map[Handler]handler
	maxMessageBytes atomic.Int64
	lastID          atomic.Int64

	fault string        // What the server did to be stopped.
	exit  error         // Why the server's end was not a clean one.
	ended chan struct{} // Closed once exit can be read.

	mu      sync.Mutex
	pending map[int]*request
	serving map[int]context.CancelFunc
	failure error // Why no more can be sent.
}

// begin sends a request, which ctx can cancel. A failure to send is the request's outcome.
func (c *connection) begin(ctx context.Context, method string, params any, tools []Tool) *request {
	id, r := int(c.lastID.Add(1)), newRequest(ctx, tools)
	c.mu.Lock()
	err := cmp.Or(ctx.Err(), c.failure)
	c.pending[id] = r
	c.mu.Unlock()

	if err == nil {
		err = c.write(ctx, outgoing{ID: &id, Method: method, Params: params})
	}
	if err != nil {
		c.settle(id, nil, err)
		return r
	}
	context.AfterFunc(r.ctx, func() { c.cancel(id) })
	return r
}

// cancel gives the server time to stop a request, so that its conversation is free when it ends.
func (c *connection) cancel(id int) {
	r := c.request(id)
	if r == nil {
		return
	}
	patience, release := context.WithTimeout(context.Background(), c.stopTimeout)
	defer release()
	c.write(patience, outgoing{Method: "cancel", Params: CancelParams{Request: id}})
	select {
	case <-r.done:
	case <-patience.Done():
		c.settle(id, nil, r.ctx.Err())
	}
}

// request is nil for one that has ended.
func (c *connection) request(id int) *request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pending[id]
}

func (c *connection) settle(id int, result json.RawMessage, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.pending[id]; r != nil {
		delete(c.pending, id)
		r.finish(result, err)
	}
}

func (c *connection) write(ctx context.Context, m outgoing) error {
	m.Version = "2.0"
	line, err := encode(m)
	if err != nil {
		return errorf(ErrInvalidParams, "The message cannot be written as JSON: %w", err)
	}
	if limit := c.maxMessageBytes.Load(); limit > 0 && int64(len(line)) > limit {
		return errorf(ErrTooLarge, "The message is longer than the server's %d bytes. Send less at a time.", limit)
	}
	return c.server.write(ctx, line)
}

// receive never waits, so that nothing slow holds up the lines behind it.
func (c *connection) receive(line []byte) {
	if c.fault == "" && c.dispatch(line) != nil {
		// It may have been meant as a response, for which a call would then wait for ever.
		c.fault = fmt.Sprintf("was stopped for writing %.500q", line)
		c.server.stop()
	}
}

func (c *connection) dispatch(line []byte) error {
	var m incoming
	switch err := json.Unmarshal(line, &m); {
	case err != nil:
		return err
	case m.Method != "" && m.ID != nil:
		c.serve(*m.ID, m.Method, m.Params)
	case m.Method == "event" || m.Method == "snapshot" || m.Method == "cancel":
		return c.notice(m.Method, m.Params)
	case m.Method != "": // A newer server's notification.
	case m.ID != nil && m.Error != nil:
		c.settle(*m.ID, nil, errorf(cmp.Or(m.Error.Data.Kind, ErrInternal), "%s", m.Error.Message))
	case m.ID != nil && m.Result != nil:
		c.settle(*m.ID, m.Result, nil)
	case m.Error != nil:
		slog.Warn("runably: the server refused a notification", "reason", m.Error.Message)
	default:
		return errors.New("not JSON-RPC")
	}
	return nil
}

func (c *connection) notice(method string, data json.RawMessage) error {
	var params struct {
		Request         int
		Event, Snapshot json.RawMessage
	}
	if err := json.Unmarshal(data, &params); err != nil {
		return err
	}
	switch r := c.request(params.Request); {
	case method == "cancel":
		c.stopServing(params.Request)
	case r != nil && method == "event":
		r.push(params.Event)
	case r != nil:
		r.push(params.Snapshot)
	}
	return nil
}

// run lasts as long as the server, and then ends all that depended on it.
func (c *connection) run() {
	end := c.server.run(c.receive)

	problem := "The server " + cmp.Or(c.fault, "ended with "+end.how) + ". Start another client."
	if end.lastWords != "" {
		problem += "\nIts standard error ends:\n" + end.lastWords
	}
	failed := errorf(ErrServerFailed, "%s", problem)
	if c.fault != "" || !end.clean {
		c.exit = failed
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure = cmp.Or(c.failure, failed)
	for _, r := range c.pending {
		r.finish(nil, c.failure)
	}
	clear(c.pending)
	for _, cancel := range c.serving {
		cancel()
	}
	close(c.ended)
}

func (c *connection) close() error {
	c.mu.Lock()
	c.failure = cmp.Or(c.failure, errorf(ErrClosed, "The client is closed. Start another."))
	c.mu.Unlock()
	c.server.stop()
	<-c.ended
	return c.exit
}
