package runably

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
)

// A Stream is a request that has begun. It goes on whether or not its events are read, and keeps
// up to 4,096 until they are.
type Stream[R any] struct{ request *request }

// Result waits for the request to end.
func (s *Stream[R]) Result() (R, error) { return await[R](s.request) }

// Events yields each event once, and last the error if the request fails. Leaving the loop early
// cancels the request, and waits until it has stopped.
func (s *Stream[R]) Events() iter.Seq2[SessionEvent, error] {
	r := s.request
	return func(yield func(SessionEvent, error) bool) {
		defer func() {
			r.cancel()
			<-r.done
		}()
		for data, ok := r.next(); ok; data, ok = r.next() {
			event, err := decodeSessionEvent(data)
			if err != nil {
				yield(nil, unreadable(err))
				return
			}
			if !yield(event, nil) {
				return
			}
		}
		if r.err != nil {
			yield(nil, r.err)
		}
	}
}

// A Run is an agent at work, up to its next exit.
type Run struct{ stream Stream[RunResult] }

// Result waits for the run to exit. What a model or a tool did is no error here, so check Exit.
func (r *Run) Result() (RunResult, error) { return r.stream.Result() }

// Events is as [Stream.Events], with those of subagents too. Read them in one goroutine.
func (r *Run) Events() iter.Seq2[SessionEvent, error] { return r.stream.Events() }

// TextStream reads the events, and yields the agent's own text piece by piece. If the run does not
// complete, it ends with the error of [Run.Text], and if events were dropped, with
// [ErrOverloaded].
func (r *Run) TextStream() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		var own string // The first run to start. Any other is a subagent's.
		var gap error
		var shown bool
		var lead string // What must come before more text.
		for event, err := range r.Events() {
			if err != nil {
				yield("", err)
				return
			}
			switch event := event.(type) {
			case RunStarted:
				own = cmp.Or(own, event.Conversation)
			case MessageUpdated:
				if delta, ok := event.Delta.(TextDelta); ok && event.Conversation == own {
					if !yield(lead+delta.Text, nil) {
						return
					}
					shown, lead = true, ""
				}
			case TextWithdrawn:
				if shown && event.Conversation == own && strings.TrimSpace(event.Text) != "" {
					lead = "\n\n[The unfinished text above is withdrawn.]\n\n"
				}
			case MessageEnded:
				paused := event.Message.Finish != nil && *event.Message.Finish == FinishReasonPause
				if shown && event.Conversation == own && !paused {
					lead = cmp.Or(lead, "\n\n")
				}
			case Lagged:
				gap = errorf(ErrOverloaded, "Events were dropped, so the text may have a gap. Text has it whole.")
			}
		}
		if _, err := r.completed(); err != nil || gap != nil {
			yield("", cmp.Or(err, gap))
		}
	}
}

// Text waits for the answer. It fails with [ErrRunIncomplete] unless the run completed, so that a
// failure never passes for one.
func (r *Run) Text() (string, error) {
	result, err := r.completed()
	return result.PartialText, err
}

// Decode waits for the answer of a run that has an OutputSchema, and stores it in the value that
// target points to. It fails as [Run.Text] does.
func (r *Run) Decode(target any) error {
	result, err := r.completed()
	if err != nil {
		return err
	}
	answer := result.Parsed
	if answer == nil {
		answer = json.RawMessage(result.PartialText) // Null, or there was no schema.
	}
	if err := convert(answer, target); err != nil {
		return errorf(ErrInvalidInput, "The answer does not fit a %T (%w). Send an OutputSchema that does.", target, err)
	}
	return nil
}

func (r *Run) completed() (RunResult, error) {
	result, err := r.Result()
	if err != nil {
		return RunResult{}, err
	}
	if result.Exit == ExitReasonCompleted {
		return result, nil
	}
	cause, advice := "", "Resume carries on."
	if result.Error != nil {
		cause = fmt.Sprintf(" (%s: %s)", result.Error.Kind, result.Error.Message)
	}
	if result.Exit == ExitReasonBlocked {
		advice = "Show its Refusal."
	} else if len(result.Waits) > 0 {
		advice = "Answer its waits with Resume."
	}
	return RunResult{}, errorf(ErrRunIncomplete, "The run has no answer: it ended with %q%s. %s", result.Exit, cause, advice)
}
