// Package sandbox runs a command that can reach little and leaves nothing behind. docs/sandbox.md says
// what holds and what does not; this says how.
//
// A program calls [Main] first of all. Then, for each command:
//
//	box, err := sandbox.Open(&sandbox.Policy{Read: []string{project}, Hide: []string{secrets}})
//	defer box.Close()
//	box.KillAt(time.Minute)
//	err = box.Start(sandbox.Command{Args: args, Env: env, Stdout: &out})
//	exit, err := box.Wait()
//
// # Nothing stays
//
//	caller --orders--> reaper --fork--> command --> descendants
//	       <-reports--
//
// Open makes the sandbox's folder and runs this executable again as the reaper (reaper.go), in a session of
// its own. The reaper is a subreaper, so a process that detaches itself becomes the reaper's child. It reads
// a setup and then orders from one pipe, and reports on another (protocol.go). It kills its children, and those
// it inherits by doing so, until it has none, when
//
//   - the command ends, unless a grace is running;
//   - the grace of Stop, or the deadline of KillAt, runs out;
//   - its monitor finds the command past a limit (monitor.go); or
//   - the orders end, because the caller has closed the sandbox or died.
//
// When the orders end it also removes the folder, and exits. The caller is a subreaper too.
// If the reaper is killed or frozen, the caller inherits the sandbox's processes, knows them from its
// other children by a mark that they carry, and kills them the same way. From its first Open the caller
// so adopts the orphans of its other children as well, and it must never wait for "any child".
//
// # Confinement
//
// The caller works out what the command may see of the file system (view.go). One thread of the reaper
// then gives up its rights for good and forks the command (launcher_linux.go). At both levels it has no
// capabilities and can gain none, Landlock holds it to the view, and a seccomp filter refuses io_uring,
// keyrings, user namespaces, most kinds of socket and all but a few ioctls (filter_linux.go).
//
// At the [Namespaces] level the reaper is the first process of new user, PID, IPC and network namespaces,
// and the thread builds a root that holds only the view, read-only but for the command's own folders
// (root_linux.go).
//
// At the [Landlock] level the command shares all of those with the machine. So the filter refuses more, and
// hands the reaper's broker what it cannot judge alone (broker_linux.go): changes of mode, owner and time,
// calls aimed at another process, and connections to the gateway. Such calls fail for a process that has
// made itself undumpable, and can fail with EINTR under a signal handler that lacks SA_RESTART.
//
// The package builds for linux/amd64, linux/arm64 and macOS, where no sandbox is confined.
package sandbox
