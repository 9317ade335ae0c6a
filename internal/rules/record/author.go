package record

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/irin/irin/chain"
)

// An Author is who made a record. The chain holds it as text, in the member "by" of the record's line.
type Author struct {
	Kind AuthorKind `json:"kind"`

	User  *User `json:"user,omitzero"`
	Login *User `json:"login,omitzero"` // who began the user's login session, if another user did, as under sudo

	Token string `json:"token,omitzero"` // its ID
	// These are from the token's own record, for a reader who has it and may see it.
	Name   string    `json:"name,omitzero"`
	Role   TokenRole `json:"role,omitzero"`
	Tenant string    `json:"tenant,omitzero"`
}

// An AuthorKind is one of the sorts of [Author].
type AuthorKind string

// The kinds of author. The last two are never on a chain.
const (
	ByUser     AuthorKind = "user"     // a process on the store's machine
	ByToken    AuthorKind = "token"    // a request to a server
	ByIrin     AuthorKind = "irin"     // nobody asked for the record, as with a lapse
	ByTester   AuthorKind = "test"     // any local user of a test store, whose chain must be the same for all
	ByOperator AuthorKind = "operator" // what a tenant is told of a user, and of a token that is not its own
	ByUnknown  AuthorKind = "unknown"  // the record does not say
)

// A User is an account on the store's machine.
type User struct {
	UID  int64  `json:"uid"`
	Name string `json:"name,omitzero"`
}

const (
	tokenMark = string(ByToken) + ":"
	userMark  = string(ByUser) + ":"
	loginMark = ",login:"
)

// TokenIDSize is how many bytes of a token's hash make its ID.
const TokenIDSize = 8

// TokenID returns the ID of the token that has the hash.
func TokenID(hash chain.Hash) string { return hex.EncodeToString(hash[:TokenIDSize]) }

// TokenIn returns the ID of the token that a record's "by" names, if it names one.
func TokenIn(by string) (id string, ok bool) { return strings.CutPrefix(by, tokenMark) }

// Encode returns a as the chain holds it. A user's name that the chain cannot hold is left out.
func (a Author) Encode() string {
	switch {
	case a.Kind == ByToken:
		return tokenMark + a.Token
	case a.Kind == ByUser && a.Login != nil:
		return userMark + a.User.encode() + loginMark + a.Login.encode()
	case a.Kind == ByUser:
		return userMark + a.User.encode()
	}
	return string(a.Kind)
}

func (u *User) encode() string {
	uid := strconv.FormatInt(u.UID, 10)
	if !isUserName(u.Name) {
		return uid
	}
	return uid + ":" + u.Name
}

func isUserName(name string) bool {
	return name != "" && len(name) <= 64 && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._@$-", r)
	})
}

// ParseAuthor reads a record's "by", and refuses any but its one spelling.
func ParseAuthor(by string) (Author, error) {
	switch kind := AuthorKind(by); kind {
	case "":
		return Author{Kind: ByUnknown}, nil
	case ByIrin, ByTester:
		return Author{Kind: kind}, nil
	default:
	}
	if id, ok := TokenIn(by); ok && len(id) == 2*TokenIDSize && strings.Trim(id, "0123456789abcdef") == "" {
		return Author{Kind: ByToken, Token: id}, nil
	}
	if rest, ok := strings.CutPrefix(by, userMark); ok {
		user, login, hasLogin := strings.Cut(rest, loginMark)
		a := Author{Kind: ByUser, User: parseUser(user), Login: parseUser(login)}
		if a.User != nil && (!hasLogin || a.Login != nil && a.Login.UID != a.User.UID) {
			return a, nil
		}
	}
	return Author{Kind: ByUnknown}, fmt.Errorf("by is %+q, which names no user or token", by)
}

func parseUser(text string) *User {
	digits, name, named := strings.Cut(text, ":")
	uid, err := strconv.ParseUint(digits, 10, 32)
	if err != nil || digits[0] == '0' && len(digits) > 1 || named && !isUserName(name) {
		return nil
	}
	return &User{UID: int64(uid), Name: name}
}

// String describes a for a person.
func (a Author) String() string {
	switch {
	case a.Kind == ByToken:
		known := slices.DeleteFunc([]string{a.Name, string(a.Role)}, func(s string) bool { return s == "" })
		if len(known) == 0 {
			return "token " + a.Token
		}
		return "token " + a.Token + " (" + strings.Join(known, ", ") + ")"
	case a.User != nil && a.Login != nil:
		return a.User.String() + ", logged in as " + a.Login.String()
	case a.User != nil:
		return a.User.String()
	case a.Kind == ByTester:
		return "the test user"
	case a.Kind == ByOperator:
		return "an operator"
	case a.Kind == ByIrin:
		return "irin itself"
	}
	return "an unknown author"
}

// Unnamed is the worker of a claim whose maker gave itself no name.
const Unnamed = "unnamed"

// Calling describes a as the maker of a claim, with any name that it gave itself. That is only its own word.
func (a Author) Calling(worker string) string {
	if worker == "" || worker == Unnamed {
		return a.String()
	}
	return fmt.Sprintf("%s, calling itself %q", a, worker)
}

// Brief describes a in one word, for a table. A token's ID is cut as Git cuts a commit's.
func (a Author) Brief() string {
	switch {
	case a.Kind == ByToken:
		return tokenMark + cmp.Or(a.Name, a.Token[:min(len(a.Token), 8)])
	case a.User != nil && a.Login != nil:
		return userMark + a.Login.brief() + ">" + a.User.brief()
	case a.User != nil:
		return userMark + a.User.brief()
	}
	return string(a.Kind)
}

func (u *User) brief() string { return cmp.Or(u.Name, strconv.FormatInt(u.UID, 10)) }

func (u User) String() string {
	if u.Name == "" {
		return fmt.Sprintf("uid %d", u.UID)
	}
	return fmt.Sprintf("user %s (uid %d)", u.Name, u.UID)
}
