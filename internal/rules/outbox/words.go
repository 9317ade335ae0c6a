package outbox

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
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

// textsOf returns what a person may remember of a record, and its report if that is a file.
func textsOf(body any) (texts []string, report *record.File) {
	var account *record.Account
	switch b := body.(type) {
	case *record.Directive:
		if texts = []string{b.Order.Rationale}; b.Order.Scope != nil {
			texts = []string{b.Order.Job, b.Order.Scope.Subject, b.Order.Rationale}
		}
	case *record.Ack:
		account = &b.Account
	case *record.OperatorAck:
		account = &b.Account
	case *record.Judged:
		account = &b.Account
	case *record.Output:
		account = b.Work
	case *record.Stop:
		texts, account = []string{b.Reason}, b.Account
	case *record.Nack:
		texts = []string{b.Reason}
	case *record.Cancel:
		texts = []string{b.Reason}
	case *record.Notify:
		texts = []string{b.Text}
	case *record.Review:
		texts = []string{b.Text}
	case *record.Escalate:
		texts = []string{b.Text}
	}
	if account == nil {
		return texts, nil
	}
	return append(texts, account.Report), account.ReportFile
}

// listWords enters the words of a record that has just been applied to the item.
func (it *Item) listWords(t table.Tables, seq int64, body any) {
	if !t.Searchable() {
		return
	}
	texts, report := textsOf(body)
	whose := it.Run.Attempt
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
	if size == 0 && report == nil {
		return
	}
	value := binary.AppendVarint(make([]byte, 0, 8+maxListedWords), whose)
	if size <= maxListedWords && report == nil {
		value = fold(value, texts...)
	}
	table.Put(t, words.Key().Text(it.Tenant).Desc(it.Seq).Int(seq), value)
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

// HasText reports whether a file has a text, in any case. It holds little of the file at a time.
func HasText(file io.Reader, text string) (bool, error) {
	sought, r := fold(nil, text), bufio.NewReaderSize(file, 32<<10)
	for window := []byte{}; ; {
		part, err := r.Peek(r.Size())
		end := len(part)
		if err == nil { // The last character may be cut, so it waits for the next part.
			for end -= utf8.UTFMax; end < len(part) && !utf8.RuneStart(part[end]); {
				end++
			}
		}
		kept := copy(window, window[max(0, len(window)-len(sought)):])
		window = fold(window[:kept], string(part[:end]))
		if found := bytes.Contains(window, sought); found || errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return false, err
		}
		_, _ = r.Discard(end) // It is in the buffer.
	}
}

// matches reports whether an entry of the view has the text that is sought.
func (s *sifter) matches(key table.Key, value []byte) bool {
	_, n := binary.Varint(value)
	if s.effort -= entryEffort; n < len(value) {
		return bytes.Contains(value[n:], s.sought)
	}
	body, err := s.chain.Body(key.IntAt(0))
	if err != nil {
		s.err = err
	}
	texts, report := textsOf(body)
	folded := fold(nil, texts...)
	s.effort -= lineEffort + len(folded)/bytesPerEffort
	if found := bytes.Contains(folded, s.sought); found || report == nil {
		return found
	}
	s.effort -= lineEffort + int(min(report.Size/bytesPerEffort, maxEffort))
	return s.chain.HasText(*report)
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
