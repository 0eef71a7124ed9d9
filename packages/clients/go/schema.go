package runably

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// SchemaFor gives the JSON Schema of what encoding/json reads into a T, for a tool's Parameters
// or a run's OutputSchema. A field is required unless it is a pointer or has omitempty or omitzero,
// and its `description` tag is for the model. Any JSON fits an interface, a type with its own
// UnmarshalJSON, and a type within itself. It panics on what JSON cannot hold, such as a channel.
func SchemaFor[T any]() map[string]any { return schemaOf(pointee(reflect.TypeFor[T]()), nil) }

type schema = map[string]any

func schemaOf(t reflect.Type, within []reflect.Type) schema {
	value := reflect.New(t)
	switch value.Interface().(type) {
	case *time.Time:
		return schema{"type": "string", "format": "date-time"}
	case *json.Number:
		return schema{"type": "number"}
	case json.Unmarshaler:
		return schema{}
	case encoding.TextUnmarshaler, *[]byte:
		return schema{"type": "string"}
	}
	if slices.Contains(within, t) {
		return schema{}
	}
	within = append(within, t)

	switch value, kind := value.Elem(), t.Kind(); {
	case kind == reflect.String:
		return schema{"type": "string"}
	case kind == reflect.Bool:
		return schema{"type": "boolean"}
	case value.CanInt(), value.CanUint():
		return schema{"type": "integer"}
	case value.CanFloat():
		return schema{"type": "number"}
	case kind == reflect.Interface:
		return schema{}
	case kind == reflect.Pointer:
		return schema{"anyOf": []schema{schemaOf(t.Elem(), within), {"type": "null"}}}
	case kind == reflect.Slice:
		return schema{"type": "array", "items": schemaOf(t.Elem(), within)}
	case kind == reflect.Array:
		return schema{"type": "array", "items": schemaOf(t.Elem(), within), "minItems": t.Len(), "maxItems": t.Len()}
	case kind == reflect.Map:
		return schema{"type": "object", "additionalProperties": schemaOf(t.Elem(), within)}
	case kind == reflect.Struct:
		return objectOf(t, within)
	}
	panic(fmt.Sprintf("runably: JSON cannot hold a %v; tag the field `json:\"-\"`", t))
}

// objectOf allows no other keys. encoding/json ignores case, so "ORDER" could otherwise replace
// the "order" that was checked and approved.
func objectOf(t reflect.Type, within []reflect.Type) schema {
	properties, required := schema{}, []string{}
	// Breadth first, since a field hides any of its name that is embedded more deeply.
	for structs, i := []reflect.Type{t}, 0; i < len(structs); i++ {
		for field := range structs[i].Fields() {
			tag := field.Tag.Get("json")
			options := strings.Split(tag, ",")
			name, options := options[0], options[1:]
			embedded := field.Anonymous && pointee(field.Type).Kind() == reflect.Struct
			if embedded && name == "" {
				if !slices.Contains(structs, pointee(field.Type)) {
					structs = append(structs, pointee(field.Type))
				}
				continue
			}
			name = cmp.Or(name, field.Name)
			if tag == "-" || !field.IsExported() && !embedded || properties[name] != nil {
				continue
			}

			property := schemaOf(field.Type, within)
			if slices.Contains(options, "string") {
				property = schema{"type": "string"}
			}
			if description := field.Tag.Get("description"); description != "" {
				property["description"] = description
			}
			properties[name] = property
			omitted := slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
			if !omitted && field.Type.Kind() != reflect.Pointer {
				required = append(required, name)
			}
		}
	}
	return schema{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
