package guard

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Micros is money in whole millionths of a dollar.
type Micros int64

// Dollar is one dollar.
const Dollar Micros = 1_000_000

// ParseDollars reads an amount such as "5", "0.25" or "$1.50". It takes no sign, exponent or
// separator, and rounds nothing.
func ParseDollars(text string) (Micros, error) {
	whole, fraction, dotted := strings.Cut(strings.TrimPrefix(text, "$"), ".")
	if whole == "" || len(whole) > 9 || len(fraction) > 6 || dotted && fraction == "" {
		return 0, errDollars
	}
	n, err := strconv.ParseUint(whole+fraction+"000000"[len(fraction):], 10, 63)
	if err != nil {
		return 0, errDollars
	}
	return Micros(n), nil
}

var errDollars = errors.New("an amount of dollars such as 5 or 0.25, with at most six decimals")

// String shows the amount in dollars, exactly.
func (m Micros) String() string {
	sign, whole, part := "", m/Dollar, m%Dollar
	if m < 0 {
		sign, whole, part = "-", -whole, -part
	}
	fraction := fmt.Sprintf("%06d", part)
	return fmt.Sprintf("%s$%d.%s%s", sign, whole, fraction[:2], strings.TrimRight(fraction[2:], "0"))
}
