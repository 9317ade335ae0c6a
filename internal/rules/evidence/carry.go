package evidence

import (
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// Carry returns the records that keep dropped, in the next log, the files that other carried records name.
func Carry(t table.Tables, others []record.Body) (carried []record.Body) {
	var named []record.File
	for _, body := range others {
		if e, ok := body.(record.Evidenced); ok {
			named = append(named, e.Files()...)
		}
	}
	for _, d := range Drops(t, named) {
		carried = append(carried, &record.Drop{File: d.File, Lost: d.Lost, Reason: d.Reason})
	}
	return carried
}
