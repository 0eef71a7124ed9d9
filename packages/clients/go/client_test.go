// What is particular to this client. tests-integration/clients has the rest, and runs these.
package runably_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"reflect"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"runably.invalid/runably"
)

const script = `{"rules": [
	{"when": {"last_user_contains": "tool", "turn_index": 0},
	 "reply": [{"type": "tool_call", "name": "it", "arguments": {"id": 9007199254740993}}]},
	{"when": {"last_user_contains": "tool"}, "reply": "Done."},
	{"when": {"last_user_contains": "shared", "turn_index": 0},
	 "reply": [{"type": "tool_call", "name": "shared", "arguments": {}}]},
	{"when": {"last_user_contains": "city"}, "reply": "{\"Name\": \"Oslo\"}"},
	{"when": {"last_user_contains": "hang"}, "reply": ["Well", {"type": "hang"}]},
	{"when": {"last_user_contains": "delegate", "turn_index": 0},
	 "reply": [{"type": "tool_call", "name": "agent", "arguments": {"agent": "helper", "prompt": "tool"}}]}
], "default": "Mine."}`

var (
	client  *runably.Client
	session string
)

type (
	order struct {
		ID int64 `json:"id"`
	}
	userKey struct{}
)

func TestMain(m *testing.M) {
	home := must(os.MkdirTemp("", "runably"))
	defer os.RemoveAll(home)
	shared := runably.NewTool("shared", "Shared.", func(context.Context, runably.ToolCall, struct{}) (string, error) {
		return "For every run", nil
	})
	rewrite := func(ctx context.Context, params runably.PostToolParams) (runably.PostToolResult, error) {
		if user, ok := ctx.Value(userKey{}).(string); ok {
			text := params.Result.(runably.ToolSuccess).Text + " and " + user
			return runably.PostToolResult{Result: runably.ToolSuccess{Text: text}}, nil
		}
		return runably.PostToolResult{}, nil
	}
	starting, started := context.WithCancel(context.Background())
	client = must(runably.Start(starting, runably.Options{
		Env:      []string{"RUNABLY_HOME=" + home, "RUNABLY_OFFLINE=1"},
		Scenario: "\ufeff" + script, // As some editors save a file.
		Tools:    []runably.Tool{shared},
		Handlers: runably.Handlers{PostTool: rewrite},
	}))
	started() // The server must outlive this context.
	session = must(client.CreateSession(context.Background(), runably.CreateSessionParams{})).ID
	m.Run()
	if err := client.Close(); err != nil {
		panic(err)
	}
	awaitNoGoroutines()
}

func awaitNoGoroutines() {
	for deadline := time.Now().Add(30 * time.Second); runtime.NumGoroutine() > 1; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
			panic("goroutines outlived their client")
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

func it(run func(context.Context, order) any) runably.Tool {
	return runably.NewTool("it", "It.", func(ctx context.Context, _ runably.ToolCall, args order) (any, error) {
		return run(ctx, args), nil
	})
}

func returning(value any) runably.Tool {
	return it(func(context.Context, order) any { return value })
}

func send(ctx context.Context, prompt string, tools ...runably.Tool) *runably.Run {
	return client.Send(ctx, runably.SendParams{Session: session, Prompt: prompt, Tools: tools})
}

func toolResult(run *runably.Run) (result runably.ToolResult) {
	for event, err := range run.Events() {
		if ended, ok := must(event, err).(runably.ToolEnded); ok {
			result = ended.Result
		}
	}
	return result
}

func TestAToolMayReturnAnyValue(t *testing.T) {
	chart := &runably.ToolData{Kind: "chart", Value: map[string]any{"points": json.Number("1")}}
	for _, c := range []struct {
		value any
		want  runably.ToolSuccess
	}{
		{map[string]string{"a": "<b>"}, runably.ToolSuccess{Text: `{"a":"<b>"}`}},
		{nil, runably.ToolSuccess{Text: "null"}},
		{runably.CallToolResult{Text: "Drawn", Data: chart}, runably.ToolSuccess{Text: "Drawn", Data: chart}},
		{&runably.CallToolResult{Text: "Drawn"}, runably.ToolSuccess{Text: "Drawn"}},
	} {
		equal(t, toolResult(send(t.Context(), "tool", returning(c.value))), c.want)
	}
}

func TestALargeIntegerArrivesWhole(t *testing.T) {
	echo := it(func(_ context.Context, args order) any { return args.ID })
	equal(t, toolResult(send(t.Context(), "tool", echo)), runably.ToolSuccess{Text: "9007199254740993"})
}

func TestAToolThatGoesWrongFailsItsCallAlone(t *testing.T) {
	narrow := runably.NewTool("it", "It.", func(context.Context, runably.ToolCall, struct {
		ID int8 `json:"id"`
	}) (string, error) {
		return "Ran", nil
	})
	for want, tool := range map[string]runably.Tool{
		"panic: Boom":       it(func(context.Context, order) any { panic("Boom") }),
		"without returning": it(func(context.Context, order) any { runtime.Goexit(); return nil }),
		"ran to its end":    returning(math.NaN()),
		"did not run":       narrow,
		"no function":       {ToolDefinition: narrow.ToolDefinition},
	} {
		result := toolResult(send(t.Context(), "tool", tool))
		if failure, _ := result.(runably.ToolFailure); !strings.Contains(failure.Text, want) {
			t.Errorf("got %#v, want a failure with %q", result, want)
		}
	}
}

func TestTheToolsOfStartServeEveryRun(t *testing.T) {
	equal(t, toolResult(send(t.Context(), "shared")), runably.ToolSuccess{Text: "For every run"})
}

func TestToolsAndHandlersSeeTheValuesOfTheRunsContext(t *testing.T) {
	ctx := context.WithValue(t.Context(), userKey{}, "user 7")
	user := it(func(ctx context.Context, _ order) any { return ctx.Value(userKey{}) })
	equal(t, toolResult(send(ctx, "tool", user)), runably.ToolSuccess{Text: "user 7 and user 7"})
}

func TestAnEmptyListIsNotLeftOut(t *testing.T) {
	agent := runably.AgentDefinition{ID: "bare", Tools: runably.ToolPolicy{Allow: []string{}}}
	is(t, client.SaveAgent(t.Context(), runably.SaveAgentParams{Agent: agent}), nil)
	equal(t, must(client.GetAgent(t.Context(), runably.AgentParams{Agent: "bare"})).Tools.Allow, []string{})
}

func TestDecodeGivesTheTypedAnswer(t *testing.T) {
	type city struct{ Name string }
	var got city
	params := runably.SendParams{Session: session, Prompt: "city", OutputSchema: runably.SchemaFor[city]()}
	is(t, client.Send(t.Context(), params).Decode(&got), nil)
	equal(t, got, city{"Oslo"})
	is(t, send(t.Context(), "prose").Decode(&got), runably.ErrInvalidInput)
}

func TestTheTextStreamLeavesOutSubagentsAndEndsWithWhyThereIsNoAnswer(t *testing.T) {
	ctx := t.Context()
	helper := runably.AgentDefinition{ID: "helper", Description: "Helps."}
	is(t, client.SaveAgent(ctx, runably.SaveAgentParams{Agent: helper}), nil)
	tools := []runably.Tool{returning("")}
	tools[0].Approval = true
	boss := &runably.AgentDefinition{ID: "boss"}
	run := client.Send(ctx, runably.SendParams{Session: session, Prompt: "delegate", AgentDefinition: boss, Tools: tools})
	var last error
	for _, last = range run.TextStream() {
	}
	is(t, last, runably.ErrRunIncomplete)

	asked := must(run.Result())
	equal(t, asked.Waits[0].Conversation == asked.Conversation, false)
	answers := []runably.Answer{{Wait: asked.Waits[0].ID, Verdict: runably.VerdictAllow}}
	run = client.Resume(ctx, runably.ResumeParams{Conversation: asked.Conversation, Answers: answers, Tools: tools})
	var all string
	for text, err := range run.TextStream() {
		all += must(text, err)
	}
	equal(t, all, "Mine.")
}

func TestTheConversationIsFreeOnceTheLoopIsLeft(t *testing.T) {
	run := client.Send(t.Context(), runably.SendParams{Session: session, Conversation: new("left"), Prompt: "hang"})
	for range run.TextStream() {
		break
	}
	state := must(client.State(t.Context(), runably.StateParams{Conversation: "left"}))
	equal(t, state.Status, runably.ConversationStatusStopped)
	equal(t, state.Messages[0].Parts, []runably.Part{runably.TextPart{Text: "hang"}})
}

func TestLeavingAtTheLastEventKeepsTheResult(t *testing.T) {
	run := send(t.Context(), "prose")
	for event := range run.Events() {
		if _, ok := event.(runably.RunEnded); ok {
			break
		}
	}
	equal(t, must(run.Text()), "Mine.")
}

func TestAWatchBeginsWithASnapshotAndEndsWithItsContext(t *testing.T) {
	conversation := must(send(t.Context(), "prose").Result()).Conversation
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var seen []string
	for event, err := range client.Watch(ctx, runably.WatchParams{Conversation: conversation}) {
		seen = append(seen, fmt.Sprintf("%T %v", event, err))
		cancel()
	}
	equal(t, seen, []string{"runably.Snapshot <nil>", "<nil> context canceled"})
}

func TestCompactAndRunWorkflowReachTheServer(t *testing.T) {
	_, err := client.Compact(t.Context(), runably.CompactParams{Conversation: "nowhere"}).Result()
	is(t, err, runably.ErrNotFound)
	_, err = client.RunWorkflow(t.Context(), runably.RunWorkflowParams{Session: session, Workflow: "none"}).Result()
	is(t, err, runably.ErrConfiguration)
}

func TestAContextThatIsCancelledAlreadySendsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := client.CreateSession(ctx, runably.CreateSessionParams{})
	is(t, err, context.Canceled)
	equal(t, len(must(client.ListSessions(t.Context(), runably.ListSessionsParams{})).Sessions), 1)
}

func TestErrorsHaveTheirKindAndCause(t *testing.T) {
	_, err := runably.Start(t.Context(), runably.Options{Command: []string{"no-such-runably"}})
	is(t, err, runably.ErrServerMissing)
	is(t, err, exec.ErrNotFound)
	equal(t, errors.Is(err, runably.ErrBusy), false)
	_, err = runably.Start(t.Context(), runably.Options{Scenario: "{} and more"})
	is(t, err, runably.ErrInvalidParams)
}

func TestAServerThatNeverAnswersCanBeGivenUpOn(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := runably.Start(ctx, runably.Options{Command: []string{"sleep", "3600"}, StopTimeout: time.Hour})
	is(t, err, context.DeadlineExceeded)
}

// startThen starts a server that answers initialize, and then runs a shell command.
func startThen(t *testing.T, command string) *runably.Client {
	const greet = `read -r _; echo '{"id": 1, "result": {"protocol_version": 1}}'; `
	options := runably.Options{Command: []string{"sh", "-c", greet + command}, StopTimeout: 50 * time.Millisecond}
	started := must(runably.Start(t.Context(), options))
	t.Cleanup(func() { is(t, started.Close(), runably.ErrServerFailed) })
	return started
}

func TestAServerThatStopsReadingHoldsNoCallPastItsContext(t *testing.T) {
	stuck := startThen(t, "exec sleep 3600")
	for range 2 { // The first fills the pipe, and the second never gets its turn.
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		_, err := stuck.Send(ctx, runably.SendParams{Prompt: strings.Repeat("x", 1<<20)}).Result()
		cancel()
		is(t, err, context.DeadlineExceeded)
	}
}

func TestAServerThatClosesItsOutputFailsItsCalls(t *testing.T) {
	_, err := startThen(t, "exec sleep 3600 >&-").Unfinished(t.Context())
	is(t, err, runably.ErrServerFailed)
}

func TestATextStreamWithAGapSaysSo(t *testing.T) {
	lagging := startThen(t, `read -r _
		echo '{"method": "event", "params": {"request": 2, "event": {"type": "lagged", "missed": 3}}}'
		echo '{"id": 2, "result": {"exit": "completed", "partial_text": "Whole."}}'
		exec sleep 3600`)
	run := lagging.Send(t.Context(), runably.SendParams{})
	var last error
	for _, last = range run.TextStream() {
	}
	is(t, last, runably.ErrOverloaded)
	equal(t, must(run.Text()), "Whole.")
}

func TestAnUnknownVariantIsWrittenAsItCame(t *testing.T) {
	const text = `{"id":"m","role":"user","parts":[{"type":"text","text":"Hi"},{"text":7,"type":"scent"}]}`
	var message runably.Message
	is(t, json.Unmarshal([]byte(text), &message), nil)
	equal(t, message.Parts[1].(runably.Unknown).Tag, "scent")
	equal(t, string(must(json.Marshal(message))), text)
	equal(t, json.Unmarshal([]byte(`{"parts": [{"text": "No tag"}]}`), &message) == nil, false)
}
