package irin

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/hand/supervisor"
)

// The flags that say where a hand works, and how much of the machine it may use.
var (
	workspaceFlag = &cmdline.Switch{Name: "workspace", Usage: "let CMD change a copy of its folder, and keep the changes as the artifact changes.patch"}
	checkFlag     = &cmdline.String{Name: "check", Usage: "deliver only if this line of `SHELL` passes on a fresh copy with the patch applied"}
	withinFlag    = &cmdline.Strings{Name: "within", Usage: "let CMD work on a subject that is a folder in this `DIR`"}
	memoryFlag    = &cmdline.String{Name: "memory", Usage: "stop CMD past this `SIZE` of memory, such as 2G; else half of the machine's"}
	diskFlag      = &cmdline.String{Name: "disk", Usage: "stop CMD once it has written this `SIZE`, such as 500M; else a quarter of what is free"}
	processesFlag = &cmdline.Number{Name: "processes", Positive: true, Usage: "stop CMD past `N` processes at once; else 1024"}
)

func (s *session) setFolders(r *supervisor.Runner) error {
	r.WorkDir, r.Workspace, r.Check = workDir(), workspaceFlag.Value(), checkFlag.Value()
	// A store compares subjects as text, so it is told of each folder both as it was named and as it really is.
	var spellings []string
	if named, err := os.Getwd(); err == nil && r.WorkDir != "" {
		spellings = []string{named, r.WorkDir}
	}
	for _, dir := range withinFlag.Value() {
		named, target, err := findFolder(dir)
		if err != nil {
			return s.Usage("--within: %v", err)
		}
		r.Within, spellings = append(r.Within, target), append(spellings, named, target)
	}
	switch {
	case checkFlag.IsSet() && !r.Workspace:
		return s.Usage("--check needs --workspace, whose patch it checks")
	case checkFlag.IsSet() && strings.TrimSpace(r.Check) == "":
		return s.Usage("--check is blank, and so would pass anything")
	case r.Workspace && len(spellings) == 0:
		return s.Usage("--workspace does not copy a home folder, nor one above it; run this in the project's folder, or name that with --within")
	}
	r.Claim.Workspace = r.Workspace
	if r.NeedsItsSubject() && r.Claim.ID == "" {
		r.Claim.Within = slices.Compact(spellings)
	}
	return nil
}

// findFolder returns a folder's absolute path as it was named, and with its links followed.
func findFolder(dir string) (named, target string, err error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", "", cmp.Or(err, fmt.Errorf("%+q is not a folder", dir))
	}
	if named, err = filepath.Abs(dir); err != nil {
		return "", "", err
	}
	target, err = filepath.EvalSymlinks(named)
	return named, target, err
}

func (s *session) setLimits(r *supervisor.Runner) error {
	r.Limits.Processes = processesFlag.Value()
	if r.Limits.Processes > maxProcesses {
		return s.Usage("--processes is %d, but can be %d at most", r.Limits.Processes, maxProcesses)
	}
	return cmp.Or(s.size(memoryFlag, &r.Limits.Memory), s.size(diskFlag, &r.Limits.Disk))
}

// maxProcesses is as many as Linux has process IDs.
const maxProcesses = 1 << 22

// size reads a flag such as 500M, 1.5G or 2GiB, if it is set. Each unit is 1,024 of the one before.
func (s *session) size(f *cmdline.String, bytes *int64) error {
	if !f.IsSet() {
		return nil
	}
	typed := strings.ToUpper(f.Value())
	unit := strings.TrimLeft(typed, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(typed, unit), 64)
	power := slices.Index([]string{"K", "M", "G", "T"}, strings.TrimSuffix(strings.TrimSuffix(unit, "B"), "I")) + 1
	switch number *= math.Pow(1024, float64(power)); {
	case err != nil || power == 0:
		return s.Usage("%s is %+q, but must be a size with a unit, such as 500M or 2G", f, f.Value())
	case number < 1<<10 || number > canon.MaxInt:
		return s.Usage("%s is %s, but must be at least 1K, and under 8192T", f, f.Value())
	}
	*bytes = int64(number)
	return nil
}
