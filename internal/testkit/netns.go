package testkit

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// networkVariable tells a test binary that it was started in a network namespace of its own.
const networkVariable = "IRIN_TEST_NETWORK"

// OnlyLoopback runs a package's tests, by calling run, in a network namespace that has only loopback.
// It is for TestMain, and starts the test binary again. [AgainEverywhere] stays in that namespace.
func OnlyLoopback(run func()) {
	flag.Parse()
	if isolated() {
		run()
		return
	}
	err := runIsolated(os.Args[1:], func(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr })
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		os.Exit(1)
	} else if err != nil {
		fmt.Println("skipped: a network namespace cannot be made:", err)
		if os.Getenv("IRIN_TEST_REQUIRE") != "" {
			os.Exit(1)
		}
	}
}

// InLoopbackNamespace reports whether the test runs in a network namespace that has only loopback.
// If not, it has run the test in one, and the caller should return.
func InLoopbackNamespace(t *testing.T) bool {
	t.Helper()
	if isolated() {
		return true
	}
	var out strings.Builder
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	err := runIsolated([]string{"-test.v", "-test.run=" + pattern}, func(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr = &out, &out })
	if _, failed := errors.AsType[*exec.ExitError](err); err != nil && !failed {
		Unavailable(t, "a network namespace cannot be made: %v", err)
	}
	require.NoError(t, err, "%s", &out)
	require.Contains(t, out.String(), ": "+t.Name()+" (")
	return false
}

func isolated() bool {
	if os.Getenv(networkVariable) == "new" {
		if err := raiseLoopback(); err != nil {
			fmt.Println("loopback cannot be brought up:", err)
			os.Exit(1)
		}
	}
	if os.Getenv(networkVariable) == "" && !Demoted() {
		return false
	}
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return false
		}
	}
	return err == nil
}

// runIsolated runs the test binary in a new namespace. Its error is an [exec.ExitError] if that got as far as starting.
func runIsolated(args []string, connect func(*exec.Cmd)) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if !Demoted() { // [Bin] cannot fetch modules in there, and will say so if this has failed.
		_ = exec.Command("go", "-C", Root(), "list", "-deps", "./cmd/...").Run()
	}
	return runInNetworkNamespace(func() *exec.Cmd {
		cmd := exec.Command(self, args...)
		cmd.Env = append(os.Environ(), networkVariable+"=new")
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
			cmd.Env = append(cmd.Env, name+"=", strings.ToLower(name)+"=")
		}
		connect(cmd)
		return cmd
	})
}
