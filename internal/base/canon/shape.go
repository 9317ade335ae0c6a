package canon

import (
	"bytes"
	"encoding"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

var readers sync.Map // reflect.Type → reader

// readerOf returns the reader of a type. It panics for a sort of type that no record may hold.
func readerOf(t reflect.Type) reader {
	known, _ := readers.Load(t)
	read, ok := known.(reader)
	if !ok {
		read = newReader(t)
		readers.Store(t, read)
	}
	return read
}

func newReader(t reflect.Type) reader {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[jsontext.Value]():
		return readRaw
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		if kind == reflect.Array {
			return readHex
		}
	case kind == reflect.Bool:
		return readBool
	case kind == reflect.Int, kind == reflect.Int64:
		return readInt
	case kind == reflect.String:
		return readString
	case kind == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		return readBytes
	case kind == reflect.Slice:
		return sliceReader(readerOf(t.Elem()))
	case kind == reflect.Pointer:
		return pointerReader(readerOf(t.Elem()))
	case kind == reflect.Struct:
		return structReader(membersOf(t))
	}
	panic("canon: no record may hold a " + t.String())
}

func pointerReader(read reader) reader {
	return func(data []byte, v reflect.Value) ([]byte, bool) {
		v.Set(reflect.New(v.Type().Elem()))
		return read(data, v.Elem())
	}
}

func sliceReader(read reader) reader {
	return func(data []byte, v reflect.Value) ([]byte, bool) {
		if !bytes.HasPrefix(data, []byte("[")) {
			return data, false
		}
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		return cutList(data, 1, "]", func(data []byte) ([]byte, bool) {
			v.Grow(1)
			v.SetLen(v.Len() + 1)
			return read(data, v.Index(v.Len()-1))
		})
	}
}

// A member is a field of a struct, as JSON has it.
type member struct {
	name   string
	opener string // a comma, its name in quotes, and a colon
	field  []int
	read   reader
	// omitted, if set, says whether a value is one that encoding leaves out.
	omitted func(reflect.Value) bool
}

// membersOf returns a struct's members in the order of RFC 8785, which for names in ASCII is that of bytes.
func membersOf(t reflect.Type) (members []member) {
	for _, field := range reflect.VisibleFields(t) {
		tag := field.Tag.Get("json")
		if tag == "-" || !field.IsExported() || field.Anonymous && tag == "" { // its own fields follow it
			continue
		}
		name, option, _ := strings.Cut(tag, ",")
		m := member{name: name, opener: `,"` + name + `":`, field: field.Index, read: readerOf(field.Type)}
		switch kind := field.Type.Kind(); {
		case name != "" && option == "omitzero":
			m.omitted = reflect.Value.IsZero
		case name != "" && option == "omitempty" && kind == reflect.Slice:
			m.omitted = func(v reflect.Value) bool { return v.Len() == 0 }
		case name == "" || option != "" || kind == reflect.Pointer:
			panic("canon: no record may have a field like " + t.String() + "." + field.Name)
		}
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	return members
}

func structReader(members []member) reader {
	return func(data []byte, v reflect.Value) ([]byte, bool) {
		data, ok := cut(data, "{")
		if !ok {
			return data, false
		}
		noComma := 1 // before the first member
		for i := range members {
			m := &members[i]
			value, present := cut(data, m.opener[noComma:])
			if !present {
				if m.omitted == nil {
					return data, false
				}
				continue
			}
			field := v.FieldByIndex(m.field)
			if data, ok = m.read(value, field); !ok || m.omitted != nil && m.omitted(field) {
				return data, false
			}
			noComma = 0
		}
		return cut(data, "}")
	}
}
