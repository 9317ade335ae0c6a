package agent

import (
	"slices"
	"strings"

	"github.com/irin/irin/fence"
)

// A Task is what an agent must know of its run.
type Task struct {
	Description string // the directive in plain words, with what is in $IRIN_INPUTS
	Verbs       []fence.Action
	Workspace   bool
	Check       string
	Net         bool     // it has the whole network
	Hosts       []string // else what it can reach, apart from its model
}

// Prompt returns what an agent reads on stdin. It tells only of the calls that the task's verbs allow.
func Prompt(t Task) string {
	var out strings.Builder
	out.WriteString("Do this one job. Nobody can answer a question. Your last message is your report.\n\n")
	out.WriteString(strings.TrimRight(t.Description, "\n") + "\n\n")
	if t.Workspace {
		out.WriteString("You work in a private copy of the folder, and may edit it: that is a part of your report. " +
			"What you change there is handed in as a patch, without the files that git ignores. You need not commit.\n")
	} else {
		out.WriteString("You cannot change the folder.\n")
	}
	out.WriteString("Keep temporary files in $TMPDIR.\n")
	switch {
	case t.Net:
	case len(t.Hosts) > 0:
		out.WriteString("On the network you can reach only " + strings.Join(t.Hosts, ", ") + ", through $HTTPS_PROXY.\n")
	default:
		out.WriteString("You have no network. If the job needs a download, say so in your report.\n")
	}
	if t.Check != "" {
		out.WriteString("Your work is accepted only if this command then succeeds, in a fresh copy with your patch:\n  " + t.Check + "\n")
	}
	out.WriteString("\nYou reach the operator with these shell commands:\n")
	for _, call := range []struct {
		verb  fence.Action
		usage string
	}{
		{fence.Report, "attach FILE            hands in a file with your report"},
		{fence.Notify, "notify 'TEXT'          tells the operator something"},
		{fence.Review, "review 'TEXT'          asks the operator to look at something"},
		{fence.Escalate, "escalate 'TEXT'        tells of a problem that is beyond this job"},
		{"", "say --quiet-for 10m    goes before a long command, so that you are not stopped as idle"},
	} {
		if call.verb == "" || slices.Contains(t.Verbs, call.verb) {
			out.WriteString("  irin hand " + call.usage + "\n")
		}
	}
	return out.String()
}
