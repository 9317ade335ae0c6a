// Package agent knows how to run a coding agent as a hand. A [Preset] is a small JSON file that says
// how to start one agent and how to read its output, and [Prompt] tells the agent what it may do.
package agent

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/gateway"
)

//go:embed presets/*.json
var builtIn embed.FS

const maxPreset = 64 << 10

// A Preset says how to run one agent. Its arguments, variables and files may hold ${NAME}, which stands
// for a variable of the hand's environment.
type Preset struct {
	Name    string            `json:"-"`
	Program string            `json:"program"`
	API     string            `json:"api"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	// Files are written under the hand's HOME. Each is a JSON object, or a list of lines.
	Files map[string]jsontext.Value `json:"files"`
	// Events say how to read stdout, as one JSON object on each line. With none, all of it is the answer.
	Events []Rule `json:"events"`
}

// Load returns the preset of a name, the user's own before a built-in one. A name with a slash is a file's path.
func Load(name string) (*Preset, error) {
	path := name
	if !strings.Contains(name, "/") {
		path = filepath.Join(userFolder(), name+".json")
	}
	var file io.ReadCloser
	file, err := os.Open(path)
	// A preset that cannot be read is an error. A folder that cannot be entered has none.
	if _, statErr := os.Lstat(path); statErr != nil && path != name {
		if file, err = builtIn.Open("presets/" + name + ".json"); err != nil {
			return nil, fault.Errorf(fault.Usage, "there is no agent %+q; there are %s", name, text.Join(Names())).
				WithHint("To add one, write its preset in %s. To use a file elsewhere, give its path with a slash.", path)
		}
	}
	p := &Preset{Name: strings.TrimSuffix(filepath.Base(path), ".json")}
	if err == nil {
		defer file.Close()
		err = p.read(file)
	}
	if err != nil {
		return nil, fault.Errorf(fault.Usage, "the agent's preset %s: %v", path, err)
	}
	return p, nil
}

// Names lists the presets that [Load] finds.
func Names() (names []string) {
	own, _ := fs.Glob(os.DirFS(userFolder()), "*.json")
	shipped, _ := fs.Glob(builtIn, "presets/*.json")
	for _, path := range append(own, shipped...) {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".json"))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// userFolder is never relative, or a repository could bring a preset that irin would take for the user's.
func userFolder() string {
	config := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(config) {
		config = filepath.Join("/", os.Getenv("HOME"), ".config")
	}
	return filepath.Join(config, "irin", "agents")
}

func (p *Preset) read(file io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(text.Decode(file), maxPreset+1))
	if err != nil {
		return err
	}
	if len(data) > maxPreset {
		return fmt.Errorf("it is over %d KiB", maxPreset>>10)
	}
	if err := canon.Unmarshal(data, p); err != nil {
		return err
	}
	if p.Program == "" {
		return errors.New(`"program" is missing`)
	}
	if apis := []gateway.API{gateway.Anthropic, gateway.OpenAI, gateway.Gemini}; !slices.Contains(apis, gateway.API(p.API)) {
		return fmt.Errorf(`"api" is %+q, which is not one of %s`, p.API, text.Join(apis))
	}
	for name := range p.Env {
		if name == "" || strings.Contains(name, "=") || strings.HasPrefix(name, "IRIN_") || name == "HOME" || name == "TMPDIR" {
			return fmt.Errorf(`"env" cannot set %+q`, name)
		}
	}
	for name, value := range p.Files {
		if !filepath.IsLocal(name) || strings.HasPrefix(name, "~") {
			return fmt.Errorf(`"files" has %+q, which must be a path from HOME, such as .agent/settings.json`, name)
		}
		if _, err := fileText(value); err != nil {
			return fmt.Errorf(`"files" has %+q, which must be a JSON object or a list of lines`, name)
		}
	}
	return checkRules(p.Events)
}

func fileText(value jsontext.Value) (string, error) {
	if value.Kind() == '{' {
		value = value.Clone()
		err := value.Compact() // so that the preset's own layout does not matter
		return string(value) + "\n", err
	}
	var lines []string
	err := canon.Unmarshal(value, &lines)
	return strings.Join(lines, "\n") + "\n", err
}
