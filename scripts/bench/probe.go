package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
)

// A probe is one short piece of work, written as a line whose variables are new each time:
//
//	$ID, $HANDLE  a directive made for it, and its handle
//	$TOPIC        the topic of those directives
//	$OLD          the store's first directive; $HELD is its handle, if a shape left it claimed
//	$NEW          a name that no other round has
//	$PROPOSAL     a file that holds a new proposal
//	$SIGNED       a file that holds a new signed directive; $DIRECTIVE is its text
//
// It gets staged directives if it names $ID or $TOPIC, and claimed ones if it names $HANDLE.
type probe struct {
	line    string
	padding int // of its directives
}

func probes(lines ...string) []probe {
	all := make([]probe, len(lines))
	for i, line := range lines {
		all[i].line = line
	}
	return all
}

// A frontend is a way to send a probe's words to a store.
type frontend struct {
	*site
	send func(words []string) (time.Duration, error)
}

// commandLine takes a probe as irin's arguments. Words such as A=b before them set variables. After
// the word sh comes a script, for commands that cannot be repeated without others between.
func commandLine(s *site, env ...string) frontend {
	return frontend{s, func(words []string) (time.Duration, error) {
		first := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
		cmd := s.irin(words[first:]...)
		if words[first] == "sh" {
			cmd = s.program("sh", "-ec", strings.Join(words[first+1:], " "))
		}
		cmd.Env = slices.Concat(cmd.Env, env, words[:first])
		return execute(cmd)
	}}
}

// A trial is a probe with everything that its rounds need made beforehand, so that the only
// writes between two timings are the timed ones.
type trial struct {
	frontend
	probe
	topic string
	ids   []string
	holds []client.Hold
	todo  [][]string // the words of each round
}

func (t *trial) prepare(rounds int) (err error) {
	uses := func(name string) bool { return strings.Contains(t.line, name) }
	if uses("$ID") || uses("$TOPIC") {
		if t.ids, err = t.stage(rounds, inTopic(t.topic, t.padding)); err != nil {
			return err
		}
	}
	for uses("$HANDLE") && len(t.holds) < rounds {
		holds, err := claim(t.ctx, t.ops, "", t.topic, client.MaxPage)
		if err != nil {
			return err
		}
		t.holds = append(t.holds, holds...)
	}
	for round := range rounds {
		words := strings.Fields(t.line)
		for i, word := range words {
			words[i] = os.Expand(word, func(name string) string {
				value, failure := t.variable(name, round)
				err = cmp.Or(err, failure)
				return value
			})
		}
		t.todo = append(t.todo, words)
	}
	return err
}

func (t *trial) variable(name string, round int) (string, error) {
	fresh := order{topic: t.topic, padding: t.padding}
	switch name {
	case "ID":
		return t.ids[round], nil
	case "HANDLE":
		return t.holds[round].Handle, nil
	case "TOPIC":
		return t.topic, nil
	case "OLD":
		return oldest(), nil
	case "HELD":
		handle, err := os.ReadFile(t.heldFile())
		return string(handle), err
	case "NEW":
		return fmt.Sprint(t.topic, round), nil
	case "PROPOSAL":
		return t.inFile(json.Marshal(fresh.proposal()))
	case "SIGNED":
		return t.inFile(t.sign(fresh))
	case "DIRECTIVE":
		signed, err := t.sign(fresh)
		return string(signed), err
	}
	return "", fmt.Errorf("a probe has no variable %s", name)
}

func (t *trial) inFile(data []byte, err error) (string, error) {
	path := t.scratchName()
	return path, cmp.Or(err, os.WriteFile(path, data, 0o600))
}

func (t *trial) next() (time.Duration, error) {
	words := t.todo[0]
	t.todo = t.todo[1:]
	return t.send(words)
}

// race times trials in turn.
func race(rounds int, trials ...*trial) ([]samples, error) {
	var sides []side
	for _, t := range trials {
		t.topic = unique()
		defer func() { t.retire(t.ids) }()
		if err := t.prepare(rounds); err != nil {
			return nil, err
		}
		// Every command replays what has come since the index was written. All start with none of that,
		// or one that only reads would be timed on whatever its store happened to be left with.
		if err := t.store.View(func(tx *store.Tx) error { tx.KeepDerived(); return nil }); err != nil {
			return nil, err
		}
		sides = append(sides, t.next)
	}
	return interleave(rounds, sides...)
}

// compare adds a line for each probe, of its mean on a small store and on a large one.
func (b *bench) compare(title string, small, large frontend, all []probe) error {
	var failures []error
	for _, p := range all {
		took, err := race(wideRounds, &trial{frontend: small, probe: p}, &trial{frontend: large, probe: p})
		if b.ctx.Err() != nil {
			return b.ctx.Err()
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", p.line, err))
			continue
		}
		b.growth(fmt.Sprintf("%s: %.64s", title, p.line), elapsed(took[0].mean()), elapsed(took[1].mean()))
	}
	return errors.Join(failures...)
}
