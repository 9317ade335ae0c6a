package service

import (
	"context"
	"encoding/hex"
	"io"
	"strconv"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/docs"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
)

func init() {
	handle(client.ListMemories, namePage, (*Local).listMemories)
	handle(client.ShowMemory, megabytes, (*Local).showMemory)
	handleWrite(client.DecideMemory, oneRow, (*Local).decideMemory, (*Local).replayDecision)
}

// putMemory keeps a text apart from the evidence, which auditors are given. The random line before
// it keeps its hash from being guessed, and its file from being any other request's.
// A repeated request makes the same file, so that no copy is left for a rejection to miss.
func (l *Local) putMemory(hold client.Hold, text string) (chain.Hash, error) {
	if err := fault.CheckWords("the text", text, docs.MaxMemory); err != nil {
		return chain.Hash{}, err
	}
	file, err := l.putNote(hold, l.memories(), hex.EncodeToString(l.newSecret("salt", hold.Handle, text))+"\n"+text)
	return file.SHA256, err
}

func (l *Local) readMemory(r docs.Request) (string, error) {
	if l.store.ChainOnly() {
		return "", store.ErrChainOnly
	}
	file, err := l.memories().OpenHash(r.SHA256)
	if err != nil {
		return "", err
	}
	defer file.Close()
	salted, err := io.ReadAll(file)
	_, text, _ := strings.Cut(string(salted), "\n")
	return text, err
}

func (l *Local) readShelf(approved []docs.Request) (string, error) {
	var shelf strings.Builder
	for _, r := range approved {
		text, err := l.readMemory(r)
		if err != nil {
			return "", err
		}
		shelf.WriteString(strings.TrimSuffix(text, "\n") + "\n")
		if l.store.token != nil && shelf.Len() > maxServedShelf {
			return "", tooLargeToServe("the shelf", maxServedShelf)
		}
	}
	return shelf.String(), nil
}

// listMemories returns a page of a tenant's requests to the Librarian, without their texts.
func (l *Local) listMemories(_ context.Context, req client.MemoriesRequest) (out client.List[client.Memory], err error) {
	if req.Status != client.Pending && req.Status != client.Approved && req.Status != client.Rejected {
		return out, fault.Errorf(fault.OutOfRange, "the status is %+.80q, but must be pending, approved or rejected", req.Status)
	}
	after, err := numberCursor(req.Page, 0)
	if err != nil {
		return out, err
	}
	err = l.listing(req.Scope, req.Page, func(tx *store.Tx, tenant string) error {
		var found []docs.Request
		for r := range docs.Requests(tx, tenant, req.Status, after+1) {
			found = append(found, r)
			if len(found) > req.Limit {
				break
			}
		}
		out, err = page(found, req.Limit,
			func(r docs.Request) (client.Memory, error) { return client.Memory(r), nil },
			func(last client.Memory) string { return strconv.FormatInt(last.Request, 10) })
		return err
	})
	return out, err
}

func findMemory(tx *store.Tx, req client.MemoryRequest) (docs.Request, error) {
	r, ok := docs.FindRequest(tx, req.Request)
	if !ok || req.Admits(r.Tenant) != nil {
		return r, fault.Errorf(fault.NotFound, "there is no request %d", req.Request).WithHint("`irin librarian list` shows them.")
	}
	return r, settings.Admit(tx, r.Tenant)
}

// showMemory returns a request with its text, for the operator to judge.
func (l *Local) showMemory(_ context.Context, req client.MemoryRequest) (client.Memory, error) {
	var r docs.Request
	err := l.store.View(func(tx *store.Tx) (err error) {
		r, err = findMemory(tx, req)
		return err
	})
	if err == nil && r.Status != client.Rejected {
		r.Text = new(string)
		*r.Text, err = l.readMemory(r)
	}
	return client.Memory(r), err
}

// decideMemory approves a request, or rejects it, upon which the store deletes its text.
func (l *Local) decideMemory(ctx context.Context, req client.DecideRequest) (client.Memory, error) {
	var r docs.Request
	err := l.update(ctx, func(tx *store.Tx) (err error) {
		r, err = findMemory(tx, req.MemoryRequest)
		if repeated := r.Status != client.Pending && req.Approve == (r.Status == client.Approved); err != nil || repeated {
			return err
		}
		err = tx.Add(&record.Ruling{Approved: req.Approve, Request: req.Request})
		r, _ = docs.FindRequest(tx, req.Request)
		return err
	})
	if err == nil && !req.Approve {
		err = l.checkDeleted()
	}
	return client.Memory(r), err
}

func (*Local) replayDecision(tx *store.Tx, req client.DecideRequest, _ access.Span) (client.Memory, error) {
	r, err := findMemory(tx, req.MemoryRequest)
	return client.Memory(r), err
}
