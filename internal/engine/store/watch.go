package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/rules/outbox"
)

const (
	// Timers stop while a machine is suspended and miss steps of the clock, so no sleep is longer than this.
	maxSleep = 5 * time.Second
	// The kernel limits the watches of one user (128 on Linux). A waiter that gets none polls at this
	// interval.
	pollInterval = 40 * time.Millisecond
	// Every commit wakes every waiter. So that many waiters do not slow down the workers, each first pauses
	// for a random time: up to this long for every other waiter.
	jitterPerWaiter = 400 * time.Microsecond
)

// Await runs try, as a view or an update, until it reports that it is done, it fails, or wait has
// passed. Between tries it sleeps until a commit or a deadline could have changed the answer.
func (s *Store) Await(ctx context.Context, wait time.Duration, do func(func(*Tx) error) error, try func(*Tx) (done bool, err error)) error {
	deadline := time.Now().Add(wait)
	var changed <-chan struct{}
	for {
		var done bool
		var timeout time.Duration
		err := do(func(tx *Tx) (err error) {
			tx.wake = tx.Now + maxSleep.Milliseconds()
			if done, err = try(tx); done || wait <= 0 {
				return err
			}
			timeout = clock.Millis(min(tx.wake, outbox.NextChange(tx, tx.Now)) - tx.Now)
			return err
		})
		if err != nil || done || s.ChainOnly() || !time.Now().Before(deadline) {
			return err
		}
		// Starting a watch is slow, so it is done only after the first try has failed. That try is then
		// repeated.
		if changed != nil {
			if !s.watcher.working() {
				timeout = min(timeout, pollInterval)
			}
			if err := s.watcher.sleep(ctx, changed, min(timeout, time.Until(deadline))); err != nil {
				return err
			}
		}
		changed = s.watcher.next(s.Dir)
	}
}

// A watcher tells any number of waiters of the next commit, by this process or another.
type watcher struct {
	mu      sync.Mutex
	started bool
	notify  *fsnotify.Watcher
	changed chan struct{}
	asleep  atomic.Int64
}

// sleep returns after a change, or at the latest after timeout.
func (w *watcher) sleep(ctx context.Context, changed <-chan struct{}, timeout time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	defer w.asleep.Add(-1)
	if others := w.asleep.Add(1) - 1; others > 0 {
		clock.Pause(ctx, rand.N(time.Duration(others)*jitterPerWaiter)) //nolint:gosec // It only spreads the tries out.
	}
	select {
	case <-ctx.Done():
	case <-changed:
	}
	if err := context.Cause(ctx); !errors.Is(err, errTimeout) {
		return err
	}
	return nil
}

var errTimeout = errors.New("the wait is over")

func (w *watcher) next(dir string) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.started {
		w.started = true
		w.start(dir)
	}
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.changed
}

func (w *watcher) start(dir string) {
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		return
	}
	if err := notify.Add(dir); err != nil {
		_ = notify.Close()
		return
	}
	w.notify = notify
	go func() {
		for open := true; open; {
			var event fsnotify.Event
			select {
			case event, open = <-notify.Events:
				if filepath.Base(event.Name) != chain.HeadFile {
					continue
				}
			case _, open = <-notify.Errors: // events were lost
			}
			w.wake()
		}
	}()
}

func (w *watcher) working() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.notify != nil
}

func (w *watcher) wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// Close stops watching the store. A process that is about to exit need not call it.
func (s *Store) Close() error {
	if !s.watcher.working() {
		return nil
	}
	return s.watcher.notify.Close()
}
