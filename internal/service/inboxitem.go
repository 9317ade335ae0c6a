package service

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// What an item of the inbox says, and what it suggests. Every door shows these words.

const (
	maxQuote     = 200 // characters of a job or a reason
	itemsPerKind = 10  // that a directive is shown with
)

// attentionOf counts a directive's open items. It spares a first claim and its ack the look.
func attentionOf(tx *store.Tx, it *outbox.Item) *client.InboxCounts {
	untroubled := it.Status.Active() || it.Status == client.Acked
	if run := &it.Run; untroubled && run.Attempt <= 1 && run.Notes == 0 && run.OutputSeq == 0 {
		return nil
	}
	return orNull(inbox.CountAbout(tx, it.Seq))
}

// itemsAbout returns a directive's newest items up to a run, oldest first. Of those that have left the inbox,
// only messages still say something that the row does not.
func (l *Local) itemsAbout(tx *store.Tx, it *outbox.Item, attempt int64) (items []client.InboxItem, _ error) {
	for _, id := range slices.Sorted(slices.Values(inbox.About(tx, it.Seq, itemsPerKind))) {
		item := inbox.Find(tx, id)
		if item.Attempt > attempt || !item.Concern.IsMessage() && (!item.Open || attempt < it.Run.Attempt) {
			continue
		}
		described, err := l.describeItem(tx, item)
		if err != nil {
			return nil, err
		}
		items = append(items, described)
	}
	return items, nil
}

func (l *Local) describeItem(tx *store.Tx, item inbox.Item) (out client.InboxItem, err error) {
	out = client.InboxItem{ID: item.ID, Kind: item.Concern, Tenant: item.Tenant, AtMS: item.At, Attempt: item.Attempt, Open: item.Open}
	if item.Directive != 0 {
		err = describeWorkItem(tx, item, &out)
	} else {
		err = l.describeProducerItem(tx, item, &out)
	}
	if err != nil || item.Open {
		return out, err
	}
	out.Next = nil
	if seq := inbox.ClearedBy(tx, item.ID); seq != 0 {
		out.Done, err = l.describeClearing(tx, seq)
	}
	return out, err
}

func (l *Local) describeClearing(tx *store.Tx, seq int64) (*client.Clearing, error) {
	line, err := chain.ParseFrame(tx.Line(seq))
	if err != nil {
		return nil, err
	}
	clearing := &client.Clearing{Seq: seq, AtMS: line.At, By: tx.Author(seq)}
	// One note may be about the items of several tenants.
	if l.ownTenant() != "" {
		return clearing, nil
	}
	done, err := read[*record.Done](tx, seq)
	if err == nil {
		clearing.Note = done.Note
	}
	return clearing, err
}

// describeWorkItem describes an item that is about a directive.
func describeWorkItem(tx *store.Tx, item inbox.Item, out *client.InboxItem) error {
	d, err := read[*record.Directive](tx, item.Directive)
	if err != nil {
		return err
	}
	out.Directive, out.Job, out.Queue = d.Order.ID, text.Clip(d.Order.Job, maxQuote), d.Order.Terms.Queue
	id := text.ShortID(d.Order.ID.String())
	if item.Concern == record.ConcernReturned || item.Concern == record.ConcernQueue {
		describeStuck(tx, outbox.Load(tx, item.Directive, tx.Now), d.Order.Terms, id, out)
		return nil
	}
	out.Next = []string{"irin outbox show " + id}
	body, err := tx.Body(item.ID)
	switch body := body.(type) {
	case *record.Escalate:
		out.Text = body.Text
	case *record.Review:
		out.Text = body.Text
	case *record.Notify:
		out.Text = body.Text
	case *record.Output:
		out.Text, out.Next = describeRefusals(body.Net), []string{fmt.Sprintf("irin runs net %s --attempt %d", id, item.Attempt)}
	case *record.Remember:
		out.Text, out.Next = "the hand asks the Librarian to add a text to the shelf "+body.Shelf, nil
		for _, verb := range []string{"show", "approve", "reject"} {
			out.Next = append(out.Next, fmt.Sprintf("irin librarian %s %d", verb, item.ID))
		}
	}
	return err
}

func describeStuck(tx *store.Tx, it outbox.Item, terms directive.Terms, id string, out *client.InboxItem) {
	what, fate := "it", "expired at "+text.Time(it.ExpiresAt)
	if it.Queue != "" {
		what = fmt.Sprintf("the queue %s stops at step %d of %d, which", it.Queue, it.Step, outbox.LoadQueue(tx, it.Tenant, it.Queue).Steps)
	}
	if it.Status == client.Returned {
		fate = "was returned after " + text.Count(it.Run.Attempt, "attempt") + ": " + cmp.Or(it.LastError, "its time is used up")
	}
	out.Text = what + " " + fate
	if flags := it.Revival(tx, terms, tx.Now).Flags(); flags != "" {
		out.Next = append(out.Next, "irin outbox extend "+id+" "+flags)
	}
	out.Next = append(out.Next, "irin outbox cancel "+id)
}

func describeRefusals(net *record.Traffic) string {
	said := "the gateway refused " + text.Count(net.Refused, "request")
	if len(net.Refusals) == 0 {
		return said
	}
	if first := net.Refusals[0]; first.Host != "" {
		return said + ", starting with " + first.Host + ": " + first.Reason
	}
	return said + ": " + net.Refusals[0].Reason
}

// describeProducerItem describes an item that is about a sentinel or an escalation.
func (l *Local) describeProducerItem(tx *store.Tx, item inbox.Item, out *client.InboxItem) error {
	if item.Concern == record.ConcernSentinel {
		health, err := read[*record.Health](tx, item.ID)
		if err == nil {
			out.Sentinel, out.Text = health.Sentinel, "the sentinel "+health.Sentinel+" fails, so it watches nothing: "+health.Failure
			out.Next = []string{"irin sentinel list", "irin sentinel remove " + health.Sentinel}
		}
		return err
	}
	if item.Escalation == 0 {
		out.Text = "in an earlier log, a council call cost more than its reserve, so the producer is stopped"
		out.Next = []string{"irin spend", "irin spend --acknowledge"}
		return nil
	}
	e, err := escalationAt(tx, item.Escalation)
	if err != nil {
		return err
	}
	if item.Concern == record.ConcernOvershoot {
		settle, err := read[*record.Settle](tx, item.ID)
		if err == nil {
			out.Text = fmt.Sprintf("a council call cost %v, which is more than its reserve, so the producer is stopped", settle.Cost)
			out.Next = []string{"irin spend", "irin spend --acknowledge"}
		}
		return err
	}
	out.Escalation, out.Sentinel = e.ID, e.Sentinel
	out.Text = fmt.Sprintf("no directive came of %s for %q: %s", text.Count(e.Tries, "council call"), text.Clip(e.Reason, maxQuote), e.Refusal)
	tenant := ""
	if e.Tenant != l.store.Tenant {
		tenant = " --tenant " + e.Tenant
	}
	out.Next = []string{"irin escalation list --status waiting" + tenant}
	if word, ok := pastable(e.ID); ok {
		out.Next = nil
		for _, verb := range []string{"show", "retry", "cancel"} {
			out.Next = append(out.Next, "irin escalation "+verb+tenant+" "+word)
		}
	}
	return nil
}

// pastable quotes a command's last argument. It fails for one that a terminal or a mail would not show as it is,
// and for a backslash, which fish reads even within quotes.
func pastable(s string) (word string, ok bool) {
	if word = text.ShellWord(s); strings.HasPrefix(s, "-") {
		word = "-- " + word
	}
	return word, text.Line(s) == s && !strings.Contains(s, `\`)
}
