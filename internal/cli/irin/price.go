package irin

import (
	"cmp"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/report"
)

var (
	inputRateFlag      = &cmdline.String{Name: "input", Usage: "`DOLLARS` for a million tokens of input; required"}
	outputRateFlag     = &cmdline.String{Name: "output", Usage: "`DOLLARS` for a million tokens of output; required"}
	cacheReadRateFlag  = &cmdline.String{Name: "cache-read", Usage: "`DOLLARS` for a million that are read from a cache; else as --input"}
	cacheWriteRateFlag = &cmdline.String{Name: "cache-write", Usage: "`DOLLARS` for a million that are written to a cache; else as --input"}
)

var priceCommand = &command{
	Use:     "price",
	Summary: "set what models cost, for budgets in cents and the daily cap",
	Sub: []*command{{
		Use:     "set MODEL",
		Summary: "set a model's price",
		About: `MODEL is the name that a hand's request has. One that ends in * is for every model that begins so,
and the longest that matches counts. irin knows no prices of its own.`,
		Example: "irin price set 'example-large-*' --input 3 --output 15 --cache-read 0.30 --cache-write 3.75",
		Flags:   []flag{inputRateFlag, outputRateFlag, cacheReadRateFlag, cacheWriteRateFlag},
		Run:     connected(runPriceSet),
	}, {
		Use:     "list",
		Summary: "list the prices, in dollars for a million tokens",
		Run: connected(func(s *session) error {
			list, err := client.ListPrices.Do(s.Ctx, s.conn, client.Empty{})
			if err != nil {
				return err
			}
			return priceColumns.print(s, list.Prices)
		}),
	}, {
		Use:     "remove MODEL",
		Summary: "take a price away",
		Example: "irin price remove 'example-large-*'",
		Run: connected(func(s *session) error {
			price := client.Price{Model: s.Arg(0)}
			if _, err := client.SetPrice.Do(s.Ctx, s.conn, price); err != nil {
				return err
			}
			return s.say(price, "the price of %s is removed", price.Model)
		}),
	}},
}

var priceColumns = columns[client.Price]{"MODEL,INPUT,OUTPUT,CACHE READ,CACHE WRITE", func(p client.Price) []string {
	r := cmp.Or(p.Rates, new(guard.Rates))
	return []string{p.Model, r.Input.String(), r.Output.String(), r.CacheRead.String(), r.CacheWrite.String()}
}}

// noteIfUnpriced foretells that a limit in money would refuse every model call.
func (s *session) noteIfUnpriced() {
	if list, err := client.ListPrices.Do(s.Ctx, s.conn, client.Empty{}); err == nil && len(list.Prices) == 0 {
		s.Notef("no model has a price yet, and a limit in money refuses a model without one; `irin price set` gives one")
	}
}

func runPriceSet(s *session) (err error) {
	if !inputRateFlag.IsSet() || !outputRateFlag.IsSet() {
		return s.Usage("a price needs --input and --output")
	}
	rate := func(flag *cmdline.String) guard.Micros {
		amount, wanted := guard.ParseDollars(cmp.Or(flag.Value(), inputRateFlag.Value()))
		if wanted != nil && err == nil {
			err = s.Usage("%s is %+.80q, but must be %v", flag, flag.Value(), wanted)
		}
		return amount
	}
	r := guard.Rates{Input: rate(inputRateFlag), Output: rate(outputRateFlag), CacheRead: rate(cacheReadRateFlag), CacheWrite: rate(cacheWriteRateFlag)}
	if err != nil {
		return err
	}
	price := client.Price{Model: s.Arg(0), Rates: &r}
	if _, err := client.SetPrice.Do(s.Ctx, s.conn, price); err != nil {
		return err
	}
	return s.say(price, "a million tokens of %s cost %s", price.Model, report.DescribeRates(&r))
}
