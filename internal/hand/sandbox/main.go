package sandbox

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Main must be the first call in main, and in TestMain, of any program that opens cells.
// In a process that Open started as a reaper it does that job and never returns.
// In any other it returns at once.
func Main() {
	if len(os.Args) != 2 || os.Args[0] != reaperName {
		return
	}
	status := 0
	if err := runReaper(os.Args[1]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", reaperName, err)
		status = 1
	}
	syscall.Exit(status) // os.Exit runs hooks, and the race detector's takes a second
}

func runReaper(scratch string) error {
	if !isScratch(scratch) {
		return fmt.Errorf("%q is not a scratch folder", scratch)
	}
	// If this fails Close tries again, and has someone to tell.
	defer func() { _ = removeTree(scratch) }()

	// The reaper ends when the caller does, not before: a signal for both, as at shutdown, must
	// leave it to clean up. The signals are caught because the command would inherit ignoring them,
	// which is right only for those that the caller ignores, as under nohup.
	signals := []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGPIPE}
	signal.Notify(make(chan os.Signal, 1), slices.DeleteFunc(signals, signal.Ignored)...)

	if err := closeOnExecAll(); err != nil {
		return err
	}
	if err := unix.SetNonblock(ordersFD, true); err != nil { // so that reading ties up no thread
		return os.NewSyscallError("fcntl", err)
	}
	orders := newDecoder(os.NewFile(ordersFD, "orders"))
	s := orders.setup()
	if orders.err != nil {
		return nil // the caller has died, so there is only the folder to remove
	}
	r, err := newReaper(scratch, s)
	if err != nil {
		return err
	}
	return r.serve(receiveOrders(orders))
}

// receiveOrders returns a channel that is closed when the caller closes the cell or dies.
func receiveOrders(d *decoder) <-chan order {
	orders := make(chan order)
	go func() {
		defer close(orders)
		for o := d.order(); d.err == nil; o = d.order() {
			orders <- o
		}
	}()
	return orders
}

// closeOnExecAll keeps from the command every descriptor, including those that the caller
// inherited from its own parent and passed on unawares.
func closeOnExecAll() error {
	names, err := readNames(descriptorFolder)
	if err != nil {
		return err
	}
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil {
			unix.CloseOnExec(fd)
		}
	}
	return nil
}
