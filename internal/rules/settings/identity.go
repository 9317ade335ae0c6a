package settings

import (
	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// CheckInit is the stateless rule of the init record.
func CheckInit(init *record.Init) error { return fault.CheckName("tenant", init.Tenant) }

// ApplyInit learns the log's ID, which is the hash of the line before.
func ApplyInit(t table.Tables, step record.Step, _ *record.Init) error {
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
