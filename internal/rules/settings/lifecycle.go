package settings

import (
	"errors"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(checkInit, applyInit)
	kind.Define(checkTorn, nil)
	kind.Define(checkLoss, nil)
}

func checkInit(init *record.Init) error { return fault.CheckName("tenant", init.Tenant) }

// applyInit learns the log's ID, which is the hash of the line before.
func applyInit(t table.Tables, step record.Step, _ *record.Init) error {
	SetLogID(t, step.Prev)
	return nil
}

// SetLogID tells the tables which log they belong to.
func SetLogID(t table.Tables, id chain.Hash) { t.Put(logID.Key(), id[:]) }

// LogID returns the hash of the log's first line.
func LogID(t table.Tables) (id chain.Hash) {
	data, _ := t.Get(logID.Key())
	copy(id[:], data)
	return id
}

func checkTorn(t *chain.Torn) error {
	if t.Size < 1 {
		return errors.New("a torn write has at least one byte")
	}
	return nil
}

func checkLoss(l *record.Loss) error {
	if l.HeadRecords < 0 || l.SetAside != nil && l.SetAside.Size < 1 {
		return errors.New("a loss cannot have a negative count, or set nothing aside")
	}
	return nil
}
