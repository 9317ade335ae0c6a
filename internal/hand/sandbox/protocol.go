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

// reaperName is the argv[0] by which Main knows a reaper. Its one argument is the sandbox's folder.
const reaperName = "irin-reaper"

// The descriptors that a reaper starts with.
const (
	ordersFD  = iota // from the caller: a setup, then orders
	reportsFD        // to the caller: a report on the setup, each overlay, the start and the end
	crashFD          // the caller's standard error, for the Go runtime's last words
	stdinFD          // this and the next two are the command's
	stdoutFD
	stderrFD
	handoverFD // a socket, on which it sends the gateway's listener if it makes that
)

// A setup is the caller's first message.
type setup struct {
	mark         mark
	level        Level
	landlockABI  int // the version to enforce the policy with
	net, gateway bool
	gatewayPort  int // where the broker connects to, on the machine's loopback
}

func (s setup) encode(e *encoder) {
	e.int64(int64(s.mark))
	e.string(string(s.level))
	e.int(s.landlockABI)
	e.bool(s.net)
	e.bool(s.gateway)
	e.int(s.gatewayPort)
}

func (d *decoder) setup() setup {
	return setup{mark: mark(d.int64()), level: Level(d.string()), landlockABI: d.int(), net: d.bool(), gateway: d.bool(), gatewayPort: d.int()}
}

type orderKind int

const (
	orderStart orderKind = iota + 1
	orderStop
	orderKillAt
	orderOverlay
)

// An order is a call of Start, Stop, KillAt or overlay.
type order struct {
	kind         orderKind
	at           instant // when to kill
	lower, layer string  // what to overlay, and where
	program      program // what to start
}

func (o order) encode(e *encoder) {
	e.int(int(o.kind))
	e.int64(int64(o.at))
	e.string(o.lower)
	e.string(o.layer)
	e.string(o.program.path)
	e.string(o.program.dir)
	e.strings(o.program.args)
	e.strings(o.program.env)
	e.bool(o.program.mergeOutput)
	e.resources(o.program.limits)
	e.int(len(o.program.view))
	for _, entry := range o.program.view {
		e.int(int(entry.kind))
		e.string(entry.path)
		e.string(entry.source)
		e.int(int(entry.access))
	}
}

func (d *decoder) order() order {
	o := order{
		kind: orderKind(d.int()), at: instant(d.int64()), lower: d.string(), layer: d.string(),
		program: program{path: d.string(), dir: d.string(), args: d.strings(), env: d.strings(), mergeOutput: d.bool(), limits: d.resources()},
	}
	for range d.int() {
		o.program.view = append(o.program.view, entry{kind: entryKind(d.int()), path: d.string(), source: d.string(), access: access(d.int())})
	}
	return o
}

func (e *encoder) resources(r Resources) {
	e.int64(r.Memory)
	e.int64(r.Disk)
	e.int64(r.Processes)
}

func (d *decoder) resources() Resources {
	return Resources{Memory: d.int64(), Disk: d.int64(), Processes: d.int64()}
}

// A report says that something was done, or that the sandbox is empty.
type report struct {
	pid   int
	exit  Exit
	peaks Resources
	err   error
}

func (r report) encode(e *encoder) {
	var failure reaperError
	limit := &LimitError{}
	if r.err != nil {
		failure.text = r.err.Error()
		errors.As(r.err, &failure.errno)
		errors.As(r.err, &limit)
	}
	e.int(r.pid)
	e.int(r.exit.Code)
	e.int(int(r.exit.Signal))
	e.resources(r.peaks)
	e.string(failure.text)
	e.int(int(failure.errno))
	e.string(limit.Resource)
}

func (d *decoder) report() report {
	r := report{pid: d.int(), exit: Exit{Code: d.int(), Signal: syscall.Signal(d.int())}, peaks: d.resources()}
	switch failure, resource := (reaperError{text: d.string(), errno: syscall.Errno(d.int())}), d.string(); {
	case resource != "":
		r.err = &LimitError{Resource: resource, Reason: failure.text}
	case failure.text != "":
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
