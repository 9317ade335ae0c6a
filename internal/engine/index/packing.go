package index

// A packing is a full overlay on its way into the drafts. Another core merges it, while the rules go on with a new
// overlay. Without that, a rebuild takes 13 to 18% longer.
//
// The overlay and the drafts before it keep their content, since a scan or a try may still have them.
type packing struct {
	overlay *overlay
	done    chan struct{}

	// These are for after done.
	drafts drafts
	err    error
}

// pack begins to move the overlay into the drafts, and gives the index a new one.
func (x *Index) pack() {
	x.finishPacking()
	p := &packing{overlay: x.overlay, done: make(chan struct{}), drafts: x.file.drafts.next(x.overlay.size())}
	go func(old reader) {
		defer close(p.done)
		p.err = Catch(func() error { merge(p.overlay, old, &p.drafts); return nil })
	}(x.file.newReader())
	x.packing, x.overlay = p, newOverlay(min(x.overlay.size(), maxOverlay))
}

// finishPacking takes over the new drafts. If the packing met damage, so does every caller.
func (x *Index) finishPacking() {
	p := x.packing
	if p == nil {
		return
	}
	if p.wait(); p.err != nil {
		panic(failure{p.err})
	}
	x.packing = nil
	x.file.setDrafts(p.drafts)
}

// wait returns once the packing, if there is one, no longer reads its overlay or the file.
func (p *packing) wait() {
	if p != nil {
		<-p.done
	}
}

// below returns the value at a key in the layers under the overlay, or nil.
func (x *Index) below(key []byte) []byte {
	if x.packing != nil {
		if value, changed := x.packing.overlay.get(key); changed {
			return value
		}
	}
	return x.file.get(key)
}
