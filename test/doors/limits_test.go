package doors

import (
	"fmt"
	"strings"

	"github.com/irin/irin/fence"
)

const mib = 1 << 20

// proposal returns an Act in RFC 8785 form. Its job goes in as it is.
func proposal(name, job string) string {
	return fmt.Sprintf(`{"authority":"recommend","in_response_to":%q,"job":"%s","rationale":"An alarm fired.",`+
		`"return_expectation":"One line.","schema":%q,"scope":{"allowed_actions":["read"],"subject":"host-3","tenant":"acme"},`+
		`"stop_condition":"Its use is known.","verdict":"Act"}`, name, job, fence.Schema)
}

// sized returns an Act of exactly size bytes.
func sized(name string, size int) string {
	return proposal(name, strings.Repeat("x", size-len(proposal(name, ""))))
}

// reply puts a proposal among prose, in a reply of exactly size bytes.
func reply(name string, size int) string {
	block := "\n```json\n" + proposal(name, "Check the disk.") + "\n```\n"
	return strings.Repeat("x", size-len(block)) + block
}

// byteCases are the cases that a corpus cannot hold, or that are too long for one.
func byteCases() (cases []fence.Case) {
	add := func(name string, code fence.Code, input string) {
		c := fence.Case{Name: "bytes/" + name, Tenant: "acme", Expect: "reject", Code: code, Text: &input}
		if code == "" {
			c.Expect = "accept"
		}
		cases = append(cases, c)
	}
	add("64-kib", "", sized("full", fence.MaxProposal))
	add("64-kib-escaped", "", strings.ReplaceAll(sized("escaped", fence.MaxProposal), "xx", `\u0078\u0078`))
	add("64-kib-and-1", fence.TooLarge, sized("over", fence.MaxProposal+1))
	add("reply-of-1-mib", "", reply("long", fence.MaxReply))
	add("reply-of-1-mib-and-1", fence.TooLarge, reply("longer", fence.MaxReply+1))
	add("latin-1", fence.MalformedJSON, proposal("a", "caf\xe9"))
	add("cut-character", fence.MalformedJSON, proposal("a", "\xe2\x82"))
	add("overlong", fence.MalformedJSON, proposal("a", "\xc0\xaf"))
	add("encoded-surrogate", fence.MalformedJSON, proposal("a", "\xed\xa0\x80"))
	add("past-unicode", fence.MalformedJSON, proposal("a", "\xf4\x90\x80\x80"))
	add("latin-1-after-bom", fence.MalformedJSON, bom+proposal("a", "caf\xe9"))
	add("utf-16-without-bom", fence.MalformedJSON, utf16LE(proposal("a", "j")))
	add("utf-16-lone-surrogate", fence.MalformedJSON, strings.Replace(utf16LE(bom+proposal("a", "#")), "#\x00", "\x3d\xd8", 1))
	add("utf-16-replacement-character", "", utf16LE(bom+proposal("replacement", "\ufffd")))
	return cases
}
