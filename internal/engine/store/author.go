package store

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/record"
)

// As runs part of a transaction for a token: its records are by that, and it learns only of the authors that the
// token's tenant may. Any other record is by the local user.
func (tx *Tx) As(by, tenant string, f func(*Tx) error) error {
	byBefore, tenantBefore := tx.by, tx.tenant
	defer func() { tx.by, tx.tenant = byBefore, tenantBefore }()
	tx.by, tx.tenant = by, tenant
	return f(tx)
}

// AddOwn is [Tx.Add] for a record that irin adds by itself, and that the caller did not ask for.
func (tx *Tx) AddOwn(body record.Body) error {
	return tx.As(string(record.ByIrin), tx.tenant, func(tx *Tx) error { return tx.Add(body) })
}

// Deed returns who made a record, and when. A tenant learns of its own tokens, and nothing of the machine's users
// or of the operators' tokens.
func (tx *Tx) Deed(seq int64) record.Deed {
	r, _ := chain.ParseFrame(tx.Line(seq)) // it was parsed when it was indexed
	by := access.Resolve(tx, r.By)
	if tx.tenant != "" && by.Tenant != tx.tenant && by.Kind != record.ByIrin && by.Kind != record.ByUnknown {
		by = record.Author{Kind: record.ByOperator}
	}
	return record.Deed{Seq: seq, AtMS: r.At, Kind: r.Kind, By: by}
}

// Author returns who made a record, as [Tx.Deed] does.
func (tx *Tx) Author(seq int64) record.Author { return tx.Deed(seq).By }

// WorkerName returns the name that the maker of a claim gave itself. By default that is a local user's, which a
// tenant does not learn.
func (tx *Tx) WorkerName(claim int64, name string) string {
	if tx.tenant == "" {
		return name
	}
	r, _ := chain.ParseFrame(tx.Line(claim))
	by, _ := record.ParseAuthor(r.By)
	if by.User != nil && by.User.Name == name || by.Login != nil && by.Login.Name == name {
		return record.Unnamed
	}
	return name
}

// LocalAuthor returns the "by" of what this process writes to a log on its own account.
func LocalAuthor(log chain.Genesis) string {
	if log.Test {
		return string(record.ByTester)
	}
	return localUser()
}

// localUser asks the kernel and /etc/passwd. It avoids os/user, which without cgo falls back on $USER, and it
// ignores $SUDO_USER: anybody can set those. The login uid survives sudo and su.
var localUser = sync.OnceValue(func() string {
	a := record.Author{Kind: record.ByUser, User: lookUp(int64(os.Getuid()))}
	if login, ok := loginUID(); ok && login != a.User.UID {
		a.Login = lookUp(login)
	}
	return a.Encode()
})

func loginUID() (uid int64, ok bool) {
	readBare("/proc/self/loginuid", func(r io.Reader) {
		var digits [16]byte
		n, _ := r.Read(digits[:])
		parsed, err := strconv.ParseUint(string(digits[:n]), 10, 32)
		uid, ok = int64(parsed), err == nil && parsed != math.MaxUint32 // which means that none was set
	})
	return uid, ok
}

func lookUp(uid int64) *record.User {
	user := &record.User{UID: uid}
	readBare("/etc/passwd", func(r io.Reader) { user.Name = nameIn(r, uid) })
	return user
}

// nameIn returns the first name that a file in the format of passwd(5) has for a uid.
func nameIn(passwd io.Reader, uid int64) string {
	for lines := bufio.NewScanner(passwd); lines.Scan(); {
		name, rest, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		_, rest, _ = bytes.Cut(rest, []byte(":"))
		// A line that begins with # is a comment, and one with + or - refers to NIS.
		if bytes.HasPrefix(rest, append(strconv.AppendInt(nil, uid, 10), ':')) && bytes.IndexAny(name, "#+-") != 0 {
			return string(name)
		}
	}
	return ""
}

// readBare shows a file to read, if it can be opened. Every claim pays for this, and [os.Open] would add five
// system calls to see whether the file can be polled.
func readBare(path string, read func(io.Reader)) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	read(file)
}
