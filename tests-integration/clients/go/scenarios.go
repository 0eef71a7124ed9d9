// The scenario program. ../README.md says what it must do.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"runably.invalid/runably"
)

var (
	holdBegan, holdEnded = make(chan struct{}), make(chan struct{})
	release, everyoneMet = make(chan struct{}), make(chan struct{})
	meeting              atomic.Int32
)

func say(key string, values ...any) {
	line := strings.TrimSuffix(fmt.Sprintln(append([]any{key}, values...)...), "\n")
	fmt.Println(strings.ReplaceAll(line, "\n", " "))
}

func report(err error) {
	if failure, ok := errors.AsType[*runably.Error](err); ok {
		say("error", failure.Kind, failure.Message)
	} else if errors.Is(err, context.Canceled) {
		say("cancelled")
	} else if err != nil {
		panic(err)
	}
}

func reportCall(_ any, err error) { report(err) }

func pause() {
	say("pause")
	bufio.NewReader(os.Stdin).ReadString('\n')
}

func tool[Args any](name string, run func(context.Context, runably.ToolCall, Args) (string, error)) runably.Tool {
	made := runably.NewTool(name, name, run)
	made.Approval = name == "refund"
	made.ReadOnly = !made.Approval
	return made
}

type (
	none  struct{}
	place struct {
		City string `json:"city"`
	}
	repetition struct {
		Text  string `json:"text"`
		Times int    `json:"times"`
	}
	purchase struct {
		Order string `json:"order"`
	}
)

var tools = []runably.Tool{
	tool("weather", func(ctx context.Context, call runably.ToolCall, args place) (string, error) {
		return "Snow in " + args.City, call.Progress(ctx, "Looking", nil)
	}),
	tool("fail", func(context.Context, runably.ToolCall, none) (string, error) {
		return "", errors.New("The printer is on fire")
	}),
	tool("mumble", func(context.Context, runably.ToolCall, none) (string, error) {
		return "", (*os.PathError)(nil)
	}),
	tool("repeat", func(_ context.Context, _ runably.ToolCall, args repetition) (string, error) {
		return strings.Repeat(args.Text, args.Times), nil
	}),
	tool("cut", func(context.Context, runably.ToolCall, none) (string, error) {
		return "a😀"[:3], nil
	}),
	tool("refund", func(_ context.Context, _ runably.ToolCall, args purchase) (string, error) {
		say("refunded", args.Order)
		return "Refunded", nil
	}),
	tool("meet", func(context.Context, runably.ToolCall, none) (string, error) {
		if meeting.Add(1) == 50 {
			close(everyoneMet)
		}
		<-everyoneMet
		return "Met", nil
	}),
	tool("hold", func(ctx context.Context, _ runably.ToolCall, _ none) (string, error) {
		close(holdBegan)
		defer close(holdEnded)
		select {
		case <-release:
			return "Released", nil
		case <-ctx.Done():
			say("hold", "cancelled")
			return "", ctx.Err()
		}
	}),
}

func deny(_ context.Context, params runably.CheckPermissionParams) (runably.CheckPermissionResult, error) {
	reason := "No " + params.Call.Tool + " today"
	return runably.CheckPermissionResult{Decision: runably.DecisionDeny, Reason: reason}, nil
}

func explain(_ context.Context, params runably.AskUserParams) (runably.AskUserResult, error) {
	return runably.AskUserResult{Answer: new("Because of " + params.Question.Text)}, nil
}

func show(event runably.SessionEvent) {
	switch event := event.(type) {
	case runably.MessageUpdated:
		if delta, ok := event.Delta.(runably.TextDelta); ok {
			say("delta", delta.Text)
		}
	case runably.ToolUpdated:
		if progress, ok := event.Update.(runably.ToolProgress); ok {
			say("progress", progress.Text)
		}
	case runably.ToolEnded:
		switch result := event.Result.(type) {
		case runably.ToolSuccess:
			say("tool", event.Tool, "success", result.Text)
		case runably.ToolFailure:
			say("tool", event.Tool, "error", result.Text)
		case runably.ToolAborted:
			say("tool", event.Tool, "aborted", result.Text)
		}
	}
}

func follow(run *runably.Run) error {
	for event, err := range run.Events() {
		if err != nil {
			return err
		}
		show(event)
	}
	result, err := run.Result()
	if err != nil {
		return err
	}
	say("exit", result.Exit)
	for _, wait := range result.Waits {
		say("wait", wait.Tool)
	}
	text, err := run.Text()
	if err == nil {
		say("text", text)
	}
	return err
}

func play(ctx context.Context, client *runably.Client, verb string) error {
	session, err := client.CreateSession(ctx, runably.CreateSessionParams{})
	if err != nil {
		return err
	}
	sending, cancel := context.WithCancel(ctx)
	defer cancel()
	send := func(prompt, conversation string) *runably.Run {
		params := runably.SendParams{Session: session.ID, Conversation: &conversation, Prompt: prompt, Tools: tools}
		return client.Send(sending, params)
	}
	var others sync.WaitGroup
	defer others.Wait()

	switch verb {
	case "chat", "guard":
		return follow(send("Go", "main"))
	case "read", "tardy":
		run := send("Go", "main")
		if verb == "tardy" {
			run.Result()
		}
		for text, err := range run.TextStream() {
			if err != nil {
				return err
			}
			say("piece", text)
		}
		return nil
	case "tour":
		report(follow(send("Go", "main")))
		compacted, err := client.Compact(ctx, runably.CompactParams{Conversation: "main"}).Result()
		report(err)
		say("compacted", compacted.Conversation)
		input := map[string]any{"task": "Say {input}", "inputs": []string{"a", "b"}}
		workflow := client.RunWorkflow(ctx, runably.RunWorkflowParams{Session: session.ID, Workflow: "fanout", Input: input})
		for event := range workflow.Events() {
			show(event)
		}
		result, err := workflow.Result()
		say("workflow", result.Status)
		return err
	case "impatient":
		run := send("Go", "main")
		cancel()
		report(follow(run))
		another, err := client.CreateSession(ctx, runably.CreateSessionParams{})
		say("session", another.ID)
		return err
	case "answer":
		open, err := client.Waits(ctx, runably.WaitsParams{Conversation: new("main")})
		if err != nil {
			return err
		}
		params := runably.ResumeParams{Conversation: "main", Tools: tools}
		for _, wait := range open.Waits {
			params.Answers = append(params.Answers, runably.Answer{Wait: wait.ID, Verdict: runably.VerdictAllow})
		}
		return follow(client.Resume(ctx, params))
	case "many":
		for n := range 50 {
			others.Go(func() {
				var reply string
				for text, err := range send(fmt.Sprintf("Customer %d.", n), fmt.Sprint("c", n)).TextStream() {
					report(err)
					reply += text
				}
				say("reply", n, reply)
			})
		}
		return nil
	case "leave":
		for range send("Go", "main").Events() {
			<-holdBegan
			break
		}
		<-holdEnded
		say("left")
		return nil
	case "stubborn":
		client.Close()
		pause()
		return nil
	}

	others.Go(func() { report(follow(send("Go", "main"))) })
	<-holdBegan
	switch verb {
	case "interrupt":
		reportCall(client.Interrupt(ctx, runably.ConversationParams{Conversation: "main"}))
	case "cancel":
		cancel()
		<-holdEnded
	case "steer":
		reportCall(client.Steer(ctx, runably.EnqueueParams{Conversation: "main", Prompt: "Be brief"}))
		close(release)
	case "slow":
		report(follow(send("Meanwhile", "other")))
		close(release)
	case "errors":
		reportCall(send("Go", "main").Result())
		reportCall(client.GetSession(ctx, runably.SessionParams{Session: "nowhere"}))
		reportCall(client.CreateSession(ctx, runably.CreateSessionParams{Folder: new("/no/such/folder")}))
		close(release)
	case "killed":
		for event, err := range client.Watch(ctx, runably.WatchParams{Conversation: "main"}) {
			report(err)
			if _, ok := event.(runably.Snapshot); ok {
				pause()
			}
		}
		reportCall(client.ListSessions(ctx, runably.ListSessionsParams{}))
		<-holdEnded
	case "close":
		client.Close()
		client.Close()
		reportCall(client.ListSessions(ctx, runably.ListSessionsParams{}))
		<-holdEnded
		pause()
	default:
		panic("There is no verb " + verb)
	}
	return nil
}

func main() {
	ctx, verb := context.Background(), os.Args[1]
	options := runably.Options{Command: os.Args[2:]}
	if len(os.Args) == 4 && strings.HasPrefix(os.Args[2], "ws:") {
		options = runably.Options{URL: os.Args[2], Token: os.Args[3]}
	}
	switch verb {
	case "stubborn", "impatient":
		options.StopTimeout = 100 * time.Millisecond
	case "guard":
		options.Handlers.CheckPermission = deny
	case "tour":
		options.Handlers.AskUser = explain
	}
	client, err := runably.Start(ctx, options)
	if err == nil {
		err = play(ctx, client, verb)
		client.Close()
	}
	report(err)

	// A goroutine that outlives the client is a crash, in every scenario.
	for deadline := time.Now().Add(30 * time.Second); runtime.NumGoroutine() > 1; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
			os.Exit(1)
		}
	}
}
