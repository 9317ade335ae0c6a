package gateway

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
)

const (
	// callOverhead is for the tokens that a provider puts around the messages.
	callOverhead = 16
	// An image costs a few thousand tokens whatever its size. A recording or a PDF costs more as it grows.
	mediumTokens        = 4000
	mediumBytesPerToken = 100
	// remembered is how many answers a hand can continue from.
	remembered = 1024
)

// estimate returns a guess at a text's tokens that is seldom too low. Prose and code have over three
// bytes to a token. Hashes and base64 have fewer, and show it by changing between kinds of character.
func estimate(text []byte) int64 {
	var changes, last int
	for _, b := range text {
		kind := 0
		switch {
		case b-'a' < 26:
			kind = 1
		case b-'A' < 26:
			kind = 2
		case b-'0' < 10:
			kind = 3
		}
		if kind != last && kind != 0 {
			changes++
		}
		last = kind
	}
	return int64(max(len(text)/3, changes))
}

// noteMedium corrects the estimate for data that the provider does not read as text.
func (r *request) noteMedium(mediaType, data []byte) {
	for _, prefix := range []string{"image", "audio", "video", "application/pdf"} {
		if bytes.HasPrefix(mediaType, []byte(prefix)) {
			r.media += mediumTokens + int64(len(data))/mediumBytesPerToken - estimate(data)
		}
	}
}

// estimateInput returns the input to reserve for a request, with what it brings in from earlier calls.
func (g *Gateway) estimateInput(ctx context.Context, r *request) (int64, error) {
	input := callOverhead + max(0, estimate(r.body)+r.media)
	if r.refers {
		input += g.history.allOutput()
	}
	for r.raw("previous_response_id") != nil {
		// A hand may have an answer a moment before the gateway has settled it.
		busy, settled := g.budget.inFlight()
		if tokens, ok := g.history.find(r.text("previous_response_id")); ok {
			input += tokens
			break
		}
		if !busy {
			return 0, errors.New("previous_response_id is not that of one of this run's answers")
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	if r.compacts {
		input *= 2
	}
	return input, nil
}

// A history knows the size of a run's answers, which a provider may keep and take as input later.
type history struct {
	mu      sync.Mutex
	answers []answer
	output  int64
}

type answer struct {
	id     string
	tokens int64
}

func (h *history) add(id string, used Usage) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.output += used.Output
	if id != "" {
		h.answers = append(h.answers[max(0, len(h.answers)+1-remembered):], answer{id, used.Input + used.Output})
	}
}

func (h *history) find(id string) (tokens int64, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, a := range slices.Backward(h.answers) {
		if a.id == id {
			return a.tokens, true
		}
	}
	return 0, false
}

func (h *history) allOutput() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.output
}
