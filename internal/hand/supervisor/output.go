package supervisor

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/record"
)

const (
	relayEvery = 50 * time.Millisecond
	relayPage  = 1 << 20
	lastEcho   = 2 * time.Second
	tailLines  = 10
	tailBytes  = 2 << 10

	// Of output that is too long, the start and the end are kept, with room for the notes between them.
	keepStart = 12 << 20
	keepEnd   = record.MaxOutput - keepStart - noteRoom
	noteRoom  = 256

	// cutNote is also the last of the live log, which so stays a prefix of the final one.
	cutNote    = "\n[irin: the output is too long, and is cut here]\n"
	resumeNote = "[irin: it goes on after %d bytes, which were not kept]\n"
)

// output is what a hand prints, with its secrets masked: all streams as they came, and stdout alone,
// which may be its report.
type output struct {
	all, stdout sandbox.Capture
	masked      *secret.Streams
	heard       func()
	more        [2]chan struct{} // for the store, and for the echo
}

func newOutput(secrets secret.Set, heard func()) *output {
	return &output{
		all: sandbox.Capture{Head: keepStart, Tail: keepEnd}, stdout: sandbox.Capture{Head: keepStart, Tail: keepEnd},
		masked: secrets.Streams(), heard: heard, more: [2]chan struct{}{make(chan struct{}, 1), make(chan struct{}, 1)},
	}
}

type stream struct {
	*output
	to io.Writer
}

// stream adds a stream to the output. Once masked, it also goes to own, which cannot fail.
func (o *output) stream(own io.Writer) io.Writer {
	return stream{o, o.masked.To(io.MultiWriter(own, &o.all))}
}

// Write never waits for a reader, and counts what the masking holds back as output, so that
// neither can make a hand look silent.
func (s stream) Write(p []byte) (int, error) {
	s.heard()
	_, _ = s.to.Write(p)
	signal(s.more[0])
	signal(s.more[1])
	return len(p), nil
}

// relay passes the output on while the run lasts. What it returns waits until the echo has shown
// the last of it, or has proved to be stuck.
func (o *output) relay(ctx context.Context, hand client.Hand, echo io.Writer) (finish func()) {
	go pass(ctx, o.more[0], o.toLiveLog(ctx, hand))
	if echo == nil {
		return func() {}
	}
	echoing, stop := context.WithCancel(ctx)
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		show := o.toEcho(echo)
		pass(echoing, o.more[1], show)
		_ = show()
	}()
	return func() {
		stop()
		select {
		case <-shown:
		case <-time.After(lastEcho):
		}
	}
}

// A sender passes on what has come since its last call.
type sender func() error

// pass sends the output as it comes until ctx ends.
func pass(ctx context.Context, more chan struct{}, send sender) {
	for {
		select {
		case <-ctx.Done():
		case <-more:
		}
		if !clock.Pause(ctx, relayEvery) {
			return
		}
		if err := send(); err != nil {
			signal(more)
			clock.Pause(ctx, retryAfter)
		}
	}
}

// toLiveLog sends the start. What follows it is not known until the run ends.
func (o *output) toLiveLog(ctx context.Context, hand client.Hand) sender {
	sent := 0
	return func() error {
		for head, cut := o.all.Start(); ; {
			page := head[min(len(head), sent):min(len(head), sent+relayPage)]
			if sent == len(head) && cut > 0 {
				page = []byte(cutNote)
			}
			if len(page) == 0 {
				return nil
			}
			if _, err := client.WriteLog.Do(ctx, hand.Conn, client.LogRequest{Hold: hand.Hold, Offset: int64(sent), Data: page}); err != nil {
				return err
			}
			sent += len(page)
		}
	}
}

// toEcho sends everything, but for what a slow terminal leaves behind.
func (o *output) toEcho(echo io.Writer) sender {
	var sent int64
	return func() error {
		for {
			data, missed := o.all.From(sent)
			if len(data) == 0 {
				return nil
			}
			if missed > 0 {
				fmt.Fprintf(echo, cutNote+resumeNote, missed)
			}
			sent += missed + int64(len(data))
			if _, err := echo.Write(data); err != nil {
				return err
			}
		}
	}
}

// log returns what is kept of all the streams.
func (o *output) log() io.Reader {
	head, cut := o.all.Start()
	return kept(head, cut, o.all.End())
}

// report returns what is kept of stdout, and how much is not. The cut splits no character, so that
// text stays text.
func (o *output) report() (io.Reader, int64) {
	head, cut := o.stdout.Start()
	end := o.stdout.End()
	for i := 1; cut > 0 && i < utf8.UTFMax; i++ {
		if r, size := utf8.DecodeLastRune(head); r == utf8.RuneError && size == 1 {
			head, cut = head[:len(head)-1], cut+1
		}
		if !utf8.RuneStart(end[0]) {
			end, cut = end[1:], cut+1
		}
	}
	return kept(head, cut, end), cut
}

// kept joins a start and an end, saying what was cut between them.
func kept(head []byte, cut int64, end []byte) io.Reader {
	var note []byte
	if cut > 0 {
		note = fmt.Appendf(nil, cutNote+resumeNote, cut)
	}
	return io.MultiReader(bytes.NewReader(head), bytes.NewReader(note), bytes.NewReader(end))
}

func (o *output) tail() []byte {
	lines := bytes.SplitAfter(bytes.TrimRight(o.all.Last(tailBytes), "\n"), []byte("\n"))
	return bytes.Join(lines[max(0, len(lines)-tailLines):], nil)
}
