package service

import (
	"cmp"
	"context"
	"encoding/base64"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/ledger"
	"github.com/irin/irin/internal/rules/table"
)

func init() { handle(client.ListSpending, namePage, (*Local).listSpending) }

// listSpending returns a page of what one tenant has spent, or all of them.
func (l *Local) listSpending(_ context.Context, req client.SpendRequest) (out client.SpendPage, err error) {
	span, err := spanOf(req.Period)
	if err = cmp.Or(err, checkLimit(req.Limit)); err != nil {
		return out, err
	}
	from, err := base64.RawURLEncoding.DecodeString(req.Cursor)
	if err != nil {
		return out, errCursor
	}
	span = table.Span{From: span.From / ledger.Hour * ledger.Hour, Until: (span.Until + ledger.Hour - 1) / ledger.Hour * ledger.Hour}
	if out.Tenant = req.Tenant; req.SinceMS != nil {
		out.SinceMS = &span.From
	}
	if req.UntilMS != nil {
		out.UntilMS = &span.Until
	}
	err = l.store.View(func(tx *store.Tx) error {
		if req.Tenant != "" {
			if _, err := l.tenant(tx, req.Scope); err != nil {
				return err
			}
		}
		lines, next := ledger.Read(tx, req.Tenant, span, from, req.Limit)
		out.Items, out.Next = lines, base64.RawURLEncoding.EncodeToString(next)
		if l.ownTenant() == "" {
			out.Caps = describeCaps(tx)
		}
		return nil
	})
	return out, err
}

// spanOf returns a period with both its ends, which are within the times that a record can have.
func spanOf(p client.Period) (table.Span, error) {
	if p.SinceMS != nil && p.UntilMS != nil && *p.SinceMS >= *p.UntilMS {
		return table.Span{}, fault.Errorf(fault.Usage, "the period must begin before it ends")
	}
	end := func(given *int64, open int64) int64 {
		return min(max(0, *cmp.Or(given, &open)), canon.MaxInt-ledger.Hour)
	}
	return table.Span{From: end(p.SinceMS, 0), Until: end(p.UntilMS, canon.MaxInt)}, nil
}

func describeCaps(tx *store.Tx) *client.DailyCaps {
	today := describeToday(tx)
	if today == nil || today.MaxTokens == nil && today.MaxCost == nil {
		return nil
	}
	caps := &client.DailyCaps{DailyUsage: *today}
	if most := today.MaxTokens; most != nil {
		caps.TokensLeft = new(max(0, *most-today.Tokens))
	}
	if most := today.MaxCost; most != nil {
		caps.CostLeft = new(max(0, *most-today.Cost))
	}
	return caps
}
