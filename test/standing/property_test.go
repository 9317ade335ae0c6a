package standing_test

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/engine/standing"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

// TestAgreesWithAFullAudit grows a chain at random, shows it to a standing auditor that is killed and whose
// state is damaged now and then, and ends with a fault. IRIN_TEST_SEEDS sets how many seeds to try.
func TestAgreesWithAFullAudit(t *testing.T) {
	t.Parallel()
	seeds, err := strconv.Atoi(os.Getenv("IRIN_TEST_SEEDS"))
	if err != nil {
		seeds = 2 * len(endings)
	}
	for seed := range seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			w := &world{site: seededSite(t, seed), Rand: rand.New(rand.NewPCG(uint64(seed), 17))}
			w.key, _ = verify.ParseKey(w.read("log.pub"))
			w.agrees(w.chain())
			w.earlier = w.fork()
			for range 5 {
				w.work()
				w.mishap()
				w.agrees(w.chain())
			}
			endings[seed%len(endings)](w)
		})
	}
}

type world struct {
	site
	*rand.Rand
	key         ed25519.PublicKey
	earlier     site
	checkpoints []byte
}

// work adds a few records. A command that the store's state refuses adds none, which is as good.
func (w *world) work() {
	w.submit(fmt.Sprint("job ", w.Uint64()))
	for range w.IntN(4) {
		switch w.IntN(6) {
		case 0:
			w.grow(1 + w.IntN(300))
		case 1:
			w.OK("key", "rotate")
		case 2:
			w.checkpoints = append(w.checkpoints, w.OK("chain", "checkpoint")...)
		case 3:
			w.OK("chain", "recover", "--accept-loss")
		default:
			end := []string{"ack --report done", "nack --reason no", "heartbeat"}[w.IntN(3)]
			w.Finish(w.Program("sh", "-c", `eval "$(irin claim --export)" && irin outbox `+end))
		}
	}
}

// mishap kills a run, fills its disk, or damages what the auditor can make again.
func (w *world) mishap() {
	w.show(w.chain())
	switch w.IntN(5) {
	case 0:
		w.Intercept(w.Command(ofFile...), testkit.FailAt(w.IntN(30), testkit.ErrKill))
	case 1:
		w.Intercept(w.Command(ofFile...), testkit.FullFrom(w.IntN(30)))
	case 2, 3:
		name := "state/" + []string{"seen", "seen.copy", "log-1/index.db", "log-1/index.stamp", "log-1/chain.jsonl"}[w.IntN(5)]
		if w.IntN(3) == 0 {
			require.NoError(w.T, os.Remove(w.abs(name)))
			return
		}
		// The file keeps its time, as on a failing disk.
		info, err := os.Stat(w.abs(name))
		require.NoError(w.T, err)
		data := w.read(name)
		for range 1 + len(data)/2000 {
			data[w.IntN(len(data))] ^= 1 << w.IntN(8)
		}
		w.write(name, data)
		require.NoError(w.T, os.Chtimes(w.abs(name), time.Time{}, info.ModTime()))
	}
}

// agrees requires the standing auditor to report of a chain what a full audit does.
func (w *world) agrees(data []byte) standing.Result {
	w.T.Helper()
	w.show(data)
	args, options := ofFile, verify.Options{}
	if len(w.checkpoints) > 0 {
		w.write("checkpoints", w.checkpoints)
		args = with(args, "--checkpoint", "checkpoints")
		options.Checkpoints, _ = verify.ReadCheckpoints(bytes.NewReader(w.checkpoints))
	}
	want, err := verify.Chain(bytes.NewReader(data), w.key, options)
	run := w.Run(args...)
	require.Equal(w.T, map[bool]int{true: 0, false: 6}[err == nil], run.Status, run.Stderr)
	got := testkit.One[standing.Result](w.T, run.Stdout)
	verdict := func(r verify.Report) string {
		r.Checked, r.NotChecked, r.AuditedBefore = nil, nil, 0
		data, err := json.Marshal(r)
		require.NoError(w.T, err)
		return string(data)
	}
	require.Equal(w.T, verdict(*want), verdict(got.Report))
	return got
}

// breached requires a chain to be refused for good, whatever becomes of the run that finds it.
func (w *world) breached(code string, data []byte) {
	w.T.Helper()
	w.show(data)
	w.Intercept(w.Command(ofFile...), testkit.FailAt(w.IntN(25), testkit.ErrKill))
	w.fails(6, code, ofFile...)
	w.show(w.chain())
	w.fails(6, code, ofFile...)
}

var endings = []func(*world){
	func(w *world) { // an edit of a new line, by someone without the key
		seen := len(w.chain())
		w.work()
		data := w.chain()
		data[seen+w.IntN(len(data)-seen-1)] ^= 1 << w.IntN(7)
		if bytes.HasSuffix(data, []byte("\"}\n")) { // Otherwise it may look like a commit that is being written.
			require.False(w.T, w.agrees(data).OK)
		}
		require.True(w.T, w.agrees(w.chain()).OK)
	},
	func(w *world) { // a record that only the state forbids, sealed by the real key
		f := testkit.NewForge(w.T, w.Dir)
		d := f.Directive("twice")
		f.Seal(d)
		w.agrees(w.chain())
		honest := w.fork()
		f.Seal([]record.Body{d, &record.Ack{Ref: f.Ref(d.Order.ID)}}[w.IntN(2)])
		w.mishap()
		require.False(w.T, w.agrees(w.chain()).OK)
		require.False(w.T, w.agrees(w.chain()).OK)
		honest.submit("as if nothing had happened")
		w.breached("chain_rewritten", honest.chain())
	},
	func(w *world) { // a truncation at a seal
		all := slices.Collect(bytes.Lines(w.chain()))
		for {
			if n := 1 + w.IntN(len(all)-1); strings.HasSuffix(string(all[n-1]), "\"}\n") {
				w.breached("chain_shorter", bytes.Join(all[:n], nil))
				return
			}
		}
	},
	func(w *world) { // a fork, shorter or longer
		w.earlier.grow(1 + w.IntN(2)*w.IntN(1000))
		code := "chain_rewritten"
		if seen := w.chain(); lines(w.earlier.chain()) < lines(seen) && !bytes.Equal(seen, w.read("state/log-1/chain.jsonl")) {
			code = "chain_shorter" // With its own copy damaged, the auditor knows only that.
		}
		w.breached(code, w.earlier.chain())
	},
	func(w *world) { // a file that is being written
		seen := w.chain()
		w.work()
		data := w.chain()
		data = bytes.TrimSuffix(data[:len(seen)+1+w.IntN(len(data)-len(seen)-1)], []byte("\n"))
		w.show(data)
		got := w.passes(ofFile...)
		require.Positive(w.T, got.Unsealed)
		require.Equal(w.T, lines(data[:len(data)-int(got.Unsealed)]), got.Records)
		w.show(bytes.TrimSuffix(seen[:1+w.IntN(len(seen)-1)], []byte("\n")))
		w.fails(1, "unavailable", ofFile...)
		require.True(w.T, w.agrees(w.chain()).OK)
	},
}
