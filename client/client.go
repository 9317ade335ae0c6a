package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

const (
	// answerTimeout covers the longest wait, the lock's time-out and the gate's.
	answerTimeout = 3 * time.Minute
	// lostAnswerPatience is how long a request that may have arrived is repeated, to learn what came of it.
	lostAnswerPatience = 20 * time.Second
	// requestTimeout also covers the largest file, and ends an answer that stalls half way.
	requestTimeout = 15 * time.Minute
)

// A bound is the most that an answer may hold, so that a server cannot fill its client's memory.
type bound struct{ bytes, elements int }

var (
	smallAnswer = bound{bytes: 1 << 20, elements: 100}
	// usualAnswer holds the longest receipt, or a full page of the largest rows.
	usualAnswer = bound{bytes: 80 << 20, elements: 200_000}
)

// boundFor leaves room for a row for each directive of a batch, which is as long as its request.
func boundFor(request int) bound {
	return bound{bytes: usualAnswer.bytes + 8*request, elements: usualAnswer.elements + request/64}
}

// A Client is a connection to a server, and is safe for concurrent use. For 20 seconds it repeats a
// request whose answer was lost, with the same idempotency key, so that a write is made once. Then it
// fails with [Unavailable], and the write may or may not have been made. [Retry] goes on for longer.
type Client struct {
	// Patience is how long to keep trying a server that cannot be reached at all. The default is not to.
	Patience time.Duration

	base  string
	token string
	http  *http.Client
}

// New returns a client of the server at a URL, which must be https unless it is on this machine. If
// caFile is not empty, its PEM certificates are trusted in place of the system's. New makes no request.
func New(server, token, caFile string) (*Client, error) {
	u, err := url.Parse(server)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "":
		return nil, fault.Errorf(Usage, "the server must be a URL such as https://irin.example.com:7420")
	case u.Scheme == "http" && !IsLoopback(u.Hostname()):
		return nil, fault.Errorf(Usage, "plain http would show the token and every handle to the network").WithHint("Use https.")
	case token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, fault.Errorf(Unauthorized, "the token is empty, or has characters that no token has")
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}, TLSHandshakeTimeout: 10 * time.Second,
		ResponseHeaderTimeout: answerTimeout, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 64, DisableCompression: true,
	}
	if caFile != "" {
		if transport.TLSClientConfig.RootCAs, err = readRoots(caFile); err != nil {
			return nil, err
		}
	}
	return &Client{base: strings.TrimRight(server, "/"), token: token, http: &http.Client{
		Transport: transport, Timeout: requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func readRoots(path string) (*x509.CertPool, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(text.Decode(file), 16<<20))
	roots := x509.NewCertPool()
	if err == nil && !roots.AppendCertsFromPEM(text.TrimLines(data)) {
		err = fault.Errorf(Usage, "%s holds no PEM certificate", path)
	}
	return roots, err
}

// Do implements [Conn].
func (c *Client) Do(ctx context.Context, op *Spec, request, answer any) error {
	switch request := request.(type) {
	case *Upload:
		return c.upload(ctx, op, request, answer.(*File)) //nolint:forcetypeassert // The operation's types say so.
	case *Download:
		return c.download(ctx, op, request, answer.(*io.ReadCloser)) //nolint:forcetypeassert // As above.
	case *BatchRequest:
		answer.(*BatchAnswer).expect(request.Calls) //nolint:forcetypeassert // As above.
	case *ClaimRequest:
		// A server lets one request wait only so long.
		for ; request.WaitMS > MaxWait.Milliseconds(); request.WaitMS -= MaxWait.Milliseconds() {
			if err := c.call(ctx, op, request, answer); !fault.Is(err, NothingToClaim) {
				return err
			}
		}
	}
	return c.call(ctx, op, request, answer)
}

func (c *Client) call(ctx context.Context, op *Spec, request, answer any) error {
	body, err := encode(request)
	if err != nil {
		return err
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if ctx.Value(minimalKey{}) != nil {
		header.Set(PreferHeader, PreferMinimal)
		defer restoreEnvelopes(answer)
	}
	try := func() error {
		response, err := c.post(ctx, op.Path, header, bytes.NewReader(body))
		if err != nil {
			return err
		}
		return decode(response, answer, boundFor(len(body)))
	}
	if op.Effect != Writes {
		return c.repeat(ctx, try)
	}
	return withIdempotencyKey(ctx, op.Path, body, answer, func(key string) error {
		header.Set(SecretHeader, key)
		return c.repeat(ctx, try)
	})
}

func encode(req any) ([]byte, error) {
	body, err := json.Marshal(req)
	if err != nil {
		return nil, errNotUTF8()
	}
	return body, nil
}

func decode(response io.ReadCloser, answer any, most bound) error {
	defer response.Close()
	data, err := io.ReadAll(io.LimitReader(response, int64(most.bytes)+1))
	if err != nil {
		return lost{err}
	}
	if len(data) > most.bytes {
		return fault.Errorf(IO, "the server's answer is over the limit of %d MiB", most.bytes>>20).
			WithHint("Check the URL, or ask for less at a time.")
	}
	if canon.UnmarshalBounded(data, answer, most.elements) != nil {
		return errNotIrins()
	}
	return nil
}

// post returns the body of an answer that is a success.
func (c *Client) post(ctx context.Context, route string, header http.Header, body io.Reader) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+route, body)
	if err != nil {
		return nil, err
	}
	req.Header = header.Clone()
	req.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.http.Do(req)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return nil, fault.Errorf(IO, "%v", err).WithHint("Check the URL, and give a private authority's certificate with --ca-file.")
	}
	if err != nil {
		return nil, lost{err}
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	var problem Problem
	if decode(response.Body, &problem, smallAnswer) != nil || !isCode(problem.Code) {
		err := fault.Errorf(IO, "the server answered %d, and not as irind does", response.StatusCode).WithHint("Check the URL, and any proxy.")
		if response.StatusCode > http.StatusNotImplemented {
			return nil, lost{err}
		}
		return nil, err
	}
	return nil, problem.asError()
}

// isCode keeps what a server calls a code, which is printed as it is, from being anything else.
func isCode(code Code) bool {
	return code != "" && len(code) <= 64 && strings.Trim(string(code), "abcdefghijklmnopqrstuvwxyz_") == ""
}

// lost is a request that got no answer.
type lost struct{ error }

func (l lost) Unwrap() error { return l.error }

func (c *Client) repeat(ctx context.Context, try func() error) error {
	var firstFailure time.Time
	patience := c.Patience
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := try()
		_, unanswered := errors.AsType[lost](err)
		if ctx.Err() != nil && err != nil {
			return context.Cause(ctx)
		}
		if !unanswered && !fault.Is(err, Unavailable) {
			return err
		}
		if op, ok := errors.AsType[*net.OpError](err); !ok || op.Op != "dial" {
			patience = max(patience, lostAnswerPatience)
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if time.Since(firstFailure) >= patience {
			return &Error{Code: Unavailable, Message: err.Error(), Hint: fault.Classify(err).Hint}
		}
		clock.Pause(ctx, pause)
	}
}

// spool copies r to a nameless file, and returns that with its size.
func spool(r io.Reader) (*os.File, int64, error) {
	file, err := durable.Nameless()
	if err != nil {
		return nil, 0, err
	}
	size, err := io.Copy(file, io.LimitReader(r, record.MaxEvidence+1))
	if err == nil && size > record.MaxEvidence {
		err = record.ErrFileTooLarge
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
}

// upload spools the content, so that it can be sent again.
func (c *Client) upload(ctx context.Context, op *Spec, req *Upload, kept *File) error {
	request, err := encode(req)
	if err != nil {
		return err
	}
	file, size, err := spool(req.Content)
	if err != nil {
		return err
	}
	defer file.Close()
	header := http.Header{RequestHeader: {string(request)}, "Content-Type": {"application/octet-stream"}}
	err = c.repeat(ctx, func() error {
		response, err := c.post(ctx, op.Path, header, io.NewSectionReader(file, 0, size))
		if err != nil {
			return err
		}
		return decode(response, kept, smallAnswer)
	})
	if err != nil {
		return err
	}
	// A worker key may sign this hash, so it is not taken on the server's word.
	return kept.Verify(io.NewSectionReader(file, 0, size))
}

// download hands nothing on before all of it has been checked.
func (c *Client) download(ctx context.Context, op *Spec, req *Download, content *io.ReadCloser) error {
	body, err := encode(req)
	if err != nil {
		return err
	}
	var file *os.File
	err = c.repeat(ctx, func() error {
		response, err := c.post(ctx, op.Path, http.Header{"Content-Type": {"application/json"}}, bytes.NewReader(body))
		if err != nil {
			return err
		}
		defer response.Close()
		if file, _, err = spool(response); errors.Is(err, io.ErrUnexpectedEOF) {
			return lost{err}
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := req.File.Verify(io.NewSectionReader(file, 0, req.File.Size+1)); err != nil {
		return errors.Join(err, file.Close())
	}
	*content = file
	return nil
}
