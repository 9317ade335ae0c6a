package service

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() { handle(client.ListEvidence, megabytes, (*Local).listEvidence) }

const (
	maxScanned = 20_000 // files, for one page
	maxNamers  = 5      // directives, for one file
)

// listEvidence returns a page of the files that records name.
func (l *Local) listEvidence(_ context.Context, req client.EvidenceRequest) (out client.List[client.Evidence], err error) {
	prefix, err := hashPrefix(req.Prefix, 0)
	if req.Cursor != "" && new(chain.Hash).UnmarshalText([]byte(req.Cursor)) != nil {
		err = errCursor
	}
	if err = cmp.Or(err, checkLimit(req.Limit)); err != nil {
		return out, err
	}
	err = l.store.View(func(tx *store.Tx) (err error) {
		from := max(prefix, req.Cursor)
		files := evidence.From(tx, from)
		if req.ID != "" {
			named, err := filesOf(tx, client.Target{Scope: req.Scope, ID: req.ID}, from)
			if files = slices.Values(named); err != nil {
				return err
			}
		}
		out = client.List[client.Evidence]{Items: []client.Evidence{}}
		scanned := 0
		for f := range files {
			if !strings.HasPrefix(f.SHA256.String(), prefix) {
				break
			}
			if scanned++; scanned > maxScanned || len(out.Items) == req.Limit {
				out.Next = f.SHA256.String()
				break
			}
			if (!req.Dropped || f.Dropped() != nil) && (req.Tenant == "" || f.NamedBy(tx, req.Tenant)) &&
				(req.BeforeMS == 0 || f.Outlived(tx, req.BeforeMS, tx.Now) && (req.Tenant == "" || f.OnlyOf(tx, req.Tenant))) {
				out.Items = append(out.Items, describeEvidence(tx, &f))
			}
		}
		return nil
	})
	return out, err
}

// filesOf returns the files of all a directive's records, in the order of their hashes and from some digits on.
func filesOf(tx *store.Tx, target client.Target, from string) (files []evidence.File, err error) {
	it, err := find(tx, target)
	if err != nil {
		return nil, err
	}
	err = tx.WalkBack(it.Last, func(_ int64, body record.Body) bool {
		if named, ok := body.(record.Evidenced); ok {
			for _, file := range named.Files() {
				if f, _ := evidence.Find(tx, file.SHA256); file.SHA256.String() >= from {
					files = append(files, f)
				}
			}
		}
		return true
	})
	slices.SortFunc(files, func(a, b evidence.File) int { return bytes.Compare(a.SHA256[:], b.SHA256[:]) })
	return slices.Compact(files), err
}

func describeEvidence(tx *store.Tx, f *evidence.File) client.Evidence {
	out := client.Evidence{File: f.File, NamedAtMS: f.NamedAt, Dropped: f.Dropped()}
	for seq := range evidence.Directives(tx, f.SHA256) {
		if out.Directives = append(out.Directives, outbox.Load(tx, seq, tx.Now).ID); len(out.Directives) == maxNamers {
			break
		}
	}
	return out
}

// dropsOf returns the drops among the files of a run, if there is one, and of an account.
func dropsOf(tx *store.Tx, run *client.Run, account *record.Account) []client.Drop {
	files := account.Files()
	if run != nil {
		files = slices.Concat(files, (&record.Account{Artifacts: run.Artifacts}).Files(), run.Gate.Files(),
			(&record.Output{Log: cmp.Or(run.Output, new(client.Output)).Log, Check: run.Check, Net: run.Net}).Files())
		if run.Grant != nil {
			files = append(files, (&record.Granted{Grant: *run.Grant}).Files()...)
		}
	}
	return evidence.Drops(tx, files)
}
