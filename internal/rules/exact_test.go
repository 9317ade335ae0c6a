package rules_test

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/rules/kind"
)

// Whatever a writer can encode must be read back. A change to it is read only if the JSON library would
// decode it, and jcs then encode it, to the very same bytes.
func TestEveryBodyIsReadExactlyAsTheLibrariesWould(t *testing.T) {
	types := []reflect.Type{reflect.TypeFor[directive.Envelope](), reflect.TypeFor[directive.Signed]()}
	for _, name := range kind.Names() {
		rule, err := kind.Find(name)
		require.NoError(t, err)
		types = append(types, reflect.TypeOf(rule.New()).Elem())
	}
	random := rand.New(rand.NewPCG(1, 2))
	verdicts := map[bool]int{}
	for _, typ := range types {
		for range 20 {
			written := reflect.New(typ)
			fill(random, written.Elem())
			data, err := canon.MarshalRecord(written.Interface())
			require.NoError(t, err)
			require.True(t, readsAsTheLibraries(t, data, typ), "%s", data)
			for range 20 {
				verdicts[readsAsTheLibraries(t, mutate(random, data), typ)]++
			}
		}
	}
	require.Greater(t, min(verdicts[true], verdicts[false]), 500)
}

func readsAsTheLibraries(t *testing.T, data []byte, typ reflect.Type) (accepted bool) {
	t.Helper()
	got, want := reflect.New(typ).Interface(), reflect.New(typ).Interface()
	if canon.Unmarshal(data, want) == nil {
		again, err := canon.Marshal(want)
		accepted = err == nil && bytes.Equal(again, data)
	}
	require.Equal(t, accepted, canon.TryExact(data, got), "%v: %s", typ, data)
	if accepted {
		require.Equal(t, want, got)
	}
	return accepted
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// fill gives v a random value. Its parts are often zero, which is when members are left out.
func fill(random *rand.Rand, v reflect.Value) {
	if !v.CanSet() || random.IntN(4) == 0 {
		return
	}
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[jsontext.Value]():
		v.SetBytes([]byte(pick(random, `{}`, `null`, `"x"`, `[1.5,true,{"":[]}]`, `{"a":{"b":-1},"é":1e-7}`)))
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(pick[int64](random, 1, -1, 10, canon.MaxInt, -canon.MaxInt))
	case v.CanUint():
		v.SetUint(random.Uint64N(256))
	case kind == reflect.String:
		v.SetString(pick(random, "a", "a b", `"\`, "\n\x01\x7f", "<é\u2028😀>", `","x":"`))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(random, v.Elem())
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(random, field)
		}
	default:
		if n := random.IntN(4); kind == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			fill(random, v.Index(i))
		}
	}
}

// mutate replaces a few bytes, or a whole member or element.
func mutate(random *rand.Rand, data []byte) []byte {
	from := random.IntN(len(data))
	to := min(len(data), from+random.IntN(3))
	if start := bytes.IndexAny(data[from:], ",:"); start >= 0 && random.IntN(2) == 0 {
		from += start + random.IntN(2)
		to = from + 1 + bytes.IndexAny(data[from+1:], ",}")
	}
	with := pick(random, "", "", "0", "1", "-", "A", "a", " ", ",", `"`, `""`, "[]", "{}", "null", "false", "true", ".0", "e0", `\n`, `\/`, `\u0061`, "\xff", "\n")
	return slices.Concat(data[:from], []byte(with), data[to:])
}
