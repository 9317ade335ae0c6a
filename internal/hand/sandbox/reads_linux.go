package sandbox

import (
	"os"
	"path/filepath"
	"slices"
)

// readGrants adds rights to read to a ruleset, leaving holes. Landlock cannot deny, so a folder
// with a hole beneath it is granted entry by entry.
type readGrants struct {
	rules  *ruleset
	hidden []string // never granted
	holes  []string // left out of any folder above them: the hidden paths, and systemSecrets
}

func newReadGrants(rules *ruleset, hide []string) (*readGrants, error) {
	if len(hide) > 0 {
		table, err := os.ReadFile("/proc/self/mountinfo")
		if err != nil {
			return nil, err
		}
		hide = withAliases(hide, parseMounts(string(table)))
	}
	return &readGrants{rules: rules, hidden: hide, holes: slices.Concat(hide, systemSecrets())}, nil
}

func (g *readGrants) isHidden(realPath string) bool { return withinAny(realPath, g.hidden) }

// allow grants what the paths lead to, skipping those that lead nowhere or somewhere hidden.
func (g *readGrants) allow(paths ...string) error {
	for _, path := range paths {
		target, err := filepath.EvalSymlinks(path)
		if err != nil || g.isHidden(target) {
			continue
		}
		if err := g.allowAroundHoles(target); err != nil {
			return err
		}
	}
	return nil
}

func (g *readGrants) allowAroundHoles(path string) error {
	if !slices.ContainsFunc(g.holes, func(hole string) bool { return hole != path && within(hole, path) }) {
		return g.rules.allow(path, accessRead)
	}
	// The right to list reaches into the holes too. Without it, ls would fail in this folder.
	if err := g.rules.allow(path, accessList); err != nil {
		return err
	}
	names, err := readNames(path)
	if err != nil && !isOutOfReach(err) {
		return err
	}
	for _, name := range names {
		if entry := filepath.Join(path, name); !slices.Contains(g.holes, entry) {
			if err := g.allowAroundHoles(entry); err != nil {
				return err
			}
		}
	}
	return nil
}
