// Package runably embeds the Runably agent runtime, which it starts as a child process or connects to.
//
// [Start] a [Client] and share it. [Client.Send] begins a [Run], whose tools come from [NewTool].
// The other methods and the types are generated from the protocol's schema. A field that may be
// null is a pointer, as in Model: new("provider/model"), and an untyped number is a json.Number.
package runably

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const matchReleases = "Install the same release of this module and of runably-cli."

// Options say how to start the server. All may be left out.
type Options struct {
	// URL is that of a running server, as in "ws://127.0.0.1:8000/rpc". With it, none is started.
	URL string
	// Token is that server's token.
	Token string
	// Command is the server's whole command. By default, "runably", "serve".
	Command []string
	// Dir is the server's working folder.
	Dir string
	// Env holds entries of the form KEY=value, which are added to this process's environment.
	Env []string
	// Tools are for every run, those of workflows too.
	Tools    []Tool
	Handlers Handlers
	// Scenario is a script in JSON, which takes the place of the default model.
	Scenario string
	// StopTimeout is how long the server has to stop a cancelled call before the call gives up on
	// it, and to exit before it is killed. By default, 10 seconds.
	StopTimeout time.Duration
}

// A Client is the runtime, in a child process or at a URL. It serves many goroutines at once.
//
// Cancelling a call's context stops the call in the server. It then fails with the context's
// error, unless it had finished. Any other failure is an [*Error].
type Client struct{ connection *connection }

// Start starts or connects to the server, and checks that it speaks this version of the protocol.
// The context limits the start alone. The server runs until [Client.Close].
func Start(ctx context.Context, options Options) (*Client, error) {
	params := InitializeParams{ProtocolVersion: protocolVersion, Tools: options.Tools}
	if options.Scenario != "" {
		script := json.RawMessage(strings.TrimPrefix(options.Scenario, "\ufeff"))
		if err := convert(script, &params.Scenario); err != nil {
			return nil, errorf(ErrInvalidParams, "The scenario is not a JSON object: %w", err)
		}
	}
	handlers := options.Handlers.byName()
	params.Handles = slices.Sorted(maps.Keys(handlers))

	stopTimeout := cmp.Or(options.StopTimeout, 10*time.Second)
	server, err := reach(ctx, options, stopTimeout)
	if err != nil {
		return nil, err
	}
	client := &Client{&connection{
		server:      server,
		stopTimeout: stopTimeout,
		tools:       slices.Clone(options.Tools),
		handlers:    handlers,
		pending:     map[int]*request{},
		serving:     map[int]context.CancelFunc{},
		ended:       make(chan struct{}),
	}}
	go client.connection.run()

	spare := context.AfterFunc(ctx, server.kill)
	err = client.initialize(ctx, params)
	if !spare() {
		err = ctx.Err()
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

func reach(ctx context.Context, options Options, stopTimeout time.Duration) (transport, error) {
	if options.URL != "" {
		return dial(ctx, options.URL, options.Token, stopTimeout)
	}
	command := options.Command
	if len(command) == 0 {
		command = []string{"runably", "serve"}
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = options.Dir
	cmd.Env = append(cmd.Environ(), options.Env...)
	server, err := startServer(cmd, stopTimeout)
	if err != nil {
		const advice = "Install runably-cli so that `runably` is on PATH, or set Command."
		return nil, errorf(ErrServerMissing, "Cannot start %q (%w). %s", command[0], err, advice)
	}
	return server, nil
}

func (c *Client) initialize(ctx context.Context, params InitializeParams) error {
	server, err := call[InitializeResult](ctx, c, "initialize", params)
	if err != nil {
		return err
	}
	if server.ProtocolVersion != protocolVersion {
		return errorf(ErrUnsupportedVersion, "The server speaks protocol %d, not %d. %s",
			server.ProtocolVersion, protocolVersion, matchReleases)
	}
	c.connection.maxMessageBytes.Store(int64(server.MaxMessageBytes))
	return nil
}

// Send runs an agent on a prompt, to the run's next exit. The run reports any failure.
func (c *Client) Send(ctx context.Context, params SendParams) *Run {
	return &Run{stream: Stream[RunResult]{c.connection.begin(ctx, "send", params, params.Tools)}}
}

// Resume answers waits, or carries on after a crash or an interrupt. Pass the tools again.
func (c *Client) Resume(ctx context.Context, params ResumeParams) *Run {
	return &Run{stream: Stream[RunResult]{c.connection.begin(ctx, "resume", params, params.Tools)}}
}

// Compact summarises a conversation now.
func (c *Client) Compact(ctx context.Context, params CompactParams) *Run {
	return &Run{stream: Stream[RunResult]{c.connection.begin(ctx, "compact", params, nil)}}
}

// RunWorkflow runs a workflow or, with the id of an earlier run, carries that on.
func (c *Client) RunWorkflow(ctx context.Context, params RunWorkflowParams) *Stream[WorkflowResult] {
	return &Stream[WorkflowResult]{c.connection.begin(ctx, "run_workflow", params, nil)}
}

// Watch yields a [Snapshot] of what is stored and then each event, whichever process drives the
// conversation. It begins with the loop, and lasts until that is left.
func (c *Client) Watch(ctx context.Context, params WatchParams) iter.Seq2[SessionEvent, error] {
	return func(yield func(SessionEvent, error) bool) {
		watch := Stream[Done]{c.connection.begin(ctx, "watch", params, nil)}
		watch.Events()(yield)
	}
}

// Close interrupts every run, and returns once the server has ended. It cancels the contexts of
// tools and handlers, but does not wait for them. It fails if the server had failed or had to be
// killed, and may be called again.
func (c *Client) Close() error { return c.connection.close() }

func call[R any](ctx context.Context, c *Client, method string, params any) (R, error) {
	return await[R](c.connection.begin(ctx, method, params, nil))
}
