package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/irin/irin/client"
)

func poolRow(b *bench) error {
	const starts, idleTime = 20, 5 * time.Second
	s, err := b.small()
	if err != nil {
		return err
	}
	pool := s.irin("pool", "--", "date", "+%s%N")
	pool.Env = append(pool.Env, "WATCH_WORKER_ENABLED=1")
	stop, err := background(pool)
	if err != nil {
		return err
	}
	defer stop()
	// The first directive shows that the pool is up.
	if _, err := s.timeToStart(); err != nil {
		return err
	}
	took, err := interleave(starts, s.timeToStart)
	if err != nil {
		return err
	}
	used, err := cpuDuring(pool.Process.Pid, idleTime)
	if err != nil {
		return err
	}
	// Less than this, top would show as 0.0.
	b.under("idle pool, share of a core", percent(used.Seconds()/idleTime.Seconds()), percent(0.001))
	b.under(fmt.Sprintf("idle pool, append to start, worst of %d", starts), elapsed(took[0].quantile(1)), elapsed(50*time.Millisecond))
	b.notef("pool: the median start took %s", elapsed(took[0].median()).text)
	return nil
}

// timeToStart is the time from the start of an append until the pool's hand reads the clock.
func (s *site) timeToStart() (time.Duration, error) {
	signed, err := s.sign(order{})
	if err != nil {
		return 0, err
	}
	start := time.Now()
	appended, err := client.Append.Do(s.ctx, s.ops, appendRequest(signed))
	if err != nil {
		return 0, err
	}
	// Asking sooner would compete with the pool for the lock. The pause also lets it go idle again.
	for range 50 {
		time.Sleep(200 * time.Millisecond)
		entry, err := client.Show.Do(s.ctx, s.ops, client.ShowRequest{Target: client.Target{ID: appended.Rows[0].ID.String()}})
		if err != nil {
			return 0, err
		}
		if entry.Row.Status == client.Acked {
			ns, err := strconv.ParseInt(strings.TrimSpace(entry.Row.Account.Report), 10, 64)
			return time.Unix(0, ns).Sub(start), err
		}
	}
	return 0, fmt.Errorf("the pool did not deliver %s", appended.Rows[0].ID)
}

// cpuDuring waits, and returns the CPU time that a process used meanwhile.
func cpuDuring(pid int, wait time.Duration) (time.Duration, error) {
	before, err := cpuTime(pid)
	if err != nil {
		return 0, err
	}
	time.Sleep(wait)
	after, err := cpuTime(pid)
	return after - before, err
}

func cpuTime(pid int) (time.Duration, error) {
	var used unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &used) // as clock_getcpuclockid(3) makes it; /proc counts only in ticks
	return time.Duration(used.Nano()), err
}
