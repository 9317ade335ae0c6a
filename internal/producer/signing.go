package producer

import (
	"context"
	"errors"
	"os"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/sshagent"
)

// canSign keeps money from being spent on a reply that could not be signed. A producer that is to go
// on waits for its agent, and its sentinels run meanwhile.
func (p *Producer) canSign() (bool, error) {
	err := sshagent.Check(p.Key)
	if err != nil && p.once {
		return false, err
	}
	if err != nil && !p.warnedKey {
		p.Warn("%v; escalations wait until it can", err)
	}
	p.warnedKey = err != nil
	return err == nil, nil
}

// signPatiently waits for an agent that has failed since, because the reply is paid for.
func (p *Producer) signPatiently(ctx context.Context, reply []byte, e client.Escalation) ([]byte, error) {
	return insist(ctx, p, "the reply is not signed", func(context.Context) ([]byte, error) { return p.sign(reply, e) })
}

// rescue saves a reply that the store did not get, and says where.
func (p *Producer) rescue(reply []byte) {
	if len(reply) == 0 {
		return
	}
	file, err := os.CreateTemp("", "irin-reply-")
	if err == nil {
		_, err = file.Write(reply)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		p.Warn("the council's reply did not reach the store, and could not be saved: %v", err)
		return
	}
	p.Warn("the council's reply did not reach the store, and is saved in %s", file.Name())
}
