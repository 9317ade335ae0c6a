package meter

import (
	"strings"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.Define(CheckPrice, applyPrice) }

const prices table.Name = "mp" // model → rates

const (
	maxModel  = 128
	maxPrices = 1000 // so that one answer can hold them all
)

type rates guard.Rates

func (r *rates) Code(c *table.Codec) {
	c.Ints((*int64)(&r.Input), (*int64)(&r.CacheRead), (*int64)(&r.CacheWrite), (*int64)(&r.Output))
}

func checkModel(name string) error {
	if name == "" || len(name) > maxModel || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == '*' }) {
		return fault.Errorf(fault.OutOfRange, "the model is %+.80q, but must be 1 to %d visible ASCII characters, with * only at the end of a price's",
			name, maxModel)
	}
	return nil
}

// CheckPrice is the stateless rule of a price.
func CheckPrice(p *record.Price) error {
	if p.Rates != nil && !p.Rates.Valid() {
		return fault.Errorf(fault.OutOfRange, "a million tokens cost $0 to %v", guard.MaxRate)
	}
	if p.Model == "*" {
		return nil
	}
	return checkModel(strings.TrimSuffix(p.Model, "*"))
}

// applyPrice sets a price or takes it away. Calls that are under way keep the price at which they were reserved.
func applyPrice(t table.Tables, _ record.Step, p *record.Price) error {
	key := prices.Key().Text(p.Model)
	switch _, known := t.Get(key); {
	case !known && p.Rates == nil:
		return fault.Errorf(fault.NotFound, "there is no price for %q", p.Model).WithHint("`irin price list` shows them.")
	case !known && len(table.First(t, prices.Key(), nil, maxPrices)) == maxPrices:
		return fault.Errorf(fault.TooLarge, "a store may have %d prices", maxPrices).WithHint("Remove some, or give several models one price with *.")
	case p.Rates == nil:
		t.Delete(key)
	default:
		table.Save(t, key, (*rates)(p.Rates))
	}
	return nil
}

// RatesOf returns a model's rates, or nil if it has no price.
func RatesOf(t table.Tables, model string) *guard.Rates {
	var found rates
	for name := range record.PriceNames(model) {
		if table.Load(t, prices.Key().Text(name), &found) {
			return (*guard.Rates)(&found)
		}
	}
	return nil
}

// Prices returns every price, by model.
func Prices(t table.Tables) (all []record.Price) {
	for key, data := range t.Scan(prices.Key(), nil) {
		var r rates
		table.Decode(data, &r)
		all = append(all, record.Price{Model: string(key[len(prices) : len(key)-1]), Rates: (*guard.Rates)(&r)})
	}
	return all
}
