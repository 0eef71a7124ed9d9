package runably

import (
	"cmp"
	"context"
	"fmt"
)

// A Tool is a function of yours that the model may call. [NewTool] makes one from a typed function.
type Tool struct {
	ToolDefinition
	// Run is called in a goroutine of its own, with arguments that fit Parameters. The model reads
	// the error or the value: a string as it is, a [CallToolResult] with its attachments, and any
	// other as JSON. The context has the values of the one that started the run. It is cancelled
	// when the call is interrupted or times out, and when the server ends.
	Run func(ctx context.Context, call ToolCall) (any, error) `json:"-"`
}

// NewTool makes a tool whose parameters are the fields of the struct Args, as [SchemaFor] gives
// them. Set ReadOnly, Approval or any other option on it afterwards.
func NewTool[Args, R any](name, description string, run func(context.Context, ToolCall, Args) (R, error)) Tool {
	return Tool{
		ToolDefinition: ToolDefinition{Name: name, Description: description, Parameters: SchemaFor[Args]()},
		Run: func(ctx context.Context, call ToolCall) (any, error) {
			var args Args
			if err := convert(call.Arguments, &args); err != nil {
				return nil, fmt.Errorf("the arguments do not fit, so the tool did not run: %w", err)
			}
			return run(ctx, call, args)
		},
	}
}

// A ToolCall is one call to a tool. The zero value serves to call a tool in a test.
type ToolCall struct {
	CallRef
	Arguments map[string]any
	// IdempotencyKey is the same on every attempt at this call. Pass it to a service that can
	// drop repeats.
	IdempotencyKey string
	connection     *connection
}

// Progress says how the call is going, in a [ToolUpdated] event. Data is for a UI, and may be nil.
func (c ToolCall) Progress(ctx context.Context, text string, data *ToolData) error {
	if c.connection == nil {
		return nil
	}
	params := ProgressParams{Part: c.Part, Text: text, Data: data}
	return c.connection.write(ctx, outgoing{Method: "progress", Params: params})
}

func resultOf(value any) (CallToolResult, error) {
	switch value := value.(type) {
	case string:
		return CallToolResult{Text: value}, nil
	case CallToolResult:
		return value, nil
	case *CallToolResult:
		return *cmp.Or(value, &CallToolResult{}), nil
	}
	text, err := encode(value)
	return CallToolResult{Text: string(text)}, unsent(err)
}

// unsent keeps the model from taking a lost result for a call that had no effect.
func unsent(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the call ran to its end, but its result cannot be sent: %w", err)
}
