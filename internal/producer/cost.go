package producer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/spend"
)

const costFile = "cost"

// readCost returns the dollars in the cost file, or nil if there is no such file.
func readCost(cell *sandbox.Cell, secrets secret.Set) (*guard.Micros, error) {
	file, err := cell.OpenFile(costFile, os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const most = 1 << 10
	data, err := io.ReadAll(io.LimitReader(file, most))
	if err != nil || len(data) == most {
		return nil, cmp.Or(err, errors.New("it is too long for a number"))
	}
	return parseCost(strings.TrimPrefix(strings.TrimSpace(secrets.Mask(string(data))), "$"))
}

// parseCost reads dollars as any language prints a number, and rounds them up.
func parseCost(number string) (*guard.Micros, error) {
	cost, err := guard.ParseDollars(number)
	if err != nil {
		dollars, err := strconv.ParseFloat(number, 64)
		if errors.Is(err, strconv.ErrSyntax) || !(dollars >= 0) {
			return nil, fmt.Errorf("%+.40q is not a number of dollars", number)
		}
		cost = guard.Micros(min(math.Ceil(dollars*float64(guard.Dollar)), float64(spend.MaxCost)))
	}
	return new(min(cost, spend.MaxCost)), nil
}
