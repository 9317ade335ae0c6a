package record

import (
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/canon"
)

// A Spender is what sort of spending a [Spending] counts.
type Spender string

// The spenders.
const (
	// ByHands is the model calls of hands, as irin metered them.
	ByHands Spender = "hands"
	// ByCouncil is the producer's calls of its council, as they count towards its daily ceiling.
	ByCouncil Spender = "council"
	// BySaying is what unmetered hands said that they spent. It is never money.
	BySaying Spender = "said"
)

// Spending is what one tenant spent in one UTC day: on one model, on the council, or by its hands' own word.
type Spending struct {
	Day    string  `json:"day,omitzero"`
	Tenant string  `json:"tenant,omitzero"`
	Source Spender `json:"source"`
	Model  string  `json:"model,omitzero"` // of hands' calls
	Usage          // a council's has no tokens
	Said   int64   `json:"said,omitzero"`
	Unit   string  `json:"unit,omitzero"` // of Said; absent if the directives name none
}

// Add adds another's amounts. A hand can say anything, so Said stops at the highest exact number.
func (s *Spending) Add(more Spending) {
	s.Usage, s.Said = s.Plus(more.Usage), min(s.Said+more.Said, canon.MaxInt)
}

// Plus returns the sum of two usages.
func (u Usage) Plus(v Usage) Usage { return u.plusTimes(v, 1) }

// Minus returns their difference.
func (u Usage) Minus(v Usage) Usage { return u.plusTimes(v, -1) }

func (u Usage) plusTimes(v Usage, n int64) Usage {
	return Usage{
		Calls: u.Calls + n*v.Calls, InputTokens: u.InputTokens + n*v.InputTokens, OutputTokens: u.OutputTokens + n*v.OutputTokens,
		Cost: u.Cost + guard.Micros(n)*v.Cost, Unpriced: u.Unpriced + n*v.Unpriced, AtReserve: u.AtReserve + n*v.AtReserve,
		Overshoot: u.Overshoot + n*v.Overshoot,
	}
}

// CostText shows what the calls cost, so that a call with no price never looks free.
func (u Usage) CostText() string {
	switch u.Unpriced {
	case 0:
		return u.Cost.String()
	case u.Calls:
		return "unpriced"
	}
	return u.Cost.String() + " + unpriced"
}
