package testkit

import (
	"os"
	"os/signal"
	"syscall"
)

// Tests that run under nohup or in the background would pass an ignored signal on to irin, which
// would then not hear theirs. A signal that is caught is not passed on.
func init() {
	for _, sig := range []os.Signal{syscall.SIGHUP, os.Interrupt} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}
