package runably

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
)

const (
	codeFailed         = -32000
	codeMethodNotFound = -32601
)

// A handler serves one method of the client's.
type handler func(ctx context.Context, params json.RawMessage) (any, error)

func typed[P, R any](f func(context.Context, P) (R, error)) handler {
	return func(ctx context.Context, data json.RawMessage) (any, error) {
		params, err := decodeAs[P](data)
		if err != nil {
			return nil, unreadable(err)
		}
		return f(ctx, params)
	}
}

func handle[P, R any](all map[Handler]handler, name Handler, f func(context.Context, P) (R, error)) {
	if f != nil {
		all[name] = typed(f)
	}
}

// serve answers one of the server's requests, in a goroutine of its own.
func (c *connection) serve(id int, method string, params json.RawMessage) {
	ctx, cancel := context.WithCancel(c.valuesFor(params))
	c.mu.Lock()
	c.serving[id] = cancel
	c.mu.Unlock()

	h := c.handlers[Handler(method)]
	if method == "call_tool" {
		h = typed(c.callTool)
	}
	go func() {
		defer c.stopServing(id)
		if h == nil {
			c.refuse(id, codeMethodNotFound, "The client has no method "+method+".")
			return
		}
		c.respond(ctx, id, h, params)
	}()
}

func (c *connection) stopServing(id int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.serving[id]; cancel != nil {
		delete(c.serving, id)
		cancel()
	}
}

// valuesFor carries the values of the context that started a run, such as a trace or a user, to
// its tools and handlers. When they stop is for the server to say.
func (c *connection) valuesFor(params json.RawMessage) context.Context {
	var about struct {
		Request int
		Call    struct{ Request int }
	}
	json.Unmarshal(params, &about) // A newer method may name no request.
	if r := c.request(max(about.Request, about.Call.Request)); r != nil {
		return context.WithoutCancel(r.ctx)
	}
	return context.Background()
}

// respond does so even after a panic or runtime.Goexit, since the run would wait for ever.
func (c *connection) respond(ctx context.Context, id int, h handler, params json.RawMessage) {
	failure := errors.New("the function ended without returning")
	defer func() {
		if value := recover(); value != nil {
			slog.ErrorContext(ctx, "runably: panic in a tool or handler", "value", value, "stack", string(debug.Stack()))
			failure = fmt.Errorf("panic: %v", value)
		}
		if failure != nil {
			c.refuse(id, codeFailed, fmt.Sprint(failure)) // Unlike Error, this survives a nil pointer.
		}
	}()

	result, err := h(ctx, params)
	if err == nil {
		err = unsent(c.write(context.Background(), outgoing{ID: &id, Result: result}))
	}
	failure = err
}

func (c *connection) refuse(id, code int, problem string) {
	failure := refusal{Code: code, Message: fmt.Sprintf("%.100000s", problem)}
	c.write(context.Background(), outgoing{ID: &id, Error: &failure})
}

func (c *connection) callTool(ctx context.Context, params CallToolParams) (CallToolResult, error) {
	offered := c.tools
	if r := c.request(params.Call.Request); r != nil {
		offered = slices.Concat(r.tools, offered)
	}
	for _, tool := range offered {
		if tool.Name == params.Call.Tool && tool.Run != nil {
			value, err := tool.Run(ctx, ToolCall{params.Call, params.Arguments, params.IdempotencyKey, c})
			if err != nil {
				return CallToolResult{}, err
			}
			return resultOf(value)
		}
	}
	return CallToolResult{}, fmt.Errorf("the client has no function for the tool %s", params.Call.Tool)
}
