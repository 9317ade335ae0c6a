package serve

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/service"
)

// DefaultMaxRequests is the number of requests at once for which the bound on memory is stated.
const DefaultMaxRequests = 1024

// pools are what requests hold at their clients' pace.
type pools struct {
	places   *pool               // one for each request
	reserved *pool               // further places, for renewals alone
	waits    *pool               // long polls, which hold places too
	streams  *pool               // batches on their way in
	spooled  *pool               // bytes in temporary files
	buffered *semaphore.Weighted // bytes of spools in memory
	lookups  *semaphore.Weighted // uses of the store by requests that have no place
}

func newPools(maxRequests int64) pools {
	return pools{
		places: newPool(maxRequests), reserved: newPool(max(8, maxRequests/8)), waits: newPool(max(1, maxRequests*3/4)),
		streams: newPool(8), spooled: newPool(1 << 30), buffered: semaphore.NewWeighted(8 << 20), lookups: semaphore.NewWeighted(256),
	}
}

// lookUp uses the store for a request that has no place. Nothing ends a wait for the store's lock,
// so such requests wait here, where they end with their connections.
func (x *exchange) lookUp(use func() error) error {
	if acquire(x.connected, x.server.lookups, 1) != nil {
		return errBusy
	}
	defer x.server.lookups.Release(1)
	return use()
}

// holdings are what a request has been admitted to.
type holdings struct {
	holder               *holder
	place, wait          share
	bodyRoom, answerRoom room
	bodySize             int64
	cancel               context.CancelCauseFunc
	stopDrain            func() bool
}

// admitted serves a request whose token is known, within that token's shares, and for as long as it is live.
func (x *exchange) admitted(budget service.Budget, serve func(*exchange) error) error {
	s, h := x.server, x.server.holders.of(x.token, x.ops)
	x.holdings = holdings{holder: h, bodyRoom: room{holder: h}, answerRoom: room{holder: h}}
	if !x.place.take(s.places, h, 1) && (budget != service.Renewals || !x.place.take(s.reserved, h, 1)) {
		return errBusy
	}
	defer x.release()
	defer s.conns.use(x.r.Context())()
	h.underWay.Add(1)
	defer h.underWay.Add(-1)

	ctx, cancel := context.WithCancelCause(x.r.Context())
	defer cancel(nil)
	x.r, x.ops = x.r.WithContext(ctx), x.ops.WithMemory(answerMemory{&x.answerRoom, x})
	x.cancel = cancel
	cut := make(chan struct{})
	stop := context.AfterFunc(h.live, func() {
		defer close(cut)
		cancel(client.ErrUnauthorized)
		_ = http.NewResponseController(x.w).SetReadDeadline(time.Now())
		_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now())
	})
	defer func() {
		if !stop() {
			<-cut // or it could reach the connection's next request
		}
	}()
	return serve(x)
}

func (x *exchange) release() {
	x.leaveRooms()
	x.place.release()
	x.wait.release()
	if x.stopDrain != nil {
		x.stopDrain()
	}
}

func (x *exchange) leaveRooms() {
	x.bodyRoom.Release()
	x.answerRoom.Release()
}

// revoked reports whether the request's token has been found revoked since it was admitted.
func (x *exchange) revoked() bool { return x.holder != nil && x.holder.live.Err() != nil }

// mayWait cuts a wait to the longest, and counts it among the long polls.
func (x *exchange) mayWait(ms *int64) error {
	if *ms = min(*ms, client.MaxWait.Milliseconds()); *ms <= 0 {
		return nil
	}
	// Its body stays in memory all the while, so a large one counts as many.
	s := x.server
	if !x.wait.take(s.waits, x.holder, 1+x.bodySize/tinyBody) {
		return errBusy
	}
	x.bodyRoom.Release()
	// Its place no longer counts against its token, so that a pool's waits never crowd out its acks.
	x.place.release()
	x.place.add(s.places, nil, 1)
	x.stopDrain = context.AfterFunc(s.stopping, func() { x.cancel(context.Cause(s.stopping)) })
	return nil
}
