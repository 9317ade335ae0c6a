package guard

// These bounds keep the arithmetic of one model call within an int64.
const (
	MaxTokens = 100_000_000   // of each sort
	MaxRate   = 1000 * Dollar // for a million tokens
)

const million = 1_000_000

// Tokens is what one model call used. No token is in two of the counts.
type Tokens struct {
	Input      int64 `json:"input"` // neither read from a cache nor written to one
	CacheRead  int64 `json:"cache_read,omitzero"`
	CacheWrite int64 `json:"cache_write,omitzero"`
	Output     int64 `json:"output"` // with any reasoning
}

// AllInput returns the input, cached or not.
func (t Tokens) AllInput() int64 { return t.Input + t.CacheRead + t.CacheWrite }

// Valid reports whether each count is from 0 to [MaxTokens].
func (t Tokens) Valid() bool {
	return min(t.Input, t.CacheRead, t.CacheWrite, t.Output) >= 0 && max(t.Input, t.CacheRead, t.CacheWrite, t.Output) <= MaxTokens
}

// Rates are what a million tokens of each sort cost.
type Rates struct {
	Input      Micros `json:"input_micros"`
	CacheRead  Micros `json:"cache_read_micros"`
	CacheWrite Micros `json:"cache_write_micros"`
	Output     Micros `json:"output_micros"`
}

// Valid reports whether each rate is from 0 to [MaxRate].
func (r Rates) Valid() bool {
	return min(r.Input, r.CacheRead, r.CacheWrite, r.Output) >= 0 && max(r.Input, r.CacheRead, r.CacheWrite, r.Output) <= MaxRate
}

// Cost returns what a call cost, rounded up to a whole micro-dollar. The rates and the tokens must be valid.
func (r Rates) Cost(t Tokens) Micros {
	sum := r.Input*Micros(t.Input) + r.CacheRead*Micros(t.CacheRead) + r.CacheWrite*Micros(t.CacheWrite) + r.Output*Micros(t.Output)
	return (sum + million - 1) / million
}

// Reserve returns the most that a call can cost. Only the provider knows what it will cache, so all of the
// input counts at the dearest rate.
func (r Rates) Reserve(input, output int64) Micros {
	return Rates{Input: r.dearestInput(), Output: r.Output}.Cost(Tokens{Input: input, Output: output})
}

// Affords returns the highest output cap, up to [MaxTokens], for which [Rates.Reserve] is within what is left.
// It is negative if not even the input is.
func (r Rates) Affords(left Micros, input int64) int64 {
	if left >= r.Reserve(input, MaxTokens) {
		return MaxTokens
	}
	if left < r.Reserve(input, 0) {
		return -1
	}
	return int64((left*million - r.dearestInput()*Micros(input)) / r.Output)
}

func (r Rates) dearestInput() Micros { return max(r.Input, r.CacheRead, r.CacheWrite) }
