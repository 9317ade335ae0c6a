package manual_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

// helps holds what --help prints for each command, such as "irin outbox ack".
type helps map[string]string

func (h helps) read(sh *testkit.Shell, command string) {
	result := sh.Finish(sh.Program("sh", "-c", command+" --help"))
	require.Zero(sh.T, result.Status, result.Stderr)
	h[command] = result.Stdout
	for _, heading := range headings.FindAllStringSubmatch(result.Stdout, -1) {
		if title := heading[1]; title != "Usage" && title != "Example" && !strings.HasPrefix(title, "Flags") {
			for line := range strings.Lines(h.section(command, title)) {
				h.read(sh, command+" "+strings.Fields(line)[0])
			}
		}
	}
}

func (h helps) section(command, title string) string {
	_, rest, _ := strings.Cut(h[command], "\n"+title+":\n")
	section, _, _ := strings.Cut(rest, "\n\n")
	return section
}

func (h helps) hasFlag(command, flag string) bool {
	program, _, _ := strings.Cut(command, " ")
	return flag == "--help" || regexp.MustCompile(`(?m)^  (-\w, )?`+regexp.QuoteMeta(flag)+`[ ,]`).
		MatchString(h.section(command, "Flags")+"\n"+h[program])
}

var (
	span     = regexp.MustCompile("`([^`]+)`")
	headings = regexp.MustCompile(`\n\n(.+):\n  `)
	indented = regexp.MustCompile(`(?m)^    .*`)
	// start finds either program where a shell would take it for a command.
	start  = regexp.MustCompile(`(?m)(?:^|[|;&(]|-- |while |bin/) *(?:[A-Z_]+=\S* +)*(irind? )`)
	quoted = regexp.MustCompile(`"[^"\n]*"|'[^'\n]*'`)
	end    = regexp.MustCompile(`[|;&<>)#\n]| -- |$`)
	word   = regexp.MustCompile(`^[a-z][a-z-]*$`)
)

// faults lists the commands and flags in some shell code that do not exist.
func (h helps) faults(code string) (faults []string) {
	code = strings.ReplaceAll(code, "\\\n", " ")
	for _, at := range start.FindAllStringSubmatchIndex(code, -1) {
		line := quoted.ReplaceAllString(code[at[2]:], "TEXT")
		words := strings.Fields(line[:end.FindStringIndex(line)[0]])
		command := words[0]
		for _, w := range words[1:] {
			flag, _, _ := strings.Cut(strings.Trim(w, "[]"), "=")
			switch {
			case h[command+" "+w] != "":
				command += " " + w
			case word.MatchString(w) && strings.HasSuffix(h.section(command, "Usage"), " COMMAND"),
				strings.HasPrefix(flag, "-") && strings.Trim(flag, "-") != "" && !h.hasFlag(command, flag):
				faults = append(faults, command+" "+w)
			}
		}
	}
	return faults
}

// faultsInProse looks at the code spans, which may leave out "irin", or begin at a flag.
func (h helps) faultsInProse(text string) (faults []string) {
	for _, match := range span.FindAllStringSubmatch(strings.ReplaceAll(text, "```", ""), -1) {
		code := strings.ReplaceAll(match[1], "\n", " ")
		first, _, more := strings.Cut(code, " ")
		if more && h["irin "+first] != "" {
			code = "irin " + code
		}
		if faults = append(faults, h.faults(code)...); strings.HasPrefix(first, "--") && !h.anyHasFlag(first) {
			faults = append(faults, first)
		}
	}
	return faults
}

func (h helps) anyHasFlag(flag string) bool {
	for _, help := range h {
		if flag == "--" || flag == "--help" || strings.Contains(help, " "+flag+" ") {
			return true
		}
	}
	return false
}

func TestCommandsAndFlagsExist(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	h, sh := helps{}, testkit.NewShell(t)
	h.read(sh, "irin")
	h.read(sh, "irind")

	t.Run("the check finds faults", func(t *testing.T) {
		assert.Equal(t, []string{"irin outbox take", "irin claim --net", "irind serve --port"},
			h.faults("irin outbox take | irin sign\neval \"$(irin claim --net)\"\nA=b irind serve --port 1\nirin run -- ls --all"))
		assert.Equal(t, []string{"irin key burn", "--loud"}, h.faultsInProse("`key burn`, `--net` and `--loud`"))
	})
	t.Run("in the help", func(t *testing.T) {
		for command, help := range h {
			example := h.section(command, "Example")
			program, _, _ := strings.Cut(command, " ")
			assert.Contains(t, example, program+" ", "the example of %s", command)
			assert.Empty(t, slices.Concat(h.faults(example), h.faultsInProse(help)), command)
		}
	})
	t.Run("in the pages", func(t *testing.T) {
		for name, page := range pages(t) {
			code := indented.FindAllString(prose(page), -1)
			for _, block := range fenced.FindAllStringSubmatch(page, -1) {
				code = append(code, block[2])
			}
			assert.Empty(t, slices.Concat(h.faults(strings.Join(code, "\n")), h.faultsInProse(prose(page))), name)
		}
	})
	t.Run("in messages", func(t *testing.T) {
		for name, source := range files(t, "cmd/*/*.go", "internal/*/*.go", "internal/*/*/*.go", "client/*.go") {
			for _, code := range regexp.MustCompile("`(irind? [^`\n%]*)`").FindAllStringSubmatch(source, -1) {
				assert.Empty(t, h.faults(code[1]), name)
			}
		}
	})
}
