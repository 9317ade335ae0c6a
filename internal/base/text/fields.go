package text

import (
	"fmt"
	"iter"
	"strings"
)

// Fields are the labelled facts about one thing.
type Fields struct {
	labels, values []string
}

// Add adds a fact, unless it comes out empty.
func (f *Fields) Add(label, format string, args ...any) {
	if value := strings.TrimRight(fmt.Sprintf(format, args...), "\r\n"); value != "" {
		f.labels, f.values = append(f.labels, label), append(f.values, value)
	}
}

// String puts the facts one under another. Every line of a value is indented, so none can pass
// for a label.
func (f *Fields) String() string {
	width := 0
	for _, label := range f.labels {
		width = max(width, len(label))
	}
	var out strings.Builder
	for i, label := range f.labels {
		for line := range strings.SplitSeq(Block(f.values[i]), "\n") {
			out.WriteString(strings.TrimRight(fmt.Sprintf("%-*s  %s", width, label, line), " ") + "\n")
			label = ""
		}
	}
	return out.String()
}

// All yields each label and its value, unescaped.
func (f *Fields) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i, label := range f.labels {
			if !yield(label, f.values[i]) {
				return
			}
		}
	}
}
