package service

import (
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/record"
)

// author returns who made a record, as far as the caller may know. A tenant learns of its own tokens, and
// nothing of the machine's users or the operators' tokens.
func (l *Local) author(tx *store.Tx, seq int64) client.Author {
	a, tenant := tx.Author(seq), l.ownTenant()
	if tenant == "" || a.Tenant == tenant || a.Kind == record.ByIrin || a.Kind == record.ByUnknown {
		return a
	}
	return client.Author{Kind: record.ByOperator}
}
