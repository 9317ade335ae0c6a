package irin

import (
	"cmp"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/supervisor"
	"github.com/irin/irin/internal/rules/docs"
)

var (
	spentFlag        = &cmdline.Number{Name: "spent", Usage: "the run has spent `N` in all; +N adds to that"}
	quietForFlag     = &cmdline.Duration{Name: "quiet-for", Usage: "allow one silence of `D`, within the directive's ceiling"}
	artifactNameFlag = &cmdline.String{Name: "name", Usage: "the artifact's `NAME`; else its file's"}
)

// The errors here quote their input whole. They reach the run's output, where a clipped secret would not be known.
var handCommand = &command{
	Use:     "hand",
	Summary: "for a running worker: report progress, attach files, read documents",
	About: `A hand is a worker. These commands work in any process under ` + "`irin run`" + `, and for a worker that made its
own claim and has IRIN_ID and IRIN_HANDLE set. Each restarts the silence timer, and each but a read renews
that claim's lease.`,
	Hints: hints{
		fault.DisallowedVerb: grantedVerbsHint,
		fault.TooLarge:       "Put the rest in the report.",
	},
	Sub: []*command{{
		Use:     "say [TEXT...]",
		Summary: "report progress and spending",
		About:   "Spending more than the run has accepted stops it, and returns the directive to the operator.",
		Example: `irin hand say "read 40 of 90 files" --spent 1200`,
		Flags:   []flag{spentFlag, quietForFlag},
		Run: standalone(func(s *session) error {
			say := &client.Say{Text: strings.Join(s.Args, " "), Spent: spentFlag.Value(), QuietForMS: quietForFlag.Value().Milliseconds()}
			if strings.HasPrefix(spentFlag.Typed(), "+") {
				say.Spent, say.AddSpent = 0, say.Spent
			}
			answer, err := s.call(supervisor.Call{Speech: client.Speech{Say: say}}, nil)
			if err != nil {
				return err
			}
			s.warnOfSpending("", say.Warning(answer.Entry.Row.Run), answer.Entry.Row.Run)
			return s.showAnswer(answer, nil)
		}),
	}, {
		Use:     "accept +N",
		Summary: "let this run spend N more of the directive's budget",
		Example: "irin hand accept +500",
		Hints:   hints{fault.NotActionable: "There is nothing to accept, unless the run is open and has a budget or an estimate."},
		Run: standalone(func(s *session) error {
			amount, err := strconv.ParseInt(s.Arg(0), 10, 64)
			if err != nil {
				return s.Usage("%+q is not a whole number", s.Arg(0))
			}
			return s.speak(client.Speech{Accept: &amount})
		}),
	}, {
		Use:     "attach FILE...",
		Summary: "add files to the run's result; needs the verb report",
		Example: "irin hand attach findings.csv",
		Flags:   []flag{artifactNameFlag},
		Hints:   hints{fault.TooLarge: "Pack them into one archive."},
		Run: standalone(func(s *session) error {
			if artifactNameFlag.IsSet() && len(s.Args) > 1 || !artifactNameFlag.IsSet() && s.Arg(0) == "-" {
				return s.Usage("--name goes with one file, and stdin needs it")
			}
			for _, path := range s.Args {
				err := s.readFrom(path, func(_ string, content io.Reader) error {
					return s.showAnswer(s.call(supervisor.Call{File: cmp.Or(artifactNameFlag.Value(), filepath.Base(path))}, content))
				})
				if err != nil {
					return err
				}
			}
			return nil
		}),
	},
		messageCommand(fence.Notify, "tell the operator something"),
		messageCommand(fence.Review, "ask the operator to look at something"),
		messageCommand(fence.Escalate, "tell the operator of a problem beyond this job"),
		{
			Use:     "doc NAME",
			Summary: "read plan, roadmap, progress, identity or recall; or write progress",
			Example: "irin hand doc plan",
			Run:     standalone(runHandDoc),
			Sub: []*command{{
				Use:     "show NAME",
				Summary: "read a document",
				Example: "irin hand doc show progress",
				Run:     standalone(runHandDoc),
			}, {
				Use:     "put progress [FILE]",
				Summary: "write a new version of progress",
				Example: "irin hand doc put progress notes.md",
				Run: standalone(func(s *session) error {
					if s.Arg(0) != docs.Progress {
						return fault.Errorf(fault.DisallowedVerb, "a hand may write progress, and not %+q", s.Arg(0)).
							WithHint("The operator writes plan and roadmap; `irin hand remember` asks to add to identity or recall.")
					}
					content, err := s.readText(s.Arg(1), docs.MaxText)
					if err != nil {
						return err
					}
					return s.speak(client.Speech{Progress: &content})
				}),
			}},
		}, {
			Use:     "remember SHELF [TEXT...]",
			Summary: "ask to keep a text for later runs, on the shelf identity or recall",
			About:   "With no TEXT it reads stdin. No worker can read the text until `irin librarian approve` allows it.",
			Example: `irin hand remember recall "host-3 keeps its logs in /srv/log"`,
			Run:     standalone(runRemember),
		}},
}

func messageCommand(verb fence.Action, summary string) *command {
	return &command{
		Use:     string(verb) + " TEXT...",
		Summary: summary + "; needs the verb " + string(verb),
		About:   "It is a record for the operator, and never becomes a directive by itself.",
		Example: "irin hand " + string(verb) + ` "the backup is three days old"`,
		Run: standalone(func(s *session) error {
			return s.speak(client.Speech{Message: &client.Message{Verb: verb, Text: strings.Join(s.Args, " ")}})
		}),
	}
}

// call reaches the store through the hand's supervisor, or else with its own handle.
func (s *session) call(call supervisor.Call, content io.Reader) (supervisor.Answer, error) {
	if dir := os.Getenv(supervisor.MailboxVariable); dir != "" && os.Getenv("IRIN_HANDLE") == "" {
		if call.File != "" {
			signal.Ignore(syscall.SIGTERM) // A hand that is being stopped has its grace to finish this.
		}
		return supervisor.Mailbox(dir).Call(call, content)
	}
	hold := client.Hold{Target: client.Target{Scope: s.scope(), ID: os.Getenv("IRIN_ID")}, Handle: os.Getenv("IRIN_HANDLE")}
	if hold.ID == "" || hold.Handle == "" {
		return supervisor.Answer{}, fault.Errorf(fault.Usage, "this is no run: IRIN_ID and IRIN_HANDLE are not both set").
			WithHint("%s", cmp.Or(hintInPool(), "Use it under `irin run`, or after `eval \"$(irin claim --export)\"`."))
	}
	if err := s.connect(); err != nil {
		return supervisor.Answer{}, err
	}
	return call.Do(s.Ctx, client.Hand{Conn: s.conn, Hold: hold}, content)
}

// speak prints nothing unless asked for JSON, since a pool hand's stdout is its report.
func (s *session) speak(speech client.Speech) error {
	return s.showAnswer(s.call(supervisor.Call{Speech: speech}, nil))
}

func (s *session) showAnswer(answer supervisor.Answer, err error) error {
	if err != nil || !s.WantsJSON() {
		return err
	}
	return s.JSON(&answer.Entry.Row)
}

// warnOfSpending prints the warning of a say, if there is one.
func (s *session) warnOfSpending(where, warning string, run *client.Run) {
	switch {
	case warning == "":
	case run.Metered:
		s.Notef("%s%s", where, warning)
	default:
		s.Notef("%s%s; --spent N is the run's total, and --spent +N adds to it", where, warning)
	}
}

func runHandDoc(s *session) error {
	if s.Arg(0) == "" {
		return s.Usage("the document's name is empty")
	}
	answer, err := s.call(supervisor.Call{Doc: s.Arg(0)}, nil)
	if err != nil {
		return err
	}
	return s.showDoc(*answer.Doc)
}

func runRemember(s *session) (err error) {
	remember := client.Remember{Shelf: s.Arg(0), Text: strings.Join(s.Args[1:], " ")}
	if len(s.Args) == 1 {
		if remember.Text, err = s.readText("-", docs.MaxMemory); err != nil {
			return err
		}
	}
	return s.speak(client.Speech{Remember: &remember})
}
