package server

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/api"
)

// Limits on a body, and on the time that it takes to come or go.
const (
	smallBody    = 64 << 10
	maxBody      = 8 << 20
	maxBatchBody = fence.MaxBatchBytes + 32<<20 // the batch, and each item's wrapping
	bulkTime     = 10 * time.Minute

	// BodyTime is how long an ordinary request may take to arrive.
	BodyTime = 30 * time.Second
)

// places bounds how many requests do one thing at once.
type places chan struct{}

// limits keep memory bounded, and keep costly requests from crowding out heartbeats.
type limits struct {
	requests places
	waits    places // long polls
	large    places // bodies over smallBody
	batches  places // bodies that may be over maxBody
}

func newLimits(maxRequests int) limits {
	return limits{
		requests: make(places, maxRequests), waits: make(places, max(1, maxRequests*3/4)),
		large: make(places, 32), batches: make(places, 2),
	}
}

// take holds one of the places until release, or refuses: nothing queues.
func (x *exchange) take(p places) error {
	select {
	case p <- struct{}{}:
		x.held = append(x.held, p)
		return nil
	default:
		return api.Errorf(api.Unavailable, "the server has as many requests as it takes")
	}
}

func (x *exchange) release() {
	for _, p := range x.held {
		<-p
	}
}

var errLongArray = api.Errorf(api.TooLarge, "an array is over the limit of 100,000 items")

// shortArrays stops decoding at too long an array, since the three bytes of "{}," make a whole struct.
var shortArrays = json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, _ any) error {
	if kind, n := d.StackIndex(d.StackDepth()); kind == '[' && n >= fence.MaxBatchItems {
		return errLongArray
	}
	return errors.ErrUnsupported
}))
