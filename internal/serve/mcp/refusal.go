package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
)

// explainRefusals gives every failed tool call irin's code and a remedy, in a result that the
// model gets to read.
func explainRefusals(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		result, err := next(ctx, method, req)
		call, _ := result.(*sdk.CallToolResult)
		if call == nil || call.GetError() == nil {
			return result, err
		}
		refusal, ok := errors.AsType[*fault.Error](call.GetError())
		if !ok { // the SDK's own, of arguments that do not fit the schema
			refusal = fault.Errorf(fault.Usage, "%s", text.Clip(call.GetError().Error(), 400))
		}
		if refused := callerOf(ctx).Refused; refused != nil {
			refused(refusal)
		}
		hint := cmp.Or(refusal.Hint, remedy(refusal.Code))
		call.Content = inWords(fmt.Sprintf("%s: %s\n%s", refusal.Code, text.Line(refusal.Message), hint))
		return call, err
	}
}

// remedy says what to do in terms of the tools, since a model may have no shell.
func remedy(code fault.Code) string {
	switch code {
	case fault.Usage, fault.OutOfRange, fault.TooLarge:
		return "Correct the arguments, and call again."
	case fault.InvalidHandle, fault.NotActionable, fault.NotFound:
		return "The run is over, or is not yours. Stop working on it; take gives the next order."
	case fault.GateRefused:
		return "The run is over. If the directive is staged, it can be taken again shortly."
	case fault.OverBudget:
		return "Only the operator can add to a budget. If the run is not stopped, hand in or give back within what you accepted."
	case fault.Unavailable, fault.LockTimeout:
		return "Call again in a moment. A lease runs on meanwhile."
	case fault.DisallowedVerb:
		return "The order does not allow that. Go on without it, or give the work back."
	case fault.Unauthorized, fault.Forbidden, fault.TenantScopeMismatch:
		return "Stop, and tell your user that this connection needs a live worker token for its tenant."
	default:
		return "No tool mends this, so stop and give your user this message."
	}
}
