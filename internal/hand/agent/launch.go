package agent

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Launch writes the preset's files in the hand's home folder. It returns the program's arguments, which end
// with extra, and the variables to add to env. One that env already has keeps its value.
func (p *Preset) Launch(home string, env, extra []string) (args, moreEnv []string, err error) {
	x := &expander{values: map[string]string{"HOME": home}}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		x.values[name] = value
	}
	for _, arg := range p.Args {
		args = append(args, x.expand(arg))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		if _, set := x.values[name]; !set {
			moreEnv = append(moreEnv, name+"="+x.expand(p.Env[name]))
		}
	}
	for name, value := range p.Files {
		content, _ := fileText(value) // Load has checked it.
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, nil, err
		}
		if err := os.WriteFile(path, []byte(x.expand(content)), 0o600); err != nil {
			return nil, nil, err
		}
	}
	if x.missing != "" {
		return nil, nil, fmt.Errorf("the preset %s uses ${%s}, which the hand does not have; --env can give it", p.Name, x.missing)
	}
	return append(args, extra...), moreEnv, nil
}

// An expander replaces ${NAME}. Unlike os.Expand, it leaves $NAME alone, as in "$schema" or a script.
type expander struct {
	values  map[string]string
	missing string
}

func (x *expander) expand(text string) string {
	before, rest, _ := strings.Cut(text, "${")
	name, after, ok := strings.Cut(rest, "}")
	if !ok {
		return text
	}
	value, set := x.values[name]
	if !set {
		x.missing = name
	}
	return before + value + x.expand(after)
}
