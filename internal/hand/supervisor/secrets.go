package supervisor

import (
	"io"
	"strconv"
	"strings"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// maskCall masks the secrets in a call, before a check can quote a clipped piece of one, and returns the
// content to go with it. What masking would falsify is refused: an artifact, or an amount.
func (u *run) maskCall(call *Call, content io.Reader) (io.Reader, error) {
	mask, next := u.Secrets.Mask, u.texts.Mask
	var amounts []int64
	call.Doc = mask(call.Doc)
	if say := call.Say; say != nil {
		say.Text = next(say.Text)
		amounts = append(amounts, say.Spent, say.AddSpent)
	}
	if call.Accept != nil {
		amounts = append(amounts, *call.Accept)
	}
	if m := call.Message; m != nil {
		m.Verb, m.Text = fence.Action(mask(string(m.Verb))), next(m.Text)
	}
	if call.Progress != nil {
		*call.Progress = next(*call.Progress)
	}
	if r := call.Remember; r != nil {
		r.Shelf, r.Text = mask(r.Shelf), next(r.Text)
	}
	for _, amount := range amounts {
		if name := u.Secrets.Find(strconv.FormatInt(amount, 10)); name != "" {
			return nil, holdsSecret("the amount", name)
		}
	}
	if name := u.Secrets.Find(call.File); name != "" {
		return nil, holdsSecret("the artifact's name", name)
	}
	return u.Secrets.Refusing(content, func(name string) error { return holdsSecret("the artifact", name) }), nil
}

func holdsSecret(what, variable string) error {
	return fault.Errorf(fault.HoldsSecret, "%s holds the secret in $%s, and was not kept", what, variable).
		WithHint("Take it out. If it is no secret, pass it on with --env %s=VALUE.", variable)
}

// reason makes any text fit for a record.
func (u *run) reason(s string) string {
	return text.Clip(strings.ToValidUTF8(u.Secrets.Mask(s), "?"), record.MaxReason/4)
}
