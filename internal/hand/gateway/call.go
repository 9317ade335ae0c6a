package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/irin/irin/client"
)

// A call is one request to an API.
type call struct {
	*Gateway
	w        http.ResponseWriter
	r        *http.Request
	upstream *upstream
	route    route
	request  *request // nil if the route takes no body
	entry    client.NetEntry
}

// serve checks, reserves and forwards a call. An error means that nothing was forwarded.
func (c *call) serve() error {
	ctx := c.r.Context()
	if err := c.calls.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.calls.Release(1)

	if c.route.shape != nil {
		body, err := c.readBody()
		if err != nil {
			return err
		}
		defer c.bodies.Release(int64(len(body)))
		if c.request, err = parse(body, c.route.shape); err != nil {
			return err
		}
		if err := c.findModel(); err != nil {
			return err
		}
		input, err := c.estimateInput(ctx, c.request)
		if err != nil {
			return err
		}
		if c.route.format != nil {
			return c.serveMetered(input)
		}
	}
	defer func() { c.log.add(c.entry, false) }()
	c.forward(nil, new(bool))
	return nil
}

// readBody returns the body, having acquired its length from c.bodies.
func (c *call) readBody() ([]byte, error) {
	if encoding := strings.Join(c.r.Header["Content-Encoding"], ","); encoding != "" && encoding != "identity" {
		return nil, refuse(http.StatusUnsupportedMediaType, "its body is compressed")
	}
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "its body is over %d MiB", maxRequest>>20)
	room := c.r.ContentLength
	if room > maxRequest {
		return nil, tooLarge
	} else if room < 0 {
		room = maxRequest
	}
	if err := c.bodies.Acquire(c.r.Context(), room); err != nil {
		return nil, err
	}

	var body []byte
	var err error
	if c.r.ContentLength < 0 {
		body, err = io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, maxRequest))
	} else {
		body = make([]byte, room)
		_, err = io.ReadFull(c.r.Body, body)
	}
	if err == nil {
		c.bodies.Release(room - int64(len(body)))
		return body, nil
	}
	c.bodies.Release(room)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge
	}
	return nil, errors.New("its body was cut short")
}

// findModel makes sure that the model that is priced is the one that the provider will run.
func (c *call) findModel() error {
	named := c.request.text("model")
	if inPath := c.entry.Model; inPath != "" {
		if c.request.raw("model") != nil && strings.TrimPrefix(named, "models/") != inPath {
			return errors.New("its body and its path name different models")
		}
		return nil
	}
	if c.entry.Model = named; !isName(named, "._:/@+-") {
		return fmt.Errorf("it must name a model, in at most %d letters, digits and marks of ._:/@+-", maxName)
	}
	return nil
}

func (c *call) serveMetered(input int64) error {
	ctx, r, format := c.r.Context(), c.request, c.route.format
	if err := format.plan(r); err != nil {
		return err
	}
	c.addUnderWay(1)
	defer c.addUnderWay(-1)
	reserve, err := c.budget.reserve(ctx, Reservation{API: c.upstream.api, Model: c.entry.Model, Input: input, Output: r.output, MinOutput: r.minOutput})
	if failure, ok := errors.AsType[*Failure](err); ok {
		return refuse(http.StatusPaymentRequired, "%s", failure.Message)
	} else if err != nil {
		return err
	}
	format.setCap(r, reserve.Output)

	m, billable := &meter{format: format}, false
	defer func() { // also when the answer is aborted
		used := m.usage(reserve, billable)
		if reserve.Output < r.output && used.Output >= reserve.Output && !used.AtReserve {
			c.entry.Reason = fmt.Sprintf("the model's answer was cut short at %d tokens, which was all that was left to spend", reserve.Output)
			c.setTrouble(&Failure{BudgetSpent, c.entry.Reason})
		} else if m.failed {
			_ = c.blame(ProviderDown, "ended its answer with an error")
		}
		c.history.add(m.id, used)
		entry := c.entry
		entry.InputTokens, entry.OutputTokens, entry.AtReserve = used.Input, used.Output, used.AtReserve
		c.handlers.Go(func() { // The end of the answer need not wait for the disk.
			c.log.add(entry, true)
			c.budget.settle(reserve, used)
		})
	}()
	c.forward(m, &billable)
	return nil
}
