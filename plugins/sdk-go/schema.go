package sdk

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Schema is a JSON Schema.
type Schema map[string]any

func (s Schema) String() string {
	text, _ := asJSON(s)
	return text
}

// SchemaOf describes T as encoding/json writes it. A field is required unless it is a pointer or has omitempty or
// omitzero. The tags description and enum, with commas between the choices, add to it.
func SchemaOf[T any]() Schema {
	return schemaOf(reflect.TypeFor[T](), nil)
}

func schemaOf(kind reflect.Type, within []reflect.Type) Schema {
	if kind == reflect.TypeFor[time.Time]() {
		return Schema{"type": "string", "format": "date-time"}
	}
	// A type that contains itself would never end.
	if slices.Contains(within, kind) || writesItself[json.Marshaler](kind) {
		return Schema{}
	}
	if writesItself[encoding.TextMarshaler](kind) {
		return Schema{"type": "string"}
	}
	within = append(within, kind)
	switch value := reflect.Zero(kind); {
	case kind.Kind() == reflect.Bool:
		return Schema{"type": "boolean"}
	case kind.Kind() == reflect.String, kind == reflect.TypeFor[[]byte]():
		return Schema{"type": "string"}
	case value.CanInt(), value.CanUint():
		return Schema{"type": "integer"}
	case value.CanFloat():
		return Schema{"type": "number"}
	case kind.Kind() == reflect.Pointer:
		return Schema{"anyOf": []Schema{schemaOf(kind.Elem(), within), {"type": "null"}}}
	case kind.Kind() == reflect.Slice, kind.Kind() == reflect.Array:
		return Schema{"type": "array", "items": schemaOf(kind.Elem(), within)}
	case kind.Kind() == reflect.Map:
		return Schema{"type": "object", "additionalProperties": schemaOf(kind.Elem(), within)}
	case kind.Kind() == reflect.Struct:
		return schemaOfStruct(kind, within)
	case kind.Kind() == reflect.Interface:
		return Schema{}
	}
	panic(kind.String() + " has no JSON form")
}

func writesItself[Marshaler any](kind reflect.Type) bool {
	return reflect.PointerTo(kind).Implements(reflect.TypeFor[Marshaler]())
}

func schemaOfStruct(kind reflect.Type, within []reflect.Type) Schema {
	properties, required := map[string]Schema{}, []string{}
	for _, field := range reflect.VisibleFields(kind) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		// The fields of an embedded struct stay within it if it has a name.
		outerName, _, _ := strings.Cut(kind.Field(field.Index[0]).Tag.Get("json"), ",")
		isNested := len(field.Index) > 1 && outerName != ""
		if !field.IsExported() || field.Anonymous && name == "" || isNested || name == "-" {
			continue
		}
		if name == "" {
			name = field.Name
		}
		property := schemaOf(field.Type, within)
		if description, ok := field.Tag.Lookup("description"); ok {
			property["description"] = description
		}
		if choices, ok := field.Tag.Lookup("enum"); ok {
			property.limitTo(strings.Split(choices, ","))
		}
		properties[name] = property
		if field.Type.Kind() != reflect.Pointer && !strings.Contains(options, "omit") {
			required = append(required, name)
		}
	}
	return Schema{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

// limitTo puts the choices on the values within any lists and pointers.
func (s Schema) limitTo(choices []string) {
	if items, ok := s["items"].(Schema); ok {
		items.limitTo(choices)
		return
	}
	if options, ok := s["anyOf"].([]Schema); ok {
		options[0].limitTo(choices)
		return
	}
	values := make([]any, len(choices))
	for index, choice := range choices {
		values[index] = choice
		if s["type"] == "integer" || s["type"] == "number" {
			values[index] = json.Number(choice)
		}
	}
	s["enum"] = values
}

func parse[T any](text, path string) (value T, err error) {
	var loose any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err = decoder.Decode(&loose); err == nil {
		err = SchemaOf[T]().check(loose, path)
	}
	if err == nil {
		err = json.Unmarshal([]byte(text), &value)
	}
	return value, err
}

// check finds what encoding/json lets pass: a null, a missing or unknown field, and a value that is no choice.
func (s Schema) check(value any, path string) error {
	if kind, ok := s["type"]; ok && value == nil {
		return fmt.Errorf("%s must be of type %s, not null", path, kind)
	}
	isValue := func(choice any) bool { return fmt.Sprint(choice) == fmt.Sprint(value) }
	if choices, ok := s["enum"].([]any); ok && !slices.ContainsFunc(choices, isValue) {
		return fmt.Errorf("%s must be one of %q", path, choices)
	}
	if options, ok := s["anyOf"].([]Schema); ok && value != nil {
		return options[0].check(value, path)
	}
	items, _ := value.([]any)
	for index, item := range items {
		inner, _ := s["items"].(Schema)
		if err := inner.check(item, fmt.Sprintf("%s[%d]", path, index)); err != nil {
			return err
		}
	}
	fields, isObject := value.(map[string]any)
	required, _ := s["required"].([]string)
	for _, name := range required {
		if _, ok := fields[name]; isObject && !ok {
			return fmt.Errorf("%s.%s is missing", path, name)
		}
	}
	properties, isStruct := s["properties"].(map[string]Schema)
	for name, field := range fields {
		inner, isKnown := properties[name]
		if !isStruct {
			inner, _ = s["additionalProperties"].(Schema)
		} else if !isKnown {
			return fmt.Errorf("%s.%s is unknown", path, name)
		} else if field == nil && !slices.Contains(required, name) {
			continue
		}
		if err := inner.check(field, path+"."+name); err != nil {
			return err
		}
	}
	return nil
}
