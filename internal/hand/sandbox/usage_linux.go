package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A sampler reads from /proc what a sandbox's processes hold. See proc_pid_status(5).
type sampler struct {
	sources
	mark   mark
	device uint64 // of the sandbox's folder
	limit  int64  // of memory

	peak int64
	// The open files are many, so they are looked at less often.
	nextLook time.Time
	inFiles  int64
}

func (s sources) meter(m mark, folder string, limits Resources) processMeter {
	var stat unix.Stat_t
	_ = unix.Stat(folder, &stat) // the disk meter has just read it
	return &sampler{sources: s, mark: m, device: stat.Dev, limit: limits.Memory}
}

func (s *sampler) processes() ([]int, error) {
	pids, err := allProcesses(s.proc)
	return slices.DeleteFunc(pids, func(pid int) bool { return pid == os.Getpid() || !s.mark.isOn(pid) }), err
}

func (s *sampler) deleted() int64 {
	pids, _ := s.processes() // sample reports the failure
	folders := make([]string, len(pids))
	for i, pid := range pids {
		folders[i], _ = s.status(pid)
	}
	_, onDisk := s.unlinked(folders)
	return onDisk
}

func (s *sampler) sample() (sample processSample, err error) {
	pids, err := s.processes()
	var folders []string
	var private, shared int64
	for _, pid := range pids {
		folder, status := s.status(pid)
		folders = append(folders, folder)
		sample.threads += field(status, "Threads")
		private += field(status, "RssAnon") + field(status, "VmSwap") + field(status, "VmPTE")
		shared += field(status, "RssShmem")
	}
	if began := time.Now(); began.After(s.nextLook) {
		s.inFiles, _ = s.unlinked(folders)
		s.nextLook = time.Now().Add(max(4*longestPause, idleShare*time.Since(began)))
	}
	// Memory in files may be mapped too, and would then be counted twice.
	inFiles := s.inFiles + s.sharedMemory()
	sample.memory = private<<10 + max(shared<<10, inFiles)
	// Forked processes share pages. Finding out which is slow, so that is done only when it matters.
	// A reading is too high if they fork or exit during it, so a high one is taken again.
	for tries := 3; tries > 0 && len(folders) > 1 && sample.memory > min(s.peak+s.peak/16, s.limit); tries-- {
		private, shared = proportional(folders)
		sample.memory = min(sample.memory, private<<10+max(shared<<10, inFiles))
	}
	s.peak = max(s.peak, sample.memory)
	sample.processes = int64(len(folders))
	return sample, err
}

// status returns a process's folder and status file, or a thread's if the first has ended, which hides the memory.
func (s *sampler) status(pid int) (folder, status string) {
	folder = s.proc + "/" + strconv.Itoa(pid)
	if status = readText(folder + "/status"); strings.Contains(status, "\nRssAnon:") || field(status, "Threads") < 2 {
		return folder, status
	}
	threads, _ := readNames(folder + "/task")
	for _, thread := range threads {
		if own := readText(folder + "/task/" + thread + "/status"); strings.Contains(own, "\nRssAnon:") {
			return folder + "/task/" + thread, own
		}
	}
	return folder, status
}

// proportional returns KiB of memory, with each page counted once however many processes have it.
func proportional(folders []string) (private, shared int64) {
	for _, folder := range folders {
		status := readText(folder + "/status")
		own := field(status, "RssAnon") + field(status, "VmSwap")
		mapped := field(status, "RssShmem")
		// An undumpable process's is closed, and then all its pages count.
		if rollup := readText(folder + "/smaps_rollup"); rollup != "" {
			own, mapped = field(rollup, "Pss_Anon")+field(rollup, "SwapPss"), field(rollup, "Pss_Shmem")
		}
		private, shared = private+own+field(status, "VmPTE"), shared+mapped
	}
	return private, shared
}

// unlinked returns the bytes in open files that have no name: memfds, and those deleted from the sandbox's folder.
func (s *sampler) unlinked(folders []string) (inMemory, onDisk int64) {
	seen := map[fileID]bool{}
	for _, folder := range folders {
		names, _ := readNames(folder + "/fd")
		for _, name := range names {
			var stat unix.Stat_t
			link := folder + "/fd/" + name
			if unix.Stat(link, &stat) != nil || stat.Nlink != 0 || stat.Blocks == 0 || seen[fileID{stat.Dev, stat.Ino}] {
				continue
			}
			seen[fileID{stat.Dev, stat.Ino}] = true
			if target, _ := os.Readlink(link); strings.HasPrefix(target, "/memfd:") {
				inMemory += stat.Blocks * 512
			} else if !strings.HasPrefix(target, "/dev/shm/") || stat.Dev == s.device {
				onDisk += stat.Blocks * 512
			}
		}
	}
	return inMemory, onDisk
}

// sharedMemory returns the bytes in the sandbox's own /dev/shm and System V segments.
func (s *sampler) sharedMemory() int64 {
	if s.shm == "" {
		return 0
	}
	const residentColumn, inodeSize = 14, 1 << 10
	used := usageOf(s.shm)
	bytes := used.bytes + used.files*inodeSize
	for line := range strings.Lines(readText(s.proc + "/sysvipc/shm")) {
		if columns := strings.Fields(line); len(columns) > residentColumn {
			n, _ := strconv.ParseInt(columns[residentColumn], 10, 64) // the heading is 0
			bytes += n
		}
	}
	return bytes
}

// readText returns a file of /proc or /sys, or "" if it is gone or closed.
func readText(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

// field returns the number on the line "name: 123 kB", or 0. The first line, where a process chooses the text, is not searched.
func field(text, name string) int64 {
	_, rest, _ := strings.Cut(text, "\n"+name+":")
	rest = strings.TrimLeft(rest, " \t")
	n, _ := strconv.ParseInt(rest[:max(0, strings.IndexAny(rest, " \n"))], 10, 64)
	return n
}

// machineMemory returns the machine's memory, or the limit of a cgroup around this process if that is less.
func machineMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad pointer
	least := int64(info.Totalram) * int64(info.Unit)
	for line := range strings.Lines(readText("/proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(rest, ":")
		file, ok := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[controller]
		if !ok || !filepath.IsAbs(group) {
			continue
		}
		for dir := range above(filepath.Join(group, file)) {
			if limit, err := strconv.ParseInt(strings.TrimSpace(readText(filepath.Join("/sys/fs/cgroup", controller, dir, file))), 10, 64); err == nil {
				least = min(least, limit)
			}
		}
	}
	return least
}

// capTasks has the kernel refuse a fork bomb that outruns the monitor. The kernel counts all of the user's tasks,
// and exempts root. The reaper itself must keep its limit, so this comes after the fork.
func capTasks(pid int, more int64) {
	var info unix.Sysinfo_t
	var own unix.Rlimit
	if unix.Sysinfo(&info) == nil && unix.Getrlimit(unix.RLIMIT_NPROC, &own) == nil {
		most := min(own.Cur, 2*uint64(int64(info.Procs)+more))
		_ = unix.Prlimit(pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: most, Max: most}, nil) // it may have ended
	}
}
