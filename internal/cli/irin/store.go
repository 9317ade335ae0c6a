package irin

import (
	"cmp"
	"crypto"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/producer"
	"github.com/irin/irin/internal/report"
	"github.com/irin/irin/internal/rules/record"
)

var (
	originFlag        = &cmdline.String{Name: "origin", Usage: "the log's `NAME` in checkpoints, such as example.com/ops; else one is made up"}
	initLogKeyFlag    = &cmdline.String{Name: "log-key", Usage: "seal the log with this `KEY`; else a new one"}
	initSignKeyFlag   = &cmdline.String{Name: "sign-key", Usage: "enrol this `KEY` as the store's signer; else a new one"}
	initWorkerKeyFlag = &cmdline.String{Name: "worker-key", Usage: "enrol this `KEY` as the store's worker; else a new one"}
	testFlag          = &cmdline.Switch{Name: "test", Usage: "for tests: take the clock from IRIN_NOW, and keys, IDs and handles from IRIN_SEED"}
)

var initCommand = &command{
	Use:     "init",
	Summary: "make a store: the folder that holds the log and its keys",
	About: `The folder must be new or empty. --tenant sets the tenant that later commands use when they name none
(else "default"). Whoever can sign with the store's log key is its operator.

A KEY is a private key, which is copied into the store, or a public key whose private half is in
ssh-agent. With three public keys, the store holds no private key.`,
	Example: "irin init --tenant acme",
	Flags:   []flag{originFlag, initLogKeyFlag, initSignKeyFlag, initWorkerKeyFlag, testFlag},
	Run:     standalone(runInit),
}

func runInit(s *session) error {
	dir, err := s.ownDir()
	if err != nil {
		return err
	}
	plan := store.Plan{Tenant: cmp.Or(backend.TenantFlag.Value(), "default"), Origin: originFlag.Value(), Test: testFlag.Value()}
	for _, given := range []struct {
		flag *cmdline.String
		key  *crypto.Signer
	}{{initLogKeyFlag, &plan.LogKey}, {initSignKeyFlag, &plan.Signer}, {initWorkerKeyFlag, &plan.Worker}} {
		if !given.flag.IsSet() {
			continue
		}
		if *given.key, err = keyfile.ParseSigner(given.flag.Value()); err != nil {
			return err
		}
	}
	made, err := store.Create(dir, plan, s.options())
	if err != nil {
		return err
	}
	log := made.Identity()
	identity := client.Identity{LogID: log.LogID, Origin: log.Origin, Tenant: made.Tenant, Test: made.Test}
	logKey := base64.StdEncoding.EncodeToString(log.Key)
	return s.show(struct {
		Dir string `json:"dir"`
		client.Identity
		LogKey string `json:"log_key"`
	}{dir, identity, logKey}, func(f *text.Fields) {
		f.Add("store", "%s", dir)
		describeIdentity(f, identity)
		f.Add("log key", "%s", logKey)
	})
}

func describeIdentity(f *text.Fields, identity client.Identity) {
	f.Add("log", "%s", identity.LogID)
	f.Add("origin", "%s", identity.Origin)
	f.Add("tenant", "%s", identity.Tenant)
	if identity.Test {
		f.Add("test store", "its clock and keys may be made up")
	}
}

var statusCommand = &command{
	Use:     "status",
	Summary: "show the store at a glance",
	About:   "It checks only the end of the chain. `irin chain verify` audits all of it.",
	Example: "irin status --json | jq -r .log_id",
	Run:     connected(runStatus),
}

func runStatus(s *session) error {
	summary, err := client.Summarize.Do(s.Ctx, s.conn, s.scope())
	if err != nil {
		return err
	}
	state, err := client.ShowProducer.Do(s.Ctx, s.conn, client.Empty{})
	if err != nil {
		return err
	}
	gates := producer.Gates(environmentGates(), state)
	return s.show(struct {
		client.Summary
		Gates    []guard.Gate    `json:"gates"`
		Boot     bool            `json:"boot_triple_gate"`
		Producer client.Producer `json:"producer"`
	}{summary, gates.Each(), gates.Boot(), state}, func(f *text.Fields) {
		describeIdentity(f, summary.Identity)
		describeLineage(f, summary)
		f.Add("canary tenant", "%s", summary.CanaryTenant)
		f.Add("log key", "%s", summary.LogKeyID)
		f.Add("records", "%d", summary.Records)
		f.Add("head", "%s", summary.Head)
		var counts []string
		for _, status := range record.Statuses() {
			counts = append(counts, fmt.Sprintf("%d %s", *summary.Directives.Of(status), status))
		}
		f.Add("directives", "%s", strings.Join(counts, ", "))
		f.Add("inbox", "%s", cmp.Or(report.CountItems(summary.Inbox), "empty"))
		if summary.Pending == client.MaxPage {
			f.Add("escalations", "%d or more pending", summary.Pending)
		} else if summary.Pending > 0 {
			f.Add("escalations", "%d pending", summary.Pending)
		}
		var lanes []string
		for _, lane := range summary.Lanes {
			lanes = append(lanes, fmt.Sprintf("%s %d of %d", lane.Name, lane.Taken, lane.Slots))
		}
		f.Add("lanes", "%s", strings.Join(lanes, ", "))
		describeToday(f, summary.Today)
		describeProducer(f, state)
		for _, gate := range gates.Each() {
			if gate.Open {
				f.Add(gate.Name+" gate", "open")
			} else {
				f.Add(gate.Name+" gate", "closed; to open it, %s", gate.ToOpen)
			}
		}
		if gates.Boot() && !gates.Armed {
			f.Add("boot triple-gate", "set: the producer runs unarmed, and can reserve nothing above $0")
		}
	})
}

func describeToday(f *text.Fields, today *client.DailyUsage) {
	if today == nil {
		return
	}
	tokens, cost := strconv.FormatInt(today.Tokens, 10), today.Cost.String()
	if today.MaxTokens != nil {
		tokens += fmt.Sprint(" of ", *today.MaxTokens)
	}
	if today.MaxCost != nil {
		cost += " of " + today.MaxCost.String()
	}
	f.Add("hands today", "%s tokens, and %s for the calls that have a price", tokens, cost)
}

var configCommand = &command{
	Use:     "config",
	Summary: "see and change the store's settings, such as the daily cap",
	Sub: []*command{{
		Use:     "list",
		Summary: "list every setting",
		Run:     settingColumns.all(client.ListSettings),
	}, {
		Use:     "set KEY VALUE",
		Summary: "change a setting; an empty value restores its default",
		Example: "irin config set hands.daily_cap 20",
		Hints:   hints{fault.Usage: "`irin config list` shows them."},
		Run: connected(func(s *session) error {
			setting, err := client.SetConfig.Do(s.Ctx, s.conn, client.SetRequest{Key: s.Arg(0), Value: s.Arg(1)})
			if err != nil {
				return err
			}
			if setting.Disarmed {
				s.Notef("that loosens what was armed, so the producer is disarmed until `irin arm`")
			}
			if setting.Key == "hands.daily_cap" && setting.Value != "" {
				s.noteIfUnpriced()
			}
			return s.say(setting, "%s is %s", setting.Key, cmp.Or(setting.Value, "not set"))
		}),
	}},
}

var settingColumns = columns[client.Setting]{"KEY,VALUE+,SET BY,MEANING+", func(s client.Setting) []string {
	return []string{s.Key, cmp.Or(s.Value, "-"), briefly(s.SetBy), s.About}
}}
