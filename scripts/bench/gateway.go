package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/irin/irin/internal/testkit/provider"
)

const (
	// gatewayRole is the variable that makes the harness the bare proxy, or the caller of a model.
	gatewayRole = "BENCH_GATEWAY_ROLE"

	streamEvents            = 10_000
	longStreams, firstBytes = 6, 20 // in each round
	gatewayRounds           = 8
	madeUpKey               = "sk-ant-made-up-Zr9Xk2Lp5Vb8Nm4T7Qw3"
)

// gatewayRow times a real hand under `irin run --api`, whose calls are reserved on the chain, against
// the same program behind a process that is only a httputil.ReverseProxy.
func gatewayRow(b *bench) error {
	s, err := b.small()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	model := &replay{long: recordStream(streamEvents), short: recordStream(1)}
	upstream := httptest.NewServer(model)
	defer upstream.Close()

	bare := b.command(self)
	bare.Env = slices.Concat(bare.Env, provider.Env(upstream.URL, madeUpKey), []string{gatewayRole + "=proxy"})
	bareURL, stop, err := listening(bare)
	if err != nil {
		return err
	}
	defer stop()

	var ours, theirs streamTimes
	_, err = interleave(gatewayRounds, func() (time.Duration, error) {
		ids, err := s.stage(1, inTopic(unique(), 0))
		if err != nil {
			return 0, err
		}
		run := s.irin("run", "--id", ids[0], "--api", "anthropic", "--read", self, "--env", gatewayRole+"=caller", "--", self)
		run.Env = append(run.Env, provider.Env(upstream.URL, madeUpKey)...)
		if err := model.during(run, run, &ours); err != nil {
			return 0, err
		}
		report, _, err := output(s.irin("outbox", "result", ids[0]))
		return 0, errors.Join(err, ours.read(report))
	}, func() (time.Duration, error) {
		var report bytes.Buffer
		caller := b.command(self)
		caller.Env, caller.Stdout = append(provider.Env(bareURL, madeUpKey), gatewayRole+"=caller"), &report
		return 0, errors.Join(model.during(caller, bare, &theirs), theirs.read(report.Bytes()))
	})
	if err != nil {
		return err
	}
	flush, err := b.oneFlush()
	if err != nil {
		return err
	}

	b.versus(fmt.Sprintf("gateway, a stream of %s events", count(streamEvents)), elapsed(ours.whole.median()), "ReverseProxy", elapsed(theirs.whole.median()), atMost(1.25))
	b.under("gateway, first byte, more than ReverseProxy", elapsed(ours.first.median()-theirs.first.median()), elapsed(2*time.Millisecond+flush))
	b.notef("gateway: the first byte took %s against %s, and a flush %s; a stream took %s of CPU against %s",
		elapsed(ours.first.median()).text, elapsed(theirs.first.median()).text, elapsed(flush).text, elapsed(ours.cpu.median()).text, elapsed(theirs.cpu.median()).text)
	return nil
}

// oneFlush returns how long it takes to append a record's worth to a file and flush it.
func (b *bench) oneFlush() (time.Duration, error) {
	file, err := os.Create(b.scratchName())
	if err != nil {
		return 0, err
	}
	defer file.Close()
	took, err := interleave(firstBytes, func() (time.Duration, error) {
		time.Sleep(thinking)
		return timed(func() error {
			_, err := file.Write(make([]byte, 500))
			return errors.Join(err, file.Sync())
		})
	})
	if err != nil {
		return 0, err
	}
	return took[0].median(), nil
}

type streamTimes struct{ whole, first, cpu samples }

// read takes the figures that a caller printed.
func (t *streamTimes) read(report []byte) error {
	for line := range strings.Lines(string(report)) {
		var kind string
		var first, whole time.Duration
		if _, err := fmt.Sscan(line, &kind, &first, &whole); err != nil {
			return fmt.Errorf("the caller printed %q: %w", line, err)
		}
		if kind == "long" {
			t.whole = append(t.whole, whole)
		} else {
			t.first = append(t.first, first)
		}
	}
	return nil
}

// recordStream returns the events of the scripted model's answer of so many words.
func recordStream(words int) []string {
	answer := httptest.NewRecorder()
	model := &provider.Server{Script: provider.Turns(provider.Turn{Text: strings.Repeat("something ", words)})}
	model.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/v1/messages", strings.NewReader(`{"stream":true}`)))
	return strings.SplitAfter(answer.Body.String(), "\n\n")
}

// A replay is a provider that does no work but to flush each event. It also reads the CPU clock of the process that calls it.
type replay struct {
	long, short []string

	mu     sync.Mutex
	pid    int
	clocks []time.Duration // at the start of each long stream
}

func (p *replay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	events := p.short
	if r.UserAgent() == "long" {
		p.mu.Lock()
		used, _ := cpuTime(p.pid) // It is waiting for this answer, so it is there.
		events, p.clocks = p.long, append(p.clocks, used)
		p.mu.Unlock()
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		_, _ = io.WriteString(w, event) // The caller notices a stream that broke.
		_ = http.NewResponseController(w).Flush()
	}
}

// during runs a caller, and notes the CPU time that its proxy takes from one long stream to the next.
func (p *replay) during(caller, proxy *exec.Cmd, times *streamTimes) error {
	var stderr bytes.Buffer
	caller.Stderr = &stderr
	p.mu.Lock()
	err := caller.Start()
	if err == nil {
		p.pid, p.clocks = proxy.Process.Pid, nil
	}
	p.mu.Unlock()
	if err = errors.Join(err, caller.Wait()); err != nil {
		return fmt.Errorf("%w: %s", err, &stderr)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := 1; i < len(p.clocks); i++ {
		times.cpu = append(times.cpu, p.clocks[i]-p.clocks[i-1])
	}
	return nil
}

func playGatewayRole(role string) error {
	base, err := url.Parse(os.Getenv("ANTHROPIC_BASE_URL"))
	if err != nil {
		return err
	}
	if role == "repeater" {
		return repeatCalls(base)
	}
	if role == "caller" {
		for _, kind := range slices.Concat(slices.Repeat([]string{"short"}, firstBytes), slices.Repeat([]string{"long"}, longStreams)) {
			if err := callModel(base, kind); err != nil {
				return err
			}
		}
		return nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println("http://" + listener.Addr().String())
	proxy := httputil.NewSingleHostReverseProxy(base)                                           //nolint:gosec // The harness chose the address.
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:gosec // It is meant to be bare.
		_ = http.NewResponseController(w).EnableFullDuplex() // Without this, a quick answer can close the request under the proxy.
		proxy.ServeHTTP(w, r)
	}))
}

// thinking is the pause before each call, in which an agent would run a tool.
const thinking = 20 * time.Millisecond

// callModel sends 50 KB, as an agent's first call does, and prints the times of the answer's first byte and last.
func callModel(base *url.URL, kind string) error {
	text := strings.Repeat(`The test in \"pool_test.go\" fails once in fifty runs.\n`, 18)
	body := `{"model":"scripted","stream":true,"max_tokens":32000,"messages":[` +
		strings.Repeat(`{"role":"user","content":[{"type":"text","text":"`+text+`"}]},`, 47) + `{"role":"user","content":"Go on."}]}`
	request, err := http.NewRequest(http.MethodPost, base.JoinPath("v1/messages").String(), strings.NewReader(body)) //nolint:gosec // The harness chose the address.
	if err != nil {
		return err
	}
	request.Header = http.Header{"X-Api-Key": {os.Getenv("ANTHROPIC_API_KEY")}, "User-Agent": {kind}}
	time.Sleep(thinking)

	start := time.Now()
	response, err := http.DefaultClient.Do(request) //nolint:gosec // as above
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	answer := bufio.NewReaderSize(response.Body, 32<<10)
	if first, _ := answer.Peek(100); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, first)
	}
	first := time.Since(start)
	_, err = io.Copy(io.Discard, answer)
	fmt.Println(kind, int64(first), int64(time.Since(start)))
	return err
}
