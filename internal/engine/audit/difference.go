package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/irin/irin/chain"
)

// FirstDifference returns the number of the first line in which two sound chains differ, and the second's
// record there. The number is 0 if one begins with the other.
func FirstDifference(a, b io.Reader) (line int64, other chain.Record, _ error) {
	first, second := bufio.NewReaderSize(a, chain.MaxLine+1), bufio.NewReaderSize(b, chain.MaxLine+1)
	for line = 1; ; line++ {
		was, firstErr := first.ReadSlice('\n')
		is, secondErr := second.ReadSlice('\n')
		switch err := cmp.Or(firstErr, secondErr); {
		case errors.Is(err, io.EOF):
			return 0, other, nil
		case err != nil:
			return 0, other, err
		case !bytes.Equal(was, is):
			other, err = chain.ParseFrame(is[:len(is)-1])
			return line, other, err
		}
	}
}
