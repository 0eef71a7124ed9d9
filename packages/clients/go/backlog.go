package runably

import (
	"encoding/json"
	"strings"
)

const maxUnread = 4096

// A backlog is unread events. At the limit deltas are merged, and then the oldest give way to a [Lagged].
type backlog struct {
	events []json.RawMessage
	missed map[string]int
}

func (b *backlog) push(event json.RawMessage) {
	if len(b.events) >= maxUnread {
		b.makeRoom()
	}
	b.events = append(b.events, event)
}

// take needs a backlog that has events.
func (b *backlog) take() json.RawMessage {
	for conversation, missed := range b.missed {
		delete(b.missed, conversation)
		lagged, _ := json.Marshal(map[string]any{"type": "lagged", "conversation": conversation, "missed": missed})
		return lagged
	}
	event := b.events[0]
	b.events[0], b.events = nil, b.events[1:]
	return event
}

func (b *backlog) makeRoom() {
	var runs [][]glance
	for _, event := range b.events {
		next := glanceAt(event)
		if last := len(runs) - 1; last >= 0 && next.pieceOf != "" && runs[last][0].pieceOf == next.pieceOf {
			runs[last] = append(runs[last], next)
		} else {
			runs = append(runs, []glance{next})
		}
	}
	if b.missed == nil {
		b.missed = map[string]int{}
	}
	b.events = nil
	for i, run := range runs {
		if len(runs)-i > maxUnread/2 { // Half, so that this is rarely needed.
			b.missed[run[0].conversation]++
		} else {
			b.events = append(b.events, merge(run))
		}
	}
}

// A glance is what a backlog needs of an event. pieceOf is equal for pieces of the same text.
type glance struct {
	event                              json.RawMessage
	conversation, pieceOf, field, text string
}

func glanceAt(event json.RawMessage) glance {
	var e struct {
		Type, Conversation, Message, Part string
		Delta, Update                     struct{ Type, Text string }
	}
	json.Unmarshal(event, &e) // A field of another type is left empty, and is no piece.
	switch {
	case e.Type == "message_updated":
		return glance{event, e.Conversation, e.Message + e.Delta.Type, "delta", e.Delta.Text}
	case e.Type == "tool_updated" && e.Update.Type == "tool_call_chunk":
		return glance{event, e.Conversation, e.Part, "update", e.Update.Text}
	}
	return glance{event: event, conversation: e.Conversation}
}

func merge(run []glance) json.RawMessage {
	var event map[string]any
	if len(run) == 1 || json.Unmarshal(run[0].event, &event) != nil {
		return run[0].event
	}
	var text strings.Builder
	for _, each := range run {
		text.WriteString(each.text)
	}
	if piece, ok := event[run[0].field].(map[string]any); ok {
		piece["text"] = text.String()
	}
	merged, _ := json.Marshal(event)
	return merged
}
