package outbox

import (
	"bytes"
	"encoding/binary"
	"unicode"
	"unicode/utf8"

	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// The words are what a search looks in. They are kept in the order of the lists and folded to one case, so that a
// search is one pass over the view that decodes nothing.
const words table.Name = "vq" // tenant, ↓seq, the seq of a record about it → whose words they are, the words

const (
	// maxListedWords keeps long reports out of the index, which each command pays for. A search reads them from the chain.
	maxListedWords = 512
	// between is in no UTF-8 text, so no match spans two texts.
	between = 0xff
)

// Words are those of an attempt, or else one of these.
const (
	ofDirective int64 = 0
	ofOperator  int64 = -1 // said while no run was open
)

// textsOf returns what a person may remember of a record.
func textsOf(body any) []string {
	report := func(a *record.Account) string {
		if a == nil {
			return ""
		}
		return a.Report
	}
	switch b := body.(type) {
	case *record.Directive:
		if b.Order.Scope == nil {
			return []string{b.Order.Rationale}
		}
		return []string{b.Order.Job, b.Order.Scope.Subject, b.Order.Rationale}
	case *record.Ack:
		return []string{b.Account.Report}
	case *record.OperatorAck:
		return []string{b.Account.Report}
	case *record.Judged:
		return []string{b.Account.Report}
	case *record.Output:
		return []string{report(b.Work)}
	case *record.Stop:
		return []string{b.Reason, report(b.Account)}
	case *record.Nack:
		return []string{b.Reason}
	case *record.Cancel:
		return []string{b.Reason}
	case *record.Notify:
		return []string{b.Text}
	case *record.Review:
		return []string{b.Text}
	case *record.Escalate:
		return []string{b.Text}
	}
	return nil
}

// listWords enters the words of a record that has just been applied to the item.
func (it *Item) listWords(t table.Tables, seq int64, body any) {
	if !t.HasViews() {
		return
	}
	texts, whose := textsOf(body), it.Run.Attempt
	switch b := body.(type) {
	case *record.Lapse:
		texts = []string{it.Run.Reason}
	case *record.Judged:
		whose = b.Attempt
	case *record.Output:
		whose = b.Attempt
	case *record.Cancel, *record.OperatorAck:
		if it.Run.EndSeq != seq {
			whose = ofOperator
		}
	}
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	if size == 0 {
		return
	}
	value := binary.AppendVarint(make([]byte, 0, 8+min(size, maxListedWords)), whose)
	if size <= maxListedWords {
		value = fold(value, texts...)
	}
	t.Put(words.Key().Text(it.Tenant).Desc(it.Seq).Int(seq), value)
}

// fold appends texts, spelled alike whatever their case.
func fold(to []byte, texts ...string) []byte {
	for i, text := range texts {
		if i > 0 {
			to = append(to, between)
		}
		for _, r := range text {
			switch {
			case r >= utf8.RuneSelf:
				to = utf8.AppendRune(to, unicode.ToLower(unicode.ToUpper(r))) // ς and σ share only their capital
			case 'A' <= r && r <= 'Z':
				to = append(to, byte(r)+'a'-'A')
			default:
				to = append(to, byte(r))
			}
		}
	}
	return to
}

// matches reports whether an entry of the view has the text that is sought.
func (s *sifter) matches(key table.Key, value []byte) bool {
	_, n := binary.Varint(value)
	listed := value[n:]
	if s.effort -= entryEffort; len(listed) == 0 {
		body, err := s.chain.Body(key.IntAt(0))
		if err != nil {
			s.err = err
		}
		listed = fold(nil, textsOf(body)...)
		s.effort -= lineEffort + len(listed)/bytesPerEffort
	}
	return bytes.Contains(listed, s.sought)
}

// directivesWithText passes the directives in any of whose words the text is.
func (s *sifter) directivesWithText(top int64) int64 {
	const stride = 512
	list, stop, current := words.Key().Text(s.Tenant), s.effort-stride*entryEffort, top
	for key, value := range s.t.Scan(list, list.Desc(top)) {
		// It gives way at times, since another sieve may skip much of what is ahead.
		seq := key.DescAt(1)
		if seq != current && s.effort <= stop || s.matches(key, value) {
			return seq
		}
		current = seq
	}
	return 0
}

// runsWithText passes the runs that have the text in their own words, or in their directive's.
func (s *sifter) runsWithText(top int64) int64 {
	const stride = 32
	list, stop := runOrder.Key().Text(s.Tenant), s.effort-stride*seekEffort
	for key := range s.t.Scan(list, list.Desc(top)) {
		if s.effort <= stop || s.runHasText(RunRef{Seq: key.IntAt(1), Attempt: key.IntAt(0)}) {
			return key.DescAt(2)
		}
	}
	return 0
}

func (s *sifter) runHasText(run RunRef) bool {
	s.effort -= seekEffort
	for key, value := range s.t.Scan(words.Key().Text(s.Tenant).Desc(run.Seq), nil) {
		if whose := table.DecodeInt(value); (whose == ofDirective || whose == run.Attempt) && s.matches(key, value) {
			return true
		}
	}
	return false
}
