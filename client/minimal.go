package client

import "context"

// DoMinimal is [Op.Do] for a caller who needs no whole rows, which cost more than most writes do. Of a [Changed] or an
// [Appended], only each row's ID and Status are sure to be there, with Repeated or Old. A claim's rows stay whole.
func (op WriteOp[Request, Answer]) DoMinimal(ctx context.Context, conn Conn, request Request) (Answer, error) {
	return op.Do(preferMinimal(ctx), conn, request)
}

// minimalKey carries the preference through any [Conn] to the [Client].
type minimalKey struct{}

func preferMinimal(ctx context.Context) context.Context {
	return context.WithValue(ctx, minimalKey{}, true)
}

// DropsRows is for servers. It reports whether [Minimize] leaves only the ID and status of the answer's rows.
func (s *Spec) DropsRows() bool { return s.Answer == Ack.Answer || s.Answer == Append.Answer }

// Minimize is for servers. It takes out of a write's answer what [PreferMinimal] does without.
func Minimize(answer any) {
	switch a := answer.(type) {
	case *Changed:
		a.Entry = Entry{Row: Row{ID: a.Row.ID, Status: a.Row.Status}}
	case *Appended:
		for i := range a.Rows {
			a.Rows[i] = Row{ID: a.Rows[i].ID, Status: a.Rows[i].Status}
		}
	case *Entries:
		for i := range a.Entries {
			a.Entries[i].Row.Envelope = nil // The copy that stays is the one whose bytes every JSON parser keeps.
		}
	}
}

// restoreEnvelopes makes a claim's rows whole again.
func restoreEnvelopes(answer any) {
	switch a := answer.(type) {
	case *BatchAnswer:
		for _, result := range a.Results {
			restoreEnvelopes(result.Answer)
		}
	case *Entries:
		for i := range a.Entries {
			if row := &a.Entries[i].Row; row.Envelope == nil {
				row.Envelope = []byte(row.EnvelopeJSONCanonical)
			}
		}
	}
}
