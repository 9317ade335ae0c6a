package supervise

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/clock"
	"github.com/irin/irin/internal/confine"
	"github.com/irin/irin/internal/record"
)

const (
	relayEvery = 50 * time.Millisecond
	relayPage  = 1 << 20
	lastEcho   = 2 * time.Second
	tailLines  = 10
	tailBytes  = 2 << 10
)

// output is what a hand prints: both streams as they came, and stdout alone, which may be its report.
type output struct {
	all, stdout confine.Capture
	heard       func()
	more        [2]chan struct{} // for the store, and for the echo
}

func newOutput(heard func()) *output {
	return &output{
		all: confine.Capture{Limit: record.MaxOutput}, stdout: confine.Capture{Limit: record.MaxOutput},
		heard: heard, more: [2]chan struct{}{make(chan struct{}, 1), make(chan struct{}, 1)},
	}
}

type stream struct {
	*output
	isStdout bool
}

func (o *output) stream(isStdout bool) io.Writer { return stream{o, isStdout} }

// Write never waits for anything, so that a slow reader cannot make a hand look silent.
func (s stream) Write(p []byte) (int, error) {
	if s.isStdout {
		_, _ = s.stdout.Write(p)
	}
	_, _ = s.all.Write(p)
	s.heard()
	signal(s.more[0])
	signal(s.more[1])
	return len(p), nil
}

// relay passes the output on while the run lasts. What it returns waits until the echo has shown
// the last of it, or has proved to be stuck.
func (o *output) relay(ctx context.Context, hand Hand, echo io.Writer) (finish func()) {
	go o.pass(ctx, o.more[0], func(offset int, data []byte) error {
		_, err := hand.Service.WriteLog(ctx, api.LogRequest{Hold: hand.Hold, Offset: int64(offset), Data: data})
		return err
	})
	if echo == nil {
		return func() {}
	}
	echoing, stop := context.WithCancel(ctx)
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		show := func(_ int, data []byte) error { _, err := echo.Write(data); return err }
		_, _ = o.sendFrom(o.pass(echoing, o.more[1], show), show)
	}()
	return func() {
		stop()
		select {
		case <-shown:
		case <-time.After(lastEcho):
		}
	}
}

type sender func(offset int, data []byte) error

// pass sends the output as it comes until ctx ends, and returns how much it has sent.
func (o *output) pass(ctx context.Context, more chan struct{}, send sender) (sent int) {
	for {
		select {
		case <-ctx.Done():
		case <-more:
		}
		if !clock.Pause(ctx, relayEvery) {
			return sent
		}
		var err error
		if sent, err = o.sendFrom(sent, send); err != nil {
			signal(more)
			clock.Pause(ctx, retryAfter)
		}
	}
}

func (o *output) sendFrom(sent int, send sender) (int, error) {
	for kept, _ := o.all.Bytes(); sent < len(kept); {
		page := kept[sent:min(len(kept), sent+relayPage)]
		if err := send(sent, page); err != nil {
			return sent, err
		}
		sent += len(page)
	}
	return sent, nil
}

// report returns stdout, saying so at its end if it was cut.
func (o *output) report() io.Reader {
	kept, cut := o.stdout.Bytes()
	var note []byte
	if cut > 0 {
		note = fmt.Appendf(nil, "\n[irin: the output went on for %d more bytes, which were not kept]\n", cut)
	}
	return io.MultiReader(bytes.NewReader(kept), bytes.NewReader(note))
}

func (o *output) tail() []byte {
	kept, _ := o.all.Bytes()
	lines := bytes.SplitAfter(bytes.TrimRight(kept[max(0, len(kept)-tailBytes):], "\n"), []byte("\n"))
	return bytes.Join(lines[max(0, len(lines)-tailLines):], nil)
}
