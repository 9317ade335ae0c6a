package store

import (
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// AddDue adds the records that are owed before any other: lapses, so that no step of the clock
// revives them, and the cancelling of what revoked signers have left. It adds at most a round's
// worth, and reports whether that was all. No further update runs until it is.
func (tx *Tx) AddDue() (all bool, err error) {
	tx.owing = true
	for _, due := range []func(table.Tables, int64, int) []record.Body{outbox.Lapses, outbox.Cancellations} {
		records := due(tx, tx.Now, maxRoundRecords)
		for _, body := range records {
			if err := tx.Add(body); err != nil {
				return false, err
			}
		}
		if len(records) == maxRoundRecords {
			return false, nil
		}
	}
	tx.owing = false
	return true, nil
}
