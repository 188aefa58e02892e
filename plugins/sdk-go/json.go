package sdk

import (
	"encoding/json"
	"reflect"
	"strings"
)

// asJSON writes a nil slice or map as an empty one, since that is what its schema says.
func asJSON(value any) (string, error) {
	text, err := encode(value)
	if err != nil || value == nil || !strings.Contains(text, "null") {
		return text, err
	}
	return encode(withoutNils(reflect.ValueOf(value)).Interface())
}

func encode(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

// withoutNils gives a copy.
func withoutNils(value reflect.Value) reflect.Value {
	kind := value.Type()
	copied := reflect.New(kind).Elem()
	copied.Set(value)
	switch {
	case writesItself[json.Marshaler](kind):
	case kind.Kind() == reflect.Slice:
		copied = reflect.MakeSlice(kind, value.Len(), value.Len())
		fallthrough
	case kind.Kind() == reflect.Array:
		for index := range value.Len() {
			copied.Index(index).Set(withoutNils(value.Index(index)))
		}
	case kind.Kind() == reflect.Map:
		copied = reflect.MakeMap(kind)
		for key, item := range value.Seq2() {
			copied.SetMapIndex(key, withoutNils(item))
		}
	case kind.Kind() == reflect.Struct:
		for index := range kind.NumField() {
			if field := copied.Field(index); field.CanSet() && kind.Field(index).Tag.Get("json") != "-" {
				field.Set(withoutNils(field))
			}
		}
	case kind.Kind() == reflect.Pointer && !value.IsNil():
		copied.Set(reflect.New(kind.Elem()))
		copied.Elem().Set(withoutNils(value.Elem()))
	case kind.Kind() == reflect.Interface && !value.IsNil():
		copied.Set(withoutNils(value.Elem()))
	}
	return copied
}

func asText(value any) (string, error) {
	if text, ok := value.(string); ok {
		return text, nil
	}
	return asJSON(value)
}
