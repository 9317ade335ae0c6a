package sandbox

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Every hog ends by itself at a few times its limit, and then waits to be stopped.
func TestAHogIsStopped(t *testing.T) {
	needProgram(t, "perl")
	needProgram(t, "python3")
	python := func(script string) string {
		return `/usr/bin/python3 -S -c "import os, time` + "\n" + script + "\n" + `time.sleep(600)"`
	}
	for name, c := range map[string]struct {
		resource, script string
		onlyAt           Level
	}{
		"one process":    {Memory, python("a = b'x' * (128 << 20)"), ""},
		"many processes": {Memory, `for i in 1 2 3 4 5 6 7 8; do perl -e 'vec($a, 12 << 20, 8) = 1; sleep 600' & done`, ""},
		"a shared map":   {Memory, python("import mmap; m = mmap.mmap(-1, 128 << 20)\nfor i in range(0, 128 << 20, 4096): m[i] = 1"), ""},
		"memfds":         {Memory, python("for i in range(32): os.write(os.memfd_create('m'), bytes(3 << 20))"), ""},
		"a lone thread": {Memory, python("import ctypes, threading\ndef hog(): time.sleep(.1); a = b'x' * (128 << 20); time.sleep(600)\n" +
			"threading.Thread(target=hog).start(); ctypes.CDLL(None).pthread_exit(0)"), ""},
		"/dev/shm": {Memory, `for i in $(seq 32); do head -c 3M /dev/zero >/dev/shm/$i; done`, Namespaces},
		"System V": {Memory, `perl -e 'for (1..16) { shmwrite(shmget(0, 8 << 20, 0600), "x", 0, 8 << 20) }'`, Namespaces},

		"one file":          {Disk, `head -c 32M /dev/zero >f || :`, ""},
		"reserved room":     {Disk, `fallocate -l 3M a; fallocate -l 3M b`, ""},
		"far too much room": {Disk, `exec fallocate -l 1G f`, ""},
		"a temporary file":  {Disk, python("import tempfile; f = tempfile.TemporaryFile()\nfor i in range(32): f.write(bytes(1 << 20)); f.flush()"), ""},
		"many files":        {Disk, `for i in $(seq 16); do head -c 1M /dev/zero >$i; done`, ""},
		"empty files":       {Disk, `seq 3000 | xargs touch`, ""},
		"locked folders":    {Disk, `for i in $(seq 16); do mkdir -m 300 $i; head -c 1M /dev/zero >$i/f; done`, ""},
		"deleted files":     {Disk, python("for i in range(16): f = os.open('f', os.O_CREAT | os.O_WRONLY); os.unlink('f'); os.write(f, bytes(1 << 20))"), ""},
		"nested folders":    {Disk, `perl -e 'for (1..1010) { mkdir "d"; chdir "d" }'`, ""},
		"/tmp":              {Disk, `for i in $(seq 16); do head -c 1M /dev/zero >/tmp/$i; done`, Namespaces},
		"children":          {Processes, `for i in $(seq 60); do sleep 600 & done`, ""},
		"daemons":           {Processes, `for i in $(seq 60); do (setsid sleep 600 &); done`, ""},
		"unreaped":          {Processes, `perl -e 'for (1..60) { fork or exit } sleep 600'`, ""},
		"threads":           {Processes, python("import threading; threading.stack_size(1 << 16)\nfor i in range(600): threading.Thread(target=time.sleep, args=[600]).start()"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			if c.onlyAt != "" {
				onlyAt(t, c.onlyAt)
			}
			box, cmd := newSandbox(t, &Policy{}), shell(c.script+"\nsleep 600")
			var out bytes.Buffer
			cmd.Resources, cmd.Stdout, cmd.Stderr = Resources{Memory: 48 * mebibyte, Disk: 4 * mebibyte, Processes: 16}, &out, &out
			box.KillAt(3 * time.Minute) // After a measurement that was held up, the monitor rests for many times as long.
			require.NoError(t, box.Start(cmd))
			_, err := box.Wait()
			var limit *LimitError
			require.ErrorAs(t, err, &limit, "%s", &out)
			assert.Equal(t, c.resource, limit.Resource, limit.Reason)
		})
	}
}

func TestALimitCountsEvenIfTheCommandThenSucceeds(t *testing.T) {
	bothKinds(t, func(t *testing.T, policy *Policy) {
		box, cmd := newSandbox(t, policy), shell(`trap "" TERM; head -c 1100K /dev/zero >f || :`)
		cmd.Resources.Disk = mebibyte
		require.NoError(t, box.Start(cmd))
		exit, err := box.Wait()
		assert.Equal(t, Exit{}, exit)
		require.EqualError(t, err, "it passed its disk limit of 1M")
		assert.Greater(t, box.Peaks().Disk, int64(mebibyte))
	})
}

func TestACommandJustPastALimitHasAGrace(t *testing.T) {
	box, cmd := newSandbox(t, &Policy{}), shell(`trap 'echo saved; exit' TERM; sleep 60 & sleep 60 & sleep 60 & wait`)
	cmd.Resources.Processes = 3
	assert.Equal(t, "saved", readLine(t, start(t, box, cmd)))
	_, err := box.Wait()
	require.EqualError(t, err, "it passed its limit of 3 processes")
}

func TestWhatIsSharedOrWasThereCountsOnceOrNotAtAll(t *testing.T) {
	needProgram(t, "perl")
	box := newSandbox(t, &Policy{})
	writeFile(t, box.Scratch()+"/given", string(make([]byte, 8*mebibyte)), 0o600)
	cmd := shell(`echo x >>given; head -c 2M /dev/zero >f; for i in 1 2 3; do ln f $i; done
		exec perl -e 'vec($a, 24 << 20, 8) = 1; for (1..7) { fork or last } sleep 60'`)
	// The measurement that finds all eight processes ends the command, and would name memory first.
	cmd.Resources = Resources{Memory: 64 * mebibyte, Disk: 4 * mebibyte, Processes: 7}
	require.NoError(t, box.Start(cmd))
	_, err := box.Wait()
	require.EqualError(t, err, "it passed its limit of 7 processes")
	peaks := box.Peaks()
	assert.Greater(t, peaks.Memory, int64(24*mebibyte))
	assert.InDelta(t, 2*mebibyte, peaks.Disk, 0.1*mebibyte)
	assert.EqualValues(t, 8, peaks.Processes)
}

func TestOthersDeletionsHideNoLockedFolderFromTheLastMeasurement(t *testing.T) {
	folder := tree(t)
	meter, err := newDiskMeter(folder)
	require.NoError(t, err)
	writeFile(t, folder+"/locked/f", string(make([]byte, 2*mebibyte)), 0o600)
	require.NoError(t, os.Chmod(folder+"/locked", 0o300))
	meter.systemUsed = usage{noLimit, noLimit} // as if much had been deleted since
	grown, _, err := meter.measure(mebibyte, func() int64 { return 0 }, true)
	require.NoError(t, os.Chmod(folder+"/locked", 0o700))
	require.NoError(t, err)
	assert.Greater(t, grown, int64(mebibyte))
}

func TestDefaultLimitsLeaveMostOfTheMachine(t *testing.T) {
	assert.Equal(t, "unlimited\n", succeed(t, newSandbox(t, nil), shell("ulimit -f")), "an unconfined command has none")
	limits := newSandbox(t, &Policy{}).DefaultResources()
	assert.InDelta(t, machineMemory()/2, limits.Memory, mebibyte)
	assert.Positive(t, limits.Disk)
	assert.EqualValues(t, defaultProcesses, limits.Processes)
}

// A shell gives this status for a child that a file's size killed, but so may any program.
func TestAnExitStatusIsNoLimit(t *testing.T) {
	box := newSandbox(t, &Policy{})
	require.NoError(t, box.Start(shell("exit 153")))
	assert.Equal(t, Exit{Code: 153}, wait(t, box))
}
