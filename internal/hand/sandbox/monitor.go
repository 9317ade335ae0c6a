package sandbox

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A monitor holds a command to its limits by measuring it. Without privilege, the kernel has no limit
// for a group of processes. Its limits for each one, on a file's size and on tasks, are a backstop.
type monitor struct {
	limits Resources
	disk   *diskMeter
	// breaches gets true when the command must be killed at once, and false when it may have its grace.
	breaches chan bool
	done     chan struct{}
	watchers sync.WaitGroup

	mu      sync.Mutex
	peaks   Resources
	failure error
}

// sources are the folders that tell of a sandbox's processes and of its /dev/shm, if it has one.
type sources struct{ proc, shm string }

// A processSample is what the processes hold at one moment.
type processSample struct{ memory, processes, threads int64 }

// A processMeter looks at a sandbox's processes. Its two methods may be called at the same time.
type processMeter interface {
	sample() (processSample, error)
	// deleted returns the bytes on disk in files that they have deleted, and still hold open.
	deleted() int64
}

const (
	// limitGrace is the time between SIGTERM and SIGKILL for a command that goes only a little past a limit.
	limitGrace = 500 * time.Millisecond

	shortestPause, longestPause = time.Millisecond, 25 * time.Millisecond
	// fastestGrowth, in bytes a second, is about how fast a process can fill memory or the page cache.
	fastestGrowth = 4 << 30
	// timeToMeasure is how many bytes take several measurements to write.
	timeToMeasure = 256 * mebibyte
	// idleShare is how many times as long as it took to measure the monitor then waits, if no limit is near.
	idleShare = 20
)

// newMonitor notes what is in the sandbox's folder before the command starts.
func newMonitor(folder string, limits Resources) (*monitor, error) {
	m := &monitor{limits: limits, breaches: make(chan bool), done: make(chan struct{}), peaks: Resources{Processes: 1}}
	var err error
	if m.disk, err = newDiskMeter(folder); err != nil || limits.Disk == noLimit {
		return m, err
	}
	// The command inherits this. A file must be able to go well past the limit, or the command would see a write
	// fail and delete the file before it was measured.
	var own unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &own); err != nil {
		return nil, err
	}
	size := uint64(m.disk.atStart + 2*limits.Disk + timeToMeasure)
	return m, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: min(own.Cur, size), Max: min(own.Max, size)})
}

// start begins to measure.
func (m *monitor) start(processes processMeter) {
	m.watch(func() (headroom int64, err error) { return m.checkDisk(processes.deleted, false) })
	m.watch(func() (headroom int64, err error) {
		s, err := processes.sample()
		return m.checkProcesses(s), err
	})
}

// watch calls check, the more often the nearer a limit is.
func (m *monitor) watch(check func() (headroom int64, err error)) {
	m.watchers.Go(func() {
		for pause := 2 * shortestPause; ; {
			select {
			case <-m.done:
				return
			case <-time.After(pause):
			}
			began := time.Now()
			headroom, err := check()
			if err != nil {
				m.breach(err, true) // what cannot be measured may not run
			}
			took, toFill := time.Since(began), time.Duration(float64(headroom)/fastestGrowth*float64(time.Second))
			pause = max(shortestPause, min(took, longestPause), min(toFill, max(min(2*pause, longestPause), min(idleShare*took, 8*longestPause))))
		}
	})
}

func (m *monitor) checkProcesses(s processSample) (headroom int64) {
	m.mu.Lock()
	m.peaks.Memory, m.peaks.Processes = max(m.peaks.Memory, s.memory), max(m.peaks.Processes, s.processes)
	m.mu.Unlock()
	l := m.limits
	if s.memory > l.Memory {
		m.breach(overBytes(Memory, l.Memory), isFarPast(s.memory, l.Memory, 32*mebibyte))
	}
	if s.processes > l.Processes {
		m.breach(&LimitError{Processes, fmt.Sprintf("it passed its limit of %d processes", l.Processes)}, isFarPast(s.processes, l.Processes, 8))
	}
	if s.threads > l.threads() {
		m.breach(&LimitError{Processes, fmt.Sprintf("it had over %d threads, which its limit of %d processes allows", l.threads(), l.Processes)}, true)
	}
	return l.Memory - s.memory
}

func (m *monitor) checkDisk(deleted func() int64, isLast bool) (headroom int64, err error) {
	used, bound, err := m.disk.measure(m.limits.Disk, deleted, isLast)
	m.mu.Lock()
	m.peaks.Disk = max(m.peaks.Disk, used)
	m.mu.Unlock()
	if used > m.limits.Disk {
		m.breach(overBytes(Disk, m.limits.Disk), isFarPast(used, m.limits.Disk, mebibyte))
	}
	return m.limits.Disk - bound, err
}

// isFarPast reports whether a command has gone on growing. A small limit leaves some room for saving work.
func isFarPast(used, limit, leastRoom int64) bool { return used > limit+max(limit/4, leastRoom) }

func (m *monitor) breach(why error, killNow bool) {
	m.mu.Lock()
	if m.failure == nil {
		m.failure = why
	}
	m.mu.Unlock()
	select {
	case m.breaches <- killNow:
	case <-m.done:
	}
}

// finish returns, once every process is gone, the peaks and the first limit that was passed.
func (m *monitor) finish(exit Exit) (Resources, error) {
	close(m.done)
	m.watchers.Wait()
	_, err := m.checkDisk(func() int64 { return 0 }, true)
	if m.limits.Disk != noLimit && exit.Signal == unix.SIGXFSZ {
		err = overBytes(Disk, m.limits.Disk)
	}
	if m.failure != nil {
		err = m.failure
	}
	var limit *LimitError
	if err != nil && !errors.As(err, &limit) {
		err = fmt.Errorf("its use of the machine could not be measured: %w", err)
	}
	return m.peaks, err
}
