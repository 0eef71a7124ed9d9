package runably

import (
	"bytes"
	"encoding/json"
)

// Unknown stands in any union for a variant that a newer server has added.
type Unknown struct {
	Tag  string
	JSON json.RawMessage
}

// MarshalJSON gives the variant back as it came.
func (u Unknown) MarshalJSON() ([]byte, error) { return u.JSON, nil }

func unknown(tag string, data []byte) Unknown { return Unknown{tag, bytes.Clone(data)} }

// tagOf reads no further than the tag, which the server puts before what may be megabytes.
func tagOf(data []byte, field string) (tag string, err error) {
	object := json.NewDecoder(bytes.NewReader(data))
	for _, err = object.Token(); err == nil; err = object.Decode(new(json.RawMessage)) {
		if key, _ := object.Token(); key == field {
			err = object.Decode(&tag)
			break
		}
	}
	return tag, err
}

// encode leaves <, > and & as they are, since a model may read the text.
func encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// decode keeps an untyped number as a [json.Number], since a float64 would round a large id.
func decode(data []byte, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(target)
}

func decodeAs[T any](data []byte) (value T, err error) {
	err = decode(data, &value)
	return value, err
}

// convert fills target from an untyped value.
func convert(value, target any) error {
	data, err := encode(value)
	if err != nil {
		return err
	}
	return decode(data, target)
}

// A decoder fills a field that holds a union, which encoding/json cannot do by itself.
type decoder func(data []byte) error

func (d decoder) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return d(data)
}

func one[U any](field *U, variant func([]byte) (U, error)) decoder {
	return func(data []byte) (err error) {
		*field, err = variant(data)
		return err
	}
}

func many[U any](field *[]U, variant func([]byte) (U, error)) decoder {
	return func(data []byte) error {
		items, err := decodeAs[[]json.RawMessage](data)
		*field = make([]U, len(items))
		for i := 0; i < len(items) && err == nil; i++ {
			(*field)[i], err = variant(items[i])
		}
		return err
	}
}
