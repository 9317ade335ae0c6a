package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"
)

// A Trial is what came of running a command at one level.
type Trial struct {
	Level Level  `json:"level"`
	Works bool   `json:"works"`
	Why   string `json:"why,omitzero"`  // it does not
	Step  string `json:"step,omitzero"` // that would probably make it work

	Defaults Resources `json:"-"`
}

// Try runs a command, which must succeed and needs no input, at a level.
func Try(level Level, args ...string) Trial {
	trial := Trial{Level: level}
	box, err := OpenAt(level, &Policy{})
	if unavailable, ok := errors.AsType[*LevelError](err); ok {
		trial.Why, trial.Step = unavailable.Err.Error(), stepTo(level)
		return trial
	}
	if err == nil {
		trial.Defaults = box.DefaultResources()
		result := box.Run(Command{Args: args, Env: PlainEnv()}, Limits{Time: time.Minute, Output: 1 << 10, Merge: true}, nil)
		if err = box.Close(); !result.OK {
			err = fmt.Errorf("a command failed in it (%s): %s", result.Ending, result.Stdout)
		}
	}
	if trial.Works = err == nil; !trial.Works {
		trial.Why = err.Error()
	}
	return trial
}

// stepTo looks for the usual reasons that a level does not work.
func stepTo(level Level) string {
	setting := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
		return strings.TrimSpace(string(value))
	}
	status, _ := os.ReadFile("/proc/self/status")
	switch {
	case runtime.GOOS != "linux":
		return "Run irin on Linux, such as in a virtual machine."
	case level == Landlock && LandlockABI() < abiTruncate:
		return "Use Linux 6.2 or later, with landlock in the kernel's lsm= list."
	case level == Landlock:
		return ""
	case setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return "Let this program make user namespaces:\n" +
			"irin doctor --apparmor | sudo tee /etc/apparmor.d/irin\nsudo apparmor_parser --replace /etc/apparmor.d/irin"
	case setting("user.max_user_namespaces") == "0":
		return "Allow user namespaces: sudo sysctl user.max_user_namespaces=10000"
	case setting("kernel.unprivileged_userns_clone") == "0":
		return "Allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1"
	case strings.Contains(string(status), "\nSeccomp:\t2"):
		return "A container or a service manager filters irin's system calls. Run irin outside it, or lift that: " +
			"with systemd, RestrictNamespaces=no; with Docker, --security-opt for each of seccomp=unconfined, " +
			"apparmor=unconfined and systempaths=unconfined, which weakens the container itself."
	}
	return "Use Linux 5.12 or later, with unprivileged user namespaces, outside any chroot."
}

// AppArmorProfile returns the profile that lets this executable use user namespaces on Ubuntu 23.10 and later.
func AppArmorProfile() (string, error) {
	self, err := os.Executable()
	if strings.ContainsAny(self, "\"\\*?[]{}^@\n") {
		err = cmp.Or(err, fmt.Errorf("the path %+q has a character that AppArmor would read as a pattern", self))
	}
	return `# It lets irin make the user namespaces of its sandbox, and restricts nothing.
abi <abi/4.0>,
include <tunables/global>

profile irin "` + self + `" flags=(unconfined) {
  userns,
}
`, err
}
