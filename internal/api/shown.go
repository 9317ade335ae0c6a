package api

// The parts of a request that a server holds to its token.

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
