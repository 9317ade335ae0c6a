package settings

import (
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// Carry returns the records that give the next log every setting that is set.
func Carry(t table.Tables) (carried []record.Body) {
	for key, value := range t.Scan(values.Key(), nil) {
		carried = append(carried, &record.Config{Key: string(key[len(values) : len(key)-1]), Value: string(value)})
	}
	return carried
}
