// Package sandbox runs a command that can reach little and leaves nothing behind.
//
// A program calls [Main] first of all. Then, for each command:
//
//	box, err := sandbox.Open(&sandbox.Policy{Read: []string{project}, Hide: []string{secrets}})
//	defer box.Close()
//	box.KillAt(time.Minute)
//	err = box.Start(sandbox.Command{Args: args, Env: env, Stdout: &out})
//	exit, err := box.Wait()
//
// It needs no privilege, namespace or cgroup, and holds for root as for anyone else.
//
// # Nothing stays
//
//	caller --orders--> reaper --fork--> command --> descendants
//	       <-reports--
//
// Open makes the scratch folder and runs this executable again as the reaper, in a session of its
// own. The reaper is a subreaper, so a process that detaches itself becomes the reaper's child. It
// reads a setup and then orders (start, stop, kill at) from one pipe, and reports the start and the
// end on another. It kills its children, and those it inherits by doing so, until it has none, when
//
//   - the command ends, unless a grace is running;
//   - the grace of Stop, or the deadline of KillAt, runs out; or
//   - the orders end, because the caller has closed the sandbox or died.
//
// When the orders end it also removes the scratch folder, and exits. The caller is a subreaper too.
// If the reaper is killed or frozen, the caller inherits the sandbox's processes, knows them from its
// other children by a mark that they carry, and kills them the same way.
//
// # Confinement
//
// One thread of the reaper gives up its rights for good and forks the command:
//
//   - It has no capabilities, and no_new_privs keeps it from gaining any.
//   - Landlock lets it write only the scratch folder and devices like /dev/null, and read only system
//     folders, /proc, public parts of /etc, the installs on PATH and what the [Policy] adds. It also
//     bars tracing, and the private files in /proc, of processes outside the sandbox.
//   - A seccomp filter refuses sockets, io_uring, System V IPC, message queues, keyrings, user
//     namespaces, extended attributes and all but a few ioctls.
//   - The filter hands the reaper's broker what it cannot judge alone: changes of mode, owner and
//     time, which work only in the scratch folder, and calls aimed at another process, which work
//     only in the sandbox. From Landlock ABI 6 the kernel judges signals itself.
//
// # Limits
//
// What is not stopped:
//
//   - Use of memory, CPU, disk and process IDs, and attacks on the kernel.
//   - Learning about files without reading them: stat, readlink, getxattr and inotify work anywhere,
//     and names show inside a hidden folder that lies under a readable one.
//   - Reading other processes' command lines and status in /proc, and anything kept under /usr.
//   - Reading a hidden file through a hard link in a readable folder, or other sandboxes' scratch
//     folders when Policy.Read covers the folder that holds them.
//   - Taking advisory locks on what it can read.
//   - With Net, reaching any address, services on this machine included, and listening.
//
// What does not work inside:
//
//   - Terminals, /dev/shm (so Python's multiprocessing locks), unix sockets other than stream and
//     seqpacket pairs, 32-bit programs, set-ID programs and another confined sandbox.
//   - Reading a file that appears, or is replaced, after Open in a folder above a hidden path,
//     since such a folder is granted entry by entry.
//   - A program on PATH that is a symlink into an install that is not on PATH, without Policy.Read.
//   - Root's way past file modes. Its chown in the scratch folder, like anyone's chmod of that
//     folder itself, reports success and changes nothing.
//   - Brokered calls by a process that has made itself undumpable. A brokered call can also fail
//     with EINTR under a signal handler that lacks SA_RESTART.
//
// What can stay:
//
//   - If caller and reaper are both killed, the command dies, but its descendants, still confined,
//     and the folder stay. A caller killed inside Open can leave the folder, empty.
//   - An unconfined command can escape on purpose, through cron or by killing the reaper and
//     shedding its mark. On macOS, where no sandbox is confined, so does any that leaves its group.
//   - From its first Open the caller also adopts the orphans of its other children. This package
//     leaves them alone, so those that end are zombies until the caller does. The caller must never
//     wait for "any child".
//
// The package builds for linux/amd64, linux/arm64 and macOS.
package sandbox
