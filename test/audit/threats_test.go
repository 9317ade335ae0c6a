package audit_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/rules/receipt"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// TestWhoCanDoWhat plays each row of the table in the manual, and expects the code that it names.
func TestWhoCanDoWhat(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(filepath.Join(testkit.Root(), "docs", "audit.md"))
	require.NoError(t, err)
	rows := regexp.MustCompile("(?m)^\\| (?:edits|holds) [^|]+ \\| ([^|]+) \\| `?(\\w+)").FindAllStringSubmatch(string(manual), -1)
	require.Len(t, rows, len(threats))
	for _, row := range rows {
		tries, code := row[1], row[2]
		t.Run(tries, func(t *testing.T) {
			t.Parallel()
			require.Contains(t, threats, tries)
			s := newSite(t, "threats", "--origin", "example.org/log")
			if got := threats[tries](s, s.submit("disk")); code == "nothing" {
				s.passes(got)
			} else {
				require.Contains(t, got.Stderr, "irin: "+code+": ")
				require.NotZero(t, got.Status)
			}
		})
	}
}

// threats start from a store with one staged directive, and return the command that should object.
var threats = map[string]func(s site, id string) result{
	"change a line": func(s site, _ string) result {
		s.editChain("Check disk", "Erase disk")
		s.fails(s.auditCopy("--quick"), 6, "line 5")
		return s.auditCopy()
	},
	"cut off the end": func(s site, _ string) result {
		kept := s.checkpoint("kept")
		s.cutTo(4)
		s.passes(s.auditCopy())
		s.fails(s.auditCopy("--checkpoint", kept), 6, "chain_shorter")
		return s.Run("chain", "verify")
	},
	"roll back the whole store": func(s site, id string) result {
		old := s.clone(s.T)
		s.OK("outbox", "cancel", id)
		old.OK("chain", "verify")
		return old.Run("chain", "verify", "--checkpoint", s.checkpoint("kept"))
	},
	"seal a new chain with another key": func(s site, _ string) result {
		return s.Run("chain", "verify", impostor(s).chainFile(), "--key", "log.pub")
	},
	"name the trusted key in a chain of their own": func(s site, _ string) result {
		other := impostor(s)
		other.forge().Seal(&chain.Rotate{Key: sig.Public(s.forge().LogKey)})
		for _, name := range []string{chain.ChainFile, chain.HeadFile} {
			s.write(s.Path(name), s.read(other.Path(name)))
		}
		for _, args := range []string{"submit --job j --subject s", "claim", "chain checkpoint", "key rotate", "chain verify", "chain verify --quick"} {
			s.fails(s.Run(strings.Fields(args)...), 6, "never sealed this chain")
		}
		// Nor may a recovery put the key's seal on it.
		s.fails(s.Run("chain", "recover", "--accept-loss"), 6, "never sealed this chain")
		s.fails(s.Run("chain", "recover", "--accept-loss", "--from", other.chainFile()), 6, "not a sound copy")
		return s.auditCopy()
	},
	"change an evidence file": func(s site, id string) result {
		s.claim(id).OK("outbox", "ack", "--report-file", s.save("report", "\xff good"))
		s.write(s.Path("evidence", chain.Sum([]byte("\xff good")).String()), "\xff evil")
		return s.Run("chain", "verify")
	},
	"rewrite history": func(s site, id string) result {
		fork := s.clone(s.T)
		s.OK("outbox", "cancel", id)
		fork.claim(id).OK("outbox", "ack")
		fork.passes(fork.auditCopy())
		kept := s.checkpoint("kept")
		s.fails(fork.auditCopy("--quick", "--checkpoint", kept), 6, "chain_rewritten")
		return fork.auditCopy("--checkpoint", fork.checkpoint("own"), "--checkpoint", kept)
	},
	"change keys or spending on the way to the next log": func(s site, id string) result {
		s.OK("outbox", "cancel", id)
		s.OK("key", "revoke", "signer")
		s.OK("chain", "succeed")
		var follow struct {
			Body record.Follow `json:"body"`
		}
		require.NoError(s.T, json.Unmarshal([]byte(strings.Split(s.read(s.chainFile()), "\n")[2]), &follow))
		s.cutTo(1)
		genesis := s.read(s.chainFile())
		head := chain.Head{Records: 1, Size: int64(len(genesis)), Hash: chain.Sum([]byte(strings.TrimSpace(genesis)))}
		s.write(s.Path(chain.HeadFile), string(head.Bytes()))
		f := s.forge()
		follow.Body.Carried = 1
		f.Seal(&record.Init{Tenant: "acme"}, &follow.Body, &record.Enroll{Key: sig.Public(f.Signer), Name: "signer", Role: record.Signer})
		s.passes(s.auditCopy())
		return s.auditCopy("--predecessor", s.Path("archive"))
	},
	"show another log in its place": func(s site, _ string) result {
		other, kept := newSite(s.T, "threats", "--origin", "example.org/other"), s.checkpoint("kept")
		s.passes(other.auditCopy())
		s.fails(impostor(s).Run("chain", "verify", "--checkpoint", kept), 6, "another_log")
		return other.auditCopy("--checkpoint", kept)
	},
	"seal a record that the rules forbid": func(s site, id string) result {
		f := s.forge()
		f.Seal(&record.Ack{Ref: f.Ref(s.parseID(id))})
		s.passes(s.auditCopy("--quick"))
		return s.auditCopy()
	},
	"order work with a key that is not enrolled": func(s site, _ string) result {
		f := s.forge()
		f.Signer = f.LogKey
		f.Seal(f.Directive("forged"))
		return s.auditCopy()
	},
	"enrol a signer of their own": func(s site, _ string) result {
		s.submit("forged", "--sign-key", s.enroll("theirs"))
		s.OK("key", "revoke", "theirs")
		require.Contains(s.T, s.OK("key", "list"), "theirs")
		return s.auditCopy()
	},
	"make up a run and its delivery": func(s site, id string) result {
		f := s.forge()
		f.Seal(&record.Claim{Ref: f.Ref(s.parseID(id)), Attempt: 1, LeaseUntilMS: f.Now + 1000, Hand: record.Free, Worker: "nobody"})
		f.Seal(&record.Ack{Ref: f.Ref(s.parseID(id))})
		require.Contains(s.T, s.OK("outbox", "show", id), "opaque_handle_only")
		return s.auditCopy()
	},
	"leave a run out of a receipt": func(s site, id string) result {
		s.claim(id).OK("outbox", "nack", "--reason", "embarrassing")
		s.OK("outbox", "cancel", id)
		r := testkit.One[receipt.Receipt](s.T, s.OK("chain", "prove", id))
		r.Records = slices.Delete(r.Records, 3, 5)
		r.Signature = ed25519.Sign(s.forge().LogKey, fmt.Appendf(nil,
			`{"id":"%s","root":"%s","schema":"irin.receipt.v1","seqs":[0,2,4,7]}`, id, strings.Split(r.Checkpoint, "\n")[2]))
		got := s.Pipe(s.encode(r), "verify", "--key", "log.pub")
		s.fails(got, 6, "the record follows seq 6")
		return got
	},
	"seal a record after the rotation": func(s site, _ string) result {
		retired := s.forge().LogKey
		s.OK("key", "rotate")
		text := s.read(s.chainFile())
		unsealed, seal, _ := strings.Cut(text[strings.LastIndex(text, `{"at"`):], `,"sig":"`)
		s.editChain(seal, signBase64(retired, unsealed+"}")+"\"}\n")
		s.fails(s.auditCopy("--quick"), 6, "line 7")
		return s.auditCopy()
	},
	"fork the chain from before the rotation": func(s site, _ string) result {
		fork := s.clone(s.T)
		s.OK("key", "rotate")
		fork.submit("forged")
		s.passes(fork.auditCopy())
		s.fails(fork.auditCopy("--checkpoint", s.checkpoint("kept")), 6, "another_log")

		// Put in the store's place, the fork gets no seal from a recovery once the retired key is deleted.
		s.write(s.chainFile(), s.read(fork.chainFile()))
		require.NoError(s.T, os.RemoveAll(s.Path("keys", "retired")))
		s.fails(s.Run("chain", "recover", "--accept-loss"), 6, "no sound start")
		return s.Run("chain", "verify", fork.chainFile(), "--key", s.Path("keys", "log.pub"))
	},
	"order a verb outside the fence": func(s site, _ string) result {
		f := s.forge()
		signed := f.Directive("forged").Signed()
		envelope := strings.Replace(string(signed.Envelope), `"report"]`, `"delete"]`, 1)
		return s.Pipe(fmt.Sprintf(`{"envelope":%s,"signature":{"alg":"Ed25519","kid":%q,"value":%q}}`,
			envelope, signed.Signature.KeyID, signBase64(f.Signer, envelope)), "chain", "append")
	},
	"order work for a tenant it is not enrolled for": func(s site, _ string) result {
		key := s.enroll("laptop", "--tenants", "globex")
		s.submit("allowed", "--sign-key", key, "--tenant", "globex")
		return s.Run("submit", "--job", "j", "--subject", "s", "--sign-key", key)
	},
	"replay a directive on another log": func(s site, _ string) result {
		other := newSite(s.T, "threats", "--origin", "example.org/other")
		return other.Pipe(s.encode(s.forge().Directive("replayed").Signed()), "chain", "append")
	},
	"order work after its revocation": func(s site, _ string) result {
		s.OK("key", "revoke", "signer")
		s.passes(s.auditCopy())
		return s.Pipe(s.encode(s.forge().Directive("late").Signed()), "chain", "append")
	},
	"order unwise work inside the fence": func(s site, _ string) result {
		id := s.submit("nothing at all", "--sign-key", s.enroll("stolen"))
		require.Contains(s.T, s.OK("key", "revoke", "stolen"), "1 directive cancelled")
		s.fails(s.Run("claim", id), 5, "cancelled")
		return s.auditCopy()
	},
	"deliver after the lease": func(s site, id string) result { return s.claim(id).at("09:05:01").Run("outbox", "ack") },
	"deliver another directive": func(s site, id string) result {
		other := s.submit("other")
		s.claim(other)
		return s.claim(id).Run("outbox", "ack", other)
	},
	"sign the account with a key of their own": func(s site, id string) result {
		s.OK("key", "generate", "theirs")
		got := s.claim(id).Run("outbox", "ack", "--worker-key", "theirs.pem")
		require.Contains(s.T, s.OK("outbox", "show", id, "--json"), `"status":"claimed"`)
		return got
	},
	"turn in a false report": func(s site, id string) result {
		s.claim(id).OK("outbox", "ack", "--report", "The disk is made of cheese.")
		return s.auditCopy()
	},
}

// impostor returns a store of the same name with keys of its own.
func impostor(s site) site { return newSite(s.T, "impostor", "--origin", "example.org/log") }

func signBase64(key ed25519.PrivateKey, message string) string {
	return base64.StdEncoding.EncodeToString(ed25519.Sign(key, []byte(message)))
}
