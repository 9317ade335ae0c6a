package irin

import (
	"os"
	"strings"

	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/sandbox"
)

var appArmorFlag = &cmdline.Switch{Name: "apparmor", Usage: "print the AppArmor profile that gives this program the namespaces level on Ubuntu"}

var doctorCommand = &command{
	Use:     "doctor",
	Summary: "say which level of the sandbox this machine has, and how to get a better one",
	About: `It runs a command at each level. Both keep the same promises, but at the landlock level a command has no
/tmp, /dev/shm, terminals or sockets of its own. The exit status is 3 if neither works.`,
	Example: "irin doctor",
	Flags:   []flag{appArmorFlag},
	Run:     standalone(runDoctor),
}

// A diagnosis is what `irin doctor` finds.
type diagnosis struct {
	Level       sandbox.Level   `json:"level"`
	Levels      []sandbox.Trial `json:"levels"`
	LandlockABI int             `json:"landlock_abi"`
	Limits      struct {
		Memory    int64 `json:"memory"`
		Disk      int64 `json:"disk"`
		Processes int64 `json:"processes"`
	} `json:"default_limits,omitzero"`
}

func runDoctor(s *session) error {
	if appArmorFlag.Value() {
		profile, err := sandbox.AppArmorProfile()
		if err != nil {
			return err
		}
		return s.raw(strings.NewReader(profile))
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	d := diagnosis{Level: sandbox.Unconfined, LandlockABI: sandbox.LandlockABI()}
	for _, level := range sandbox.Levels() {
		trial := sandbox.Try(level, self, "version")
		if d.Levels = append(d.Levels, trial); trial.Works && d.Level == sandbox.Unconfined {
			d.Level = level
			d.Limits.Memory, d.Limits.Disk, d.Limits.Processes = trial.Defaults.Memory, trial.Defaults.Disk, trial.Defaults.Processes
		}
	}
	if err := s.show(d, d.describe); err != nil || d.Level != sandbox.Unconfined {
		return err
	}
	return fault.Errorf(fault.CannotConfine, "no level of the sandbox works on this machine").
		WithHint("`irin run --unconfined` runs a command with all of your rights.")
}

func (d *diagnosis) describe(f *text.Fields) {
	f.Add("level:", "%s", d.Level)
	for _, trial := range d.Levels {
		if trial.Works {
			f.Add(string(trial.Level)+":", "works")
			continue
		}
		f.Add(string(trial.Level)+":", "does not work: %s", trial.Why)
		if d.Level != sandbox.Namespaces {
			f.Add("to get it:", "%s", trial.Step)
		}
	}
	if d.Level == sandbox.Landlock {
		f.Add("it lacks:", "a /tmp, /dev/shm, terminals and sockets of the command's own")
	}
	if d.Level != sandbox.Unconfined {
		f.Add("default limits:", "--memory %s --disk %s --processes %d",
			sandbox.FormatBytes(d.Limits.Memory), sandbox.FormatBytes(d.Limits.Disk), d.Limits.Processes)
	}
}
