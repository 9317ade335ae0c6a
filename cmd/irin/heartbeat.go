package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
)

var heartbeatCommand = &command{
	Name:    "heartbeat",
	Args:    "[ID]",
	Summary: "renew a lease",
	About: "ID may come from IRIN_ID. No lease reaches past the directive's ceiling, and one that has lapsed is\n" +
		"never revived.",
	Example: `eval "$(irin claim --export)"
irin outbox heartbeat --keep &`,
	Flags: []flag{
		handleFlag, leaseFlag,
		{Name: "keep", Kind: cmdline.Switch, Usage: "go on renewing until the run closes or the calling shell ends"},
	},
	Run: connected(runHeartbeat),
}

func runHeartbeat(s *session) error {
	parent := os.Getppid()
	cmdline.KeepQuitIgnored()
	hold, err := s.hold()
	if err != nil {
		return err
	}
	req := client.HeartbeatRequest{Hold: hold, LeaseMS: s.Millis("lease")}
	renewed, err := client.Heartbeat.Do(s.Ctx, s.ops, req)
	if !s.On("keep") {
		return s.showChange(renewed, err)
	}
	// A short job may be over before its keeper has started.
	if err != nil && !fault.Is(err, fault.NotActionable) {
		return err
	}
	ctx := whileChildOf(s.Ctx, parent)
	for err == nil && ctx.Err() == nil {
		err = s.awaitRenewal(ctx, req, renewed.Entry)
		if err == nil && os.Getppid() == parent {
			renewed, err = client.Heartbeat.Do(s.Ctx, s.ops, req)
		}
	}
	runOver := errors.Is(err, errRunClosed) || fault.Is(err, fault.NotActionable) || fault.Is(err, fault.InvalidHandle)
	if runOver || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

var errRunClosed = errors.New("the run closed")

// awaitRenewal waits a third of the lease, unless the run closes first.
func (s *session) awaitRenewal(ctx context.Context, req client.HeartbeatRequest, entry client.Entry) error {
	attempt, due := entry.Row.Attempts, time.Now().Add(clock.Millis(req.LeaseMS)/3)
	for time.Now().Before(due) {
		var err error
		entry, err = client.Show.Do(ctx, s.ops, client.ShowRequest{
			Target: req.Target, Handle: req.Handle, AfterSeq: entry.LastSeq, WaitMS: time.Until(due).Milliseconds() + 1,
		})
		if err != nil || entry.Row.Status != client.Claimed || entry.Row.Attempts != attempt {
			return cmp.Or(err, errRunClosed)
		}
	}
	return nil
}

// whileChildOf returns a context that ends when the process is handed to another parent.
func whileChildOf(ctx context.Context, parent int) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for os.Getppid() == parent {
			time.Sleep(250 * time.Millisecond)
		}
	}()
	return ctx
}
