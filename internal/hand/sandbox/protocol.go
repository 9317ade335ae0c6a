package sandbox

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// reaperName is the argv[0] by which Main knows a reaper. Its one argument is the scratch folder.
const reaperName = "irin-reaper"

// The descriptors that a reaper starts with.
const (
	ordersFD  = iota // from the caller: a setup, then orders
	reportsFD        // to the caller: one report on the start and, if it succeeded, one on the end
	crashFD          // the caller's standard error, for the Go runtime's last words
	stdinFD          // this and the next two are the command's
	stdoutFD
	stderrFD
)

// A setup is the caller's first message.
type setup struct {
	mark        mark
	landlockABI int    // the version to enforce the policy with; 0 means unconfined
	policy      Policy // resolved
	home        string // the caller's
}

func (s setup) confined() bool { return s.landlockABI != 0 }

func (s setup) encode(e *encoder) {
	e.int64(int64(s.mark))
	e.int(s.landlockABI)
	e.strings(s.policy.Read)
	e.strings(s.policy.Hide)
	e.bool(s.policy.Net)
	e.string(s.home)
}

func (d *decoder) setup() setup {
	return setup{
		mark:        mark(d.int64()),
		landlockABI: d.int(),
		policy:      Policy{Read: d.strings(), Hide: d.strings(), Net: d.bool()},
		home:        d.string(),
	}
}

type orderKind int

const (
	orderStart orderKind = iota + 1
	orderStop
	orderKillAt
)

// An order is a call of Start, Stop or KillAt.
type order struct {
	kind    orderKind
	at      instant // when to kill
	program program // what to start
}

func (o order) encode(e *encoder) {
	e.int(int(o.kind))
	e.int64(int64(o.at))
	e.string(o.program.path)
	e.string(o.program.dir)
	e.strings(o.program.args)
	e.strings(o.program.env)
	e.bool(o.program.mergeOutput)
}

func (d *decoder) order() order {
	return order{
		kind:    orderKind(d.int()),
		at:      instant(d.int64()),
		program: program{path: d.string(), dir: d.string(), args: d.strings(), env: d.strings(), mergeOutput: d.bool()},
	}
}

// A report says that the command has started, or that the sandbox is empty.
type report struct {
	pid  int
	exit Exit
	err  error
}

func (r report) encode(e *encoder) {
	var failure reaperError
	if r.err != nil {
		failure.text = r.err.Error()
		errors.As(r.err, &failure.errno)
	}
	e.int(r.pid)
	e.int(r.exit.Code)
	e.int(int(r.exit.Signal))
	e.string(failure.text)
	e.int(int(failure.errno))
}

func (d *decoder) report() report {
	r := report{pid: d.int(), exit: Exit{Code: d.int(), Signal: syscall.Signal(d.int())}}
	if failure := (reaperError{text: d.string(), errno: syscall.Errno(d.int())}); failure.text != "" {
		r.err = failure
	}
	return r
}

// A reaperError is what crosses the wire of an error: its text, and enough for errors.Is.
type reaperError struct {
	text  string
	errno syscall.Errno
}

func (e reaperError) Error() string { return e.text }

func (e reaperError) Unwrap() error {
	if e.errno == 0 {
		return nil
	}
	return e.errno
}

// The wire carries varints, and strings and lists behind their lengths. JSON would damage
// arguments and paths that are not UTF-8, and gob would slow the start of every process.
// Both ends are the same executable, so there are no versions.

type message interface{ encode(*encoder) }

func writeMessage(w io.Writer, m message) error {
	var e encoder
	m.encode(&e)
	_, err := w.Write(e.buf)
	return err
}

type encoder struct{ buf []byte }

func (e *encoder) int64(n int64) { e.buf = binary.AppendVarint(e.buf, n) }

func (e *encoder) int(n int) { e.int64(int64(n)) }

func (e *encoder) bool(b bool) {
	if b {
		e.int(1)
	} else {
		e.int(0)
	}
}

func (e *encoder) string(s string) {
	e.int(len(s))
	e.buf = append(e.buf, s...)
}

func (e *encoder) strings(list []string) {
	e.int(len(list))
	for _, s := range list {
		e.string(s)
	}
}

// A decoder keeps its first error, and returns zero values from then on.
type decoder struct {
	r   *bufio.Reader
	err error
}

func newDecoder(r io.Reader) *decoder { return &decoder{r: bufio.NewReader(r)} }

func (d *decoder) int64() int64 {
	if d.err != nil {
		return 0
	}
	n, err := binary.ReadVarint(d.r)
	if d.err = err; err != nil {
		return 0
	}
	return n
}

func (d *decoder) int() int { return int(d.int64()) }

func (d *decoder) bool() bool { return d.int() != 0 }

func (d *decoder) string() string {
	buf := make([]byte, d.int())
	if d.err == nil {
		_, d.err = io.ReadFull(d.r, buf)
	}
	return string(buf)
}

func (d *decoder) strings() []string {
	var list []string
	for range d.int() {
		list = append(list, d.string())
	}
	return list
}

// An instant is a reading, in nanoseconds, of a clock that never steps and that runs while the
// machine sleeps. Orders carry instants, so a delay in sending one does not move its deadline.
type instant int64

const never instant = math.MaxInt64

func now() instant {
	var ts unix.Timespec
	_ = unix.ClockGettime(sleepCountingClock, &ts) // fails only for an unknown clock
	return instant(ts.Nano())
}

func instantAfter(d time.Duration) instant {
	start := now()
	return start + min(instant(max(d, 0)), never-start)
}
