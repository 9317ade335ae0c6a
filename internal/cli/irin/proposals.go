package irin

import (
	"slices"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/parallel"
)

// proposals have all passed the fence. They are kept as they were written, since decoded ones can be several times that size.
type proposals struct {
	tenant string
	items  []fence.Item
	size   int64
}

// mapProposals returns f of each proposal, which it may give other data.
func mapProposals[T any](batch proposals, f func(*fence.Item, fence.Proposal) (T, error)) ([]T, error) {
	items := make([]*fence.Item, len(batch.items))
	for i := range items {
		items[i] = &batch.items[i]
	}
	return parallel.Map(items, func(item *fence.Item) (none T, _ error) {
		p, err := fence.Check(item.Data, batch.tenant)
		if err != nil {
			return none, item.Place.Wrap(err)
		}
		return f(item, p)
	})
}

// rewrite replaces each item's data, one at a time, so that the batch is not held twice.
func (batch proposals) rewrite(f func(fence.Proposal) ([]byte, error)) error {
	_, err := mapProposals(batch, func(item *fence.Item, p fence.Proposal) (_ struct{}, err error) {
		item.Data, err = f(p)
		return struct{}{}, err
	})
	return err
}

// proposals returns what the flags build or the files hold, once all has passed the fence.
func (s *session) proposals() (batch proposals, err error) {
	if !slices.ContainsFunc(proposalFlags, flag.IsSet) {
		return s.readProposals()
	}
	if batch.tenant, err = s.tenant(); err != nil {
		return batch, err
	}
	data, err := s.buildProposal(batch.tenant)
	if err != nil {
		return batch, err
	}
	batch.items = []fence.Item{{Data: data}}
	_, err = fence.Check(data, batch.tenant)
	return batch, err
}

func (s *session) readProposals() (batch proposals, err error) {
	if batch.tenant, err = s.tenant(); err != nil {
		return batch, err
	}
	input := &feed{session: s}
	err = input.each(func(items []fence.Item) error {
		batch.items = append(batch.items, items...)
		_, err := (&fence.Batch{Items: items}).Check(batch.tenant)
		return err
	})
	batch.size = input.size
	return batch, input.suggestCommand(err, aDirective, aRow, aReceipt, aChain)
}

// printLines prints the items as lines of JSON, unless making them has failed.
func (s *session) printLines(items []fence.Item, err error) error {
	if err != nil {
		return err
	}
	for _, item := range items {
		s.JSONLine(item.Data)
	}
	return nil
}
