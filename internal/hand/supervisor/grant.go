package supervisor

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/record"
)

// recordGrant puts on the chain what is about to run, and with what rights.
func (u *run) recordGrant(ctx context.Context, command sandbox.Command) (err error) {
	// A record holds only UTF-8, and no secret.
	clean := func(s string) string { return strings.ToValidUTF8(u.Secrets.Mask(s), "\ufffd") }
	grant := &client.Grant{
		Program: clean(command.Args[0]), Dir: clean(u.place.dir), Check: clean(u.Check), Workspace: u.Workspace,
		Level: client.Level(u.box.Level()), Net: u.Claim.Hand != record.Confined, Limits: client.Resources(command.Resources),
		API: u.APIs, Allow: u.Allow,
	}
	if u.Agent != nil {
		grant.Agent = clean(u.Agent.Name)
	}
	// A program in the workspace is the copy, which an earlier step may have changed. One may be executable but not readable.
	if grant.ProgramSHA256, err = u.program.get(u.box.OnMachine(command.Args[0])); err != nil && !errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot run %q: %w", command.Args[0], err)
	}
	if u.place.dir != "" {
		grant.Read = []string{grant.Dir}
	}
	for _, path := range u.readable() {
		grant.Read = append(grant.Read, clean(path))
	}
	for _, entry := range u.Passed {
		name, _, _ := strings.Cut(entry, "=")
		grant.Env = append(grant.Env, clean(name))
	}
	var args []string
	for _, arg := range command.Args[1:] {
		args = append(args, clean(arg))
	}
	entry, err := client.Retry(ctx, func(ctx context.Context) (client.Entry, error) { return u.hand.Grant(ctx, grant, args) })
	if err == nil {
		u.grant = grant
		u.lease.Observe(entry)
	}
	return err
}

// settled is how old a file's last change must be for its times to show the next one. They are only
// as fine as the file system's clock.
const settled = 2 * time.Second

// A programHash is the SHA-256 of the hands' program, which is read again only once it has changed.
// It is kept in memory alone: a cache on disk would be one more thing that a grant has to trust.
type programHash struct {
	mu  sync.Mutex
	of  fileVersion
	sum chain.Hash
}

// A fileVersion differs after any change to a file, since no user can set the time of change.
type fileVersion struct {
	device, inode uint64
	size          int64
	changed       unix.Timespec
}

func (p *programHash) get(path string) (chain.Hash, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	file, err := os.Open(path)
	if err != nil {
		return chain.Hash{}, err
	}
	defer file.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return chain.Hash{}, err
	}
	version := fileVersion{uint64(stat.Dev), stat.Ino, stat.Size, stat.Ctim} //nolint:unconvert // It is narrower on macOS.
	if version == p.of {
		return p.sum, nil
	}
	if time.Since(time.Unix(stat.Ctim.Unix())) < settled {
		version = fileVersion{}
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return chain.Hash{}, err
	}
	p.of, p.sum = version, chain.Hash(hash.Sum(nil))
	return p.sum, nil
}
