package runably_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"runably.invalid/runably"
)

func TestASchemaFollowsEncodingJSON(t *testing.T) {
	type base struct {
		Name  int `json:"name"`
		Count uint8
	}
	type tree struct {
		base
		Name     string             `json:"name" description:"What it is called."`
		Height   *float64           `json:"height"`
		Children []tree             `json:"children,omitempty"`
		Flags    map[string][2]bool `json:"flags,omitzero"`
		Serial   int64              `json:"serial,string,omitempty"`
		Planted  time.Time          `json:"planted,omitzero"`
		Address  netip.Addr         `json:"address,omitzero"`
		Raw      json.RawMessage    `json:"raw,omitempty"`
		Skipped  chan int           `json:"-"`
		_        func()
	}
	const want = `{"type": "object", "additionalProperties": false, "required": ["name", "Count"], "properties": {
		"Count": {"type": "integer"},
		"name": {"type": "string", "description": "What it is called."},
		"height": {"anyOf": [{"type": "number"}, {"type": "null"}]},
		"children": {"type": "array", "items": {}},
		"flags": {"type": "object", "additionalProperties":
			{"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 2}},
		"serial": {"type": "string"},
		"planted": {"type": "string", "format": "date-time"},
		"address": {"type": "string"},
		"raw": {}
	}}`
	var got, wanted any
	is(t, json.Unmarshal(must(json.Marshal(runably.SchemaFor[*tree]())), &got), nil)
	is(t, json.Unmarshal([]byte(want), &wanted), nil)
	equal(t, got, wanted)
}

func TestASchemaNamesWhatJSONCannotHold(t *testing.T) {
	defer func() { equal(t, strings.Contains(fmt.Sprint(recover()), "chan int"), true) }()
	runably.SchemaFor[struct{ Queue chan int }]()
}
