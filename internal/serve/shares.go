package serve

import "sync"

// A pool is something that requests hold for as long as their clients take, so none queues for it.
// Its last quarter is kept for the tokens, and its last eighth for the tenants, that hold little.
// One client alone may thus have most of it, and still leaves room for each newcomer.
type pool struct {
	size int64

	mu   sync.Mutex
	used int64
	held map[*account]int64
}

func newPool(size int64) *pool { return &pool{size: size, held: map[*account]int64{}} }

// take gives n to a token's holder, if they are free and within its share.
func (p *pool) take(h *holder, n int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	ok := p.used+n <= p.size && p.within(h)
	if ok {
		p.count(h, n)
	}
	return ok
}

// add counts n whatever is free, or with a negative n gives back. They are nobody's if h is nil.
func (p *pool) add(h *holder, n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count(h, n)
}

// overdrawn reports whether a holder must give something back before it is given more.
func (p *pool) overdrawn(h *holder) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held[h.tenant] > 0 && !p.within(h)
}

func (p *pool) within(h *holder) bool {
	free, eighth := p.size-p.used, p.size/8
	return (free > 2*eighth || 4*p.held[h.token] < free) && (free > eighth || 4*p.held[h.tenant] < free)
}

func (p *pool) count(h *holder, n int64) {
	if p.used += n; h != nil {
		p.held[h.token] += n
		p.held[h.tenant] += n
	}
}

// A share is what one request has of a pool.
type share struct {
	pool   *pool
	holder *holder
	n      int64
}

func (s *share) take(p *pool, h *holder, n int64) bool {
	if !p.take(h, n) {
		return false
	}
	*s = share{p, h, s.n + n}
	return true
}

func (s *share) add(p *pool, h *holder, n int64) {
	p.add(h, n)
	*s = share{p, h, s.n + n}
}

func (s *share) release() {
	if s.n > 0 {
		s.pool.add(s.holder, -s.n)
	}
	*s = share{}
}
