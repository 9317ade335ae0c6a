package manual_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/fault"
)

func TestEveryCodeIsInTheRowOfItsExitStatus(t *testing.T) {
	t.Parallel()
	exits := map[string]string{}
	for _, source := range files(t, "internal/fault/*.go", "fence/*.go") {
		for _, match := range regexp.MustCompile(`\bCode = "(\w+)"`).FindAllStringSubmatch(source, -1) {
			exits[match[1]] = strconv.Itoa(fault.Code(match[1]).Exit())
		}
	}
	require.Contains(t, exits, string(fault.Usage))
	require.Contains(t, exits, string(fault.TooLarge))

	all, listed := pages(t), map[string]string{}
	for _, row := range regexp.MustCompile(`(?m)^\| (\d) \|.*`).FindAllStringSubmatch(all["docs/cli.md"], -1) {
		for _, code := range span.FindAllStringSubmatch(row[0], -1) {
			assert.Equal(t, exits[code[1]], row[1], "the exit status of %s", code[1])
		}
		listed[row[1]] = row[0]
		for _, to := range link.FindAllStringSubmatch(row[0], -1) {
			listed[row[1]] += all["docs/"+to[1]]
		}
	}
	for code, exit := range exits {
		found := strings.Contains(listed[exit], "`"+code+"`")
		assert.True(t, found, "%s is neither in row %s of docs/cli.md nor on a page that it links to", code, exit)
	}
}
