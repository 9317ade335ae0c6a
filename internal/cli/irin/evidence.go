package irin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/verify"
)

var (
	evidenceIDFlag = &cmdline.String{Name: "id", Usage: "only the files of the directive with this `ID`"}
	droppedFlag    = &cmdline.Switch{Name: "dropped", Usage: "only the files that are dropped"}
	dropBeforeFlag = &cmdline.String{Name: "before", Usage: "drop the files of finished work that no record has named since `TIME`"}
	noDeleteFlag   = &cmdline.Switch{Name: "dry-run", Usage: "only say what would be deleted"}
)

var evidenceCommand = &command{
	Use:     "evidence",
	Summary: "list, drop and tidy the files that are kept beside the chain",
	Sub: []*command{{
		Use:     "list [HASH]",
		Summary: "list the files that records name, or those whose hash begins so",
		Example: "irin evidence list --id 3f9c",
		Flags:   append([]flag{evidenceIDFlag, droppedFlag}, pageFlags...),
		Run: evidenceColumns.paged(func(s *session, page client.Page) (client.List[client.Evidence], error) {
			return s.listEvidence(client.EvidenceRequest{
				Scope: s.scope(), Page: page, Prefix: s.Arg(0), ID: evidenceIDFlag.Value(), Dropped: droppedFlag.Value(),
			})
		}),
	}, {
		Use:     "drop [HASH...]",
		Summary: "delete files for good, or admit that they are lost",
		About: `The chain records each drop and its reason. Audits then pass without the file, and say so. A HASH
may be cut to its first 8 digits. --before spares documents, and whatever unfinished work names.
` + aboutTimes,
		Example: `irin evidence drop 5891b5b5 --reason 'it holds an API key'
irin evidence drop --before 90d --reason 'kept for 90 days' --dry-run`,
		Flags: []flag{reasonFlag, dropBeforeFlag, noDeleteFlag},
		Run:   connected(runDrop),
	}, {
		Use:     "collect",
		Summary: "delete the files that no record names, and those that a kill left",
		About:   "It is safe while work goes on. A file that a writer or an open run could still name is left for a later time.",
		Flags:   []flag{noDeleteFlag},
		Run:     connected(runCollect),
	}},
}

var evidenceColumns = columns[client.Evidence]{header: "HASH,SIZE,NAMED,DIRECTIVE,STATE>", cells: func(e client.Evidence) []string {
	named, state := "-", "kept"
	if len(e.Directives) > 0 {
		named = shortID(e.Directives[0])
	}
	if len(e.Directives) > 1 {
		named += " and more"
	}
	if d := e.Dropped; d != nil && d.Lost {
		state = "lost: " + d.Reason
	} else if d != nil {
		state = "dropped: " + d.Reason
	}
	date, _, _ := strings.Cut(text.Time(e.NamedAtMS), "T")
	return []string{e.SHA256.String()[:12], text.Size(e.Size), date, named, state}
}}

// listEvidence returns the next page that is not empty, if there is one.
func (s *session) listEvidence(req client.EvidenceRequest) (client.List[client.Evidence], error) {
	for {
		list, err := client.ListEvidence.Do(s.Ctx, s.conn, req)
		if err != nil || len(list.Items) > 0 || list.Next == "" {
			return list, err
		}
		req.Cursor = list.Next
	}
}

func runDrop(s *session) error {
	req := client.DropRequest{Scope: s.scope(), Hashes: s.Args, Reason: reasonFlag.Value(), DryRun: noDeleteFlag.Value()}
	switch {
	case dropBeforeFlag.IsSet() == (len(s.Args) > 0):
		return s.Usage("name the files by their hashes, or by --before")
	case req.Reason == "" && !req.DryRun:
		return s.Usage("say why, with --reason")
	case dropBeforeFlag.IsSet():
		return s.dropOutlived(req)
	}
	dropped, err := client.DropEvidence.Do(s.Ctx, s.conn, req)
	if err != nil || s.WantsJSON() {
		return cmp.Or(err, s.printJSONFiles(dropped.Items))
	}
	for _, e := range dropped.Items {
		what := "would be dropped"
		if e.Dropped != nil {
			what = evidence.Explain(e.Dropped)
		}
		s.Printf("%s %s", e.SHA256, what)
		for _, closed := range e.Archived {
			s.Notef("the closed log in the store's %s has the same bytes in its evidence/, and they are STILL THERE", closed)
		}
		if len(e.Directives) > 1 {
			s.Notef("several directives name %.12s, among them %s", e.SHA256, text.Join(idsAsText(e)))
		}
	}
	return nil
}

func idsAsText(e client.Evidence) (ids []string) {
	for _, id := range e.Directives {
		ids = append(ids, id.String())
	}
	return ids
}

func (s *session) printJSONFiles(files []client.Evidence) error {
	if !s.WantsJSON() {
		return nil
	}
	return evidenceColumns.print(s, files)
}

// dropOutlived drops a page at a time, so that other writers get the lock in between.
func (s *session) dropOutlived(req client.DropRequest) error {
	source, err := s.source()
	if err != nil {
		return err
	}
	before, err := s.moment(dropBeforeFlag, source.Now())
	if err != nil {
		return err
	}
	req.BeforeMS = max(1, *before)
	query := client.EvidenceRequest{Scope: req.Scope, Page: client.Page{Limit: client.MaxPage}, BeforeMS: req.BeforeMS}
	var files, bytes int64
	for more := true; more; {
		list, err := s.listEvidence(query)
		query.Cursor, more = list.Next, list.Next != ""
		if req.Hashes = nil; err == nil && len(list.Items) > 0 && !req.DryRun {
			for _, e := range list.Items {
				req.Hashes = append(req.Hashes, e.SHA256.String())
			}
			list, err = client.DropEvidence.Do(s.Ctx, s.conn, req)
		}
		if err = cmp.Or(err, s.printJSONFiles(list.Items)); err != nil {
			return err
		}
		for _, e := range list.Items {
			files, bytes = files+1, bytes+e.Size
		}
	}
	if !s.WantsJSON() {
		s.Printf("%s %s (%s) of finished work, last named before %s",
			didOrWould("dropped", "drop"), text.Count(files, "file"), text.Size(bytes), text.Time(req.BeforeMS))
	}
	return nil
}

func didOrWould(did, do string) string {
	if noDeleteFlag.Value() {
		return "would " + do
	}
	return did
}

func runCollect(s *session) error {
	c, err := client.CollectEvidence.Do(s.Ctx, s.conn, client.CollectRequest{DryRun: noDeleteFlag.Value()})
	if err != nil {
		return err
	}
	left := ""
	if c.Waiting > 0 {
		left = fmt.Sprintf("; left %d that a record may yet name", c.Waiting)
	}
	return s.say(c, "%s %s (%s)%s", didOrWould("deleted", "delete"), text.Count(c.Files, "file"), text.Size(c.Bytes), left)
}

// describeDropped follows the fields that name the files.
func describeDropped(f *text.Fields, drops []client.Drop) {
	for _, d := range drops {
		f.Add("dropped", "%.12s %s", d.SHA256, evidence.Explain(&d))
	}
}

// describeDrops is for an audit, which may have met any number.
func describeDrops(f *text.Fields, d *verify.Drops) {
	const shown = 5
	if d.Count == 0 {
		return
	}
	lines := []string{fmt.Sprintf("%s (%s)", text.Count(d.Count, "evidence file"), text.Size(d.Bytes))}
	if d.Lost > 0 {
		lines[0] += fmt.Sprintf(", %d as lost", d.Lost)
	}
	if d.Restored > 0 {
		lines[0] += fmt.Sprintf(", %d since handed in again", d.Restored)
	}
	if d.Count > shown {
		lines[0] += "; the latest are these, and `irin evidence list --dropped` has all"
	}
	for _, drop := range d.Latest[max(0, len(d.Latest)-shown):] {
		lines = append(lines, text.Line(fmt.Sprintf("%.12s %s", drop.SHA256, evidence.Explain(&drop))))
	}
	f.Add("dropped", "%s", strings.Join(lines, "\n"))
}
