package producer

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/fault"
)

// sign returns the directive for a reply, if that is one proposal which passes the fence for the
// escalation's tenant and answers the escalation.
func (p *Producer) sign(reply []byte, e client.Escalation) ([]byte, error) {
	item, err := fence.ReadReply("the reply", bytes.NewReader(reply))
	if err != nil {
		return nil, err
	}
	proposal, err := fence.Check(item.Data, e.Tenant)
	if err != nil {
		return nil, err
	}
	if proposal.InResponseTo != e.ID {
		return nil, fault.Errorf(fault.WrongEscalation, "in_response_to is %+.80q, but must be %+q", proposal.InResponseTo, e.ID)
	}
	order := p.Order
	order.Tenant, order.Created = e.Tenant, p.Now()
	signed, err := order.Sign(proposal, p.Key)
	if err != nil {
		return nil, err
	}
	return json.Marshal(signed)
}

func lastWords(stderr []byte) string {
	const most = 300
	return cmp.Or(strings.TrimSpace(string(stderr[max(0, len(stderr)-most):])), "(nothing)")
}
