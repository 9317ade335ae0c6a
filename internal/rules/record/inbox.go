package record

// Done takes items out of the inbox. It changes nothing about their causes.
type Done struct {
	Items []int64 `json:"items"` // their IDs, ascending
	Note  string  `json:"note,omitzero"`
}

// MaxDone is the most items that one [Done] clears.
const MaxDone = 1000

// Health says that a sentinel has begun to fail, or with no failure that it works again.
type Health struct {
	Failure  string `json:"failure,omitzero"`
	Sentinel string `json:"sentinel"`
}

func (Done) Kind() string   { return "inbox.done" }
func (Health) Kind() string { return "sentinel.health" }

// A Concern is the kind of an item in the inbox.
type Concern string

// The concerns. Those for a hand's messages are named for the verb.
const (
	ConcernOvershoot Concern = "overshoot"
	ConcernEscalate  Concern = "escalate"
	ConcernRefused   Concern = "refused"
	ConcernQueue     Concern = "stopped_queue"
	ConcernReturned  Concern = "returned"
	ConcernSentinel  Concern = "failing_sentinel"
	ConcernWaiting   Concern = "waiting_escalation"
	ConcernReview    Concern = "review"
	ConcernRemember  Concern = "remember"
	ConcernNotify    Concern = "notify"
)

// Concerns returns every concern, the most pressing first.
func Concerns() []Concern {
	return []Concern{
		ConcernOvershoot, ConcernEscalate, ConcernRefused, ConcernQueue, ConcernReturned,
		ConcernSentinel, ConcernWaiting, ConcernReview, ConcernRemember, ConcernNotify,
	}
}

// IsMessage reports whether a hand sent it.
func (c Concern) IsMessage() bool {
	return c == ConcernEscalate || c == ConcernReview || c == ConcernNotify
}

// InboxCounts says how many items of each concern are open.
type InboxCounts struct {
	Overshoot int64 `json:"overshoot"`
	Escalate  int64 `json:"escalate"`
	Refused   int64 `json:"refused"`
	Queue     int64 `json:"stopped_queue"`
	Returned  int64 `json:"returned"`
	Sentinel  int64 `json:"failing_sentinel"`
	Waiting   int64 `json:"waiting_escalation"`
	Review    int64 `json:"review"`
	Remember  int64 `json:"remember"`
	Notify    int64 `json:"notify"`
}

// Of returns the count for a concern. One that a later version has added counts for nothing.
func (c *InboxCounts) Of(concern Concern) *int64 {
	switch concern {
	case ConcernOvershoot:
		return &c.Overshoot
	case ConcernEscalate:
		return &c.Escalate
	case ConcernRefused:
		return &c.Refused
	case ConcernQueue:
		return &c.Queue
	case ConcernReturned:
		return &c.Returned
	case ConcernSentinel:
		return &c.Sentinel
	case ConcernWaiting:
		return &c.Waiting
	case ConcernReview:
		return &c.Review
	case ConcernRemember:
		return &c.Remember
	case ConcernNotify:
		return &c.Notify
	}
	return new(int64)
}

// Total returns the sum of the counts.
func (c InboxCounts) Total() (sum int64) {
	for _, concern := range Concerns() {
		sum += *c.Of(concern)
	}
	return sum
}
