package supervise

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/clock"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/hands"
)

// Every say is heard and is in the run's output, but after the first few only one in sayEvery
// reaches the chain, so that a chatty hand does not flood it.
const (
	freeSays = 20
	sayEvery = 5 * time.Second
)

// answer serves a call that came through the door.
func (u *run) answer(ctx context.Context, call Call, content io.Reader) (Answer, error) {
	u.hear(func(s *state) { s.hearCall(0) })
	if say := call.Say; call == (Call{Speech: api.Speech{Say: say}}) && say != nil {
		if err := hands.CheckSay(&record.Say{Text: say.Text, Spent: say.Spent, QuietForMS: say.QuietForMS}); err != nil {
			return Answer{}, err
		}
		u.hear(func(s *state) { s.hearCall(clock.Millis(say.QuietForMS)) })
		if say.Text != "" {
			fmt.Fprintln(u.output.stream(false), say.Text)
		}
		return u.says.take(ctx, u, *say)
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

// says holds back all but the latest of a quick series.
type says struct {
	mu       sync.Mutex
	recorded int
	last     time.Time
	pending  *api.Say
}

func (s *says) take(ctx context.Context, u *run, say api.Say) (Answer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending != nil {
		say.Spent = max(say.Spent, s.pending.Spent)
	}
	entry := u.snapshot().entry
	overspent := entry.Row.Run.Accepted > 0 && say.Spent > entry.Row.Run.Accepted
	if wait := sayEvery - time.Since(s.last); s.recorded >= freeSays && wait > 0 && !overspent {
		if s.pending == nil {
			time.AfterFunc(wait, func() { s.flush(ctx, u) })
		}
		s.pending = &say
		return Answer{Entry: &entry}, nil
	}
	s.pending = &say
	answer, err := s.record(ctx, u)
	if api.Is(err, api.OverBudget) {
		u.update(func(s *state) { s.ended = true })
		signal(u.changed)
	}
	return answer, err
}

// flush records the say that was held back, so that all that was spent is counted.
func (s *says) flush(ctx context.Context, u *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending != nil && ctx.Err() == nil {
		_, _ = s.record(ctx, u) // the run may have ended, and then there is nothing to add it to
	}
}

func (s *says) record(ctx context.Context, u *run) (Answer, error) {
	say := s.pending
	s.recorded, s.last, s.pending = s.recorded+1, time.Now(), nil
	return u.call(ctx, Call{Speech: api.Speech{Say: say}}, nil)
}
