package api

// The parts of a request that a server holds to its token and its limits.

// TenantScope returns the scope of any request that embeds one.
func (s *Scope) TenantScope() *Scope { return s }

// Shown returns the handle that the request shows.
func (h *Hold) Shown() string { return h.Handle }

// Shown returns the handle that the request shows.
func (r *ShowRequest) Shown() string { return r.Handle }

// Shown returns the handle that the request shows.
func (r *RunRequest) Shown() string { return r.Handle }

// Shown returns the handle that the request shows.
func (r *Download) Shown() string { return r.Handle }

// Shown returns the handle that the request shows.
func (r *DocRequest) Shown() string { return r.Handle }

// Wait returns how many milliseconds the request may wait, for a server to cut short.
func (r *ClaimRequest) Wait() *int64 { return &r.WaitMS }

// Wait returns how many milliseconds the request may wait, for a server to cut short.
func (r *ShowRequest) Wait() *int64 { return &r.WaitMS }

// Wait returns how many milliseconds the request may wait, for a server to cut short.
func (r *EventsRequest) Wait() *int64 { return &r.WaitMS }

// Count returns how many items the answer may hold.
func (p *Page) Count() int { return p.Limit }

// Count returns how many items the answer may hold.
func (r *ClaimRequest) Count() int { return r.Limit }

// Count returns how many items the answer may hold.
func (r *AppendRequest) Count() int { return len(r.Items) }
