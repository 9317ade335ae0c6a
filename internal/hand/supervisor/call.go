package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/hands"
	"github.com/irin/irin/internal/rules/record"
)

// A Call is one use of `irin hand`.
type Call struct {
	client.Speech
	// File, if set, is the name of an artifact whose content comes with the call.
	File string `json:"file,omitzero"`
	// Doc, if set, is a document to read.
	Doc string `json:"doc,omitzero"`
}

// An Answer is the row after a call, or the document that it asked for.
type Answer struct {
	Entry *client.Entry `json:"entry,omitzero"`
	Doc   *client.Doc   `json:"doc,omitzero"`
	Error *fault.Error  `json:"error,omitzero"` // only on the way through a mailbox
}

// Do makes the call, for a free hand or for a pool hand's supervisor. The content is read only for a file.
func (c Call) Do(ctx context.Context, hand client.Hand, content io.Reader) (Answer, error) {
	if c.Doc != "" {
		doc, err := hand.Doc(ctx, c.Doc)
		return Answer{Doc: &doc}, err
	}
	// A hand attaches bytes that it has. If it could name a hash, it could attach another's evidence.
	c.Attach = nil
	if c.File != "" {
		artifact, err := hand.Upload(ctx, c.File, content)
		if err != nil {
			return Answer{}, err
		}
		c.Attach = &artifact
	}
	entry, err := hand.Speak(ctx, c.Speech)
	return Answer{Entry: &entry}, err
}

// Every say is heard and is in the run's output, but after the first few only one in sayEvery
// reaches the chain, so that a chatty hand does not flood it.
const (
	freeSays = 20
	sayEvery = 5 * time.Second
	// A say that adds over 1/budgetSteps of the accepted budget is recorded at once, so that a killed
	// irin forgets less than that. This holds for urgentSays says, as a hand may keep accepting more.
	budgetSteps = 200
	urgentSays  = 500
)

// answer serves a call that came through the mailbox.
func (u *run) answer(ctx context.Context, call Call, content *os.File) (Answer, error) {
	u.hear(func(s *state) { s.hearCall(0) })
	if err := u.maskCall(&call); err != nil {
		return Answer{}, err
	}
	if call.File != "" {
		return u.attach(ctx, call, content)
	}
	if say := call.Say; call == (Call{Speech: client.Speech{Say: say}}) && say != nil {
		return u.says.take(ctx, u, say)
	}
	return u.call(ctx, call, nil)
}

func (u *run) call(ctx context.Context, call Call, content io.Reader) (Answer, error) {
	answer, err := call.Do(ctx, u.hand, content)
	if err == nil && answer.Entry != nil {
		u.lease.Observe(*answer.Entry)
	}
	return answer, err
}

// says holds back all but the latest of a quick series. It sends the store only totals, which are safe to repeat.
type says struct {
	log io.Writer

	mu       sync.Mutex
	recorded int
	last     time.Time
	pending  *client.Say
	spent    int64 // the run's total, with what is held back
	fell     string
}

func (s *says) take(ctx context.Context, u *run, said *client.Say) (Answer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	checked, err := said.Record(s.spent)
	if err = cmp.Or(err, hands.CheckSay(&checked)); err != nil {
		return Answer{}, err
	}
	u.hear(func(s *state) { s.hearCall(clock.Millis(said.QuietForMS)) })
	if said.Text != "" {
		fmt.Fprintln(s.log, said.Text)
	}
	say := &client.Say{Text: said.Text, Spent: checked.Spent, QuietForMS: said.QuietForMS}
	if s.pending != nil {
		say.Spent = max(say.Spent, s.pending.Spent)
	}
	entry := u.snapshot().lease.Entry
	if entry.Row.Run.Metered {
		say.Spent = 0
	}
	if wait := sayEvery - time.Since(s.last); wait > 0 && s.mayWait(say, entry.Row.Run) {
		if s.pending == nil {
			time.AfterFunc(wait, func() { s.flushLater(ctx, u) })
		}
		s.pending = say
	} else if entry, err = s.record(ctx, u, say); err != nil {
		return Answer{}, err
	}
	s.spent = max(s.spent, say.Spent, entry.Row.Run.Spent)
	run := *entry.Row.Run
	run.Spent, entry.Row.Run = s.spent, &run
	s.fell = cmp.Or(s.fell, said.Warning(&run))
	return Answer{Entry: &entry}, nil
}

func (s *says) mayWait(say *client.Say, run *client.Run) bool {
	much := say.Spent-run.Spent > run.Accepted/budgetSteps && s.recorded < urgentSays
	return s.recorded >= freeSays && (run.Accepted == 0 || say.Spent <= run.Accepted && !much)
}

// flush records the say that was held back, so that all that was spent is counted.
func (s *says) flush(ctx context.Context, u *run) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending != nil && ctx.Err() == nil {
		_, err = s.record(ctx, u, s.pending)
	}
	return err
}

// flushLater leaves a failure that is not temporary to the closing of the run, which tries again.
func (s *says) flushLater(ctx context.Context, u *run) {
	for client.Temporary(s.flush(ctx, u)) {
		clock.Pause(ctx, retryAfter)
	}
}

func (s *says) record(ctx context.Context, u *run, say *client.Say) (client.Entry, error) {
	s.recorded, s.last = s.recorded+1, time.Now()
	answer, err := u.call(ctx, Call{Speech: client.Speech{Say: say}}, nil)
	if fault.Is(err, fault.OverBudget) {
		u.update(func(s *state) { s.overBudget = true })
		signal(u.changed)
	}
	if err == nil && answer.Entry.Row.Run == nil {
		err = errors.New("the say was answered with no run")
	}
	if err == nil {
		s.pending = nil
	}
	return *answer.Entry, err
}

// maskCall masks the secrets in a call, before a check can quote a clipped piece of one. What masking
// would falsify is refused: an artifact's name, or an amount.
func (u *run) maskCall(call *Call) error {
	mask, next := u.Secrets.Mask, u.texts.Mask
	var amounts []int64
	call.Doc = mask(call.Doc)
	if say := call.Say; say != nil {
		say.Text = next(say.Text)
		amounts = append(amounts, say.Spent, say.AddSpent)
	}
	if call.Accept != nil {
		amounts = append(amounts, *call.Accept)
	}
	if m := call.Message; m != nil {
		m.Verb, m.Text = fence.Action(mask(string(m.Verb))), next(m.Text)
	}
	if call.Progress != nil {
		*call.Progress = next(*call.Progress)
	}
	if r := call.Remember; r != nil {
		r.Shelf, r.Text = mask(r.Shelf), next(r.Text)
	}
	for _, amount := range amounts {
		if name := u.Secrets.Find(strconv.FormatInt(amount, 10)); name != "" {
			return holdsSecret("the amount", name)
		}
	}
	if name := u.Secrets.Find(call.File); name != "" {
		return holdsSecret("the artifact's name", name)
	}
	return nil
}

func holdsSecret(what, variable string) error {
	return fault.Errorf(fault.HoldsSecret, "%s holds the secret in $%s, and was not kept", what, variable).
		WithHint("Take it out. If it is no secret, pass it on with --env %s=VALUE.", variable)
}

// reason makes any text fit for a record.
func (u *run) reason(s string) string {
	return text.Clip(strings.ToValidUTF8(u.Secrets.Mask(s), "?"), record.MaxReason/4)
}
