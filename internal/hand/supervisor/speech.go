package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/retry"
	"github.com/irin/irin/internal/rules/hands"
)

// Every say is heard and is in the run's output, but after the first few only one in sayEvery
// reaches the chain, so that a chatty hand does not flood it.
const (
	freeSays = 20
	sayEvery = 5 * time.Second
	// A say is not held back with one part in budgetSteps of what the run accepted, so that a killed
	// irin forgets less than that. A hand that keeps accepting a little more has urgentSays of them.
	budgetSteps = 200
	urgentSays  = 500
)

// answer serves a call that came through the mailbox.
func (u *run) answer(ctx context.Context, call Call, content io.Reader) (Answer, error) {
	u.hear(func(s *state) { s.hearCall(0) })
	content, err := u.maskCall(&call, content)
	if err != nil {
		return Answer{}, err
	}
	if say := call.Say; call == (Call{Speech: client.Speech{Say: say}}) && say != nil {
		return u.says.take(ctx, u, say)
	}
	return u.call(ctx, call, content)
}

func (u *run) call(ctx context.Context, call Call, content io.Reader) (Answer, error) {
	answer, err := u.hand.Call(ctx, call, content)
	if err == nil && answer.Entry != nil {
		u.learn(*answer.Entry, nil)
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
	entry := u.snapshot().entry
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
	s.fell = cmp.Or(s.fell, said.Fell(&run))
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

// flushLater leaves a failure that does not pass to the closing of the run, which tries again.
func (s *says) flushLater(ctx context.Context, u *run) {
	for retry.Passing(s.flush(ctx, u)) {
		clock.Pause(ctx, retryAfter)
	}
}

func (s *says) record(ctx context.Context, u *run, say *client.Say) (client.Entry, error) {
	s.recorded, s.last = s.recorded+1, time.Now()
	answer, err := u.call(ctx, Call{Speech: client.Speech{Say: say}}, nil)
	if fault.Is(err, fault.OverBudget) {
		u.update(func(s *state) { s.ended = true })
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
