package fence_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/fence"
)

func TestSchemaAgreesWithTheCorpora(t *testing.T) {
	t.Parallel()
	type form struct {
		tenant string
		flat   bool
	}
	schemas := map[form]*jsonschema.Resolved{}
	valid := func(f form, data []byte) bool {
		if schemas[f] == nil {
			text, err := fence.JSONSchema(f.tenant, f.flat)
			require.NoError(t, err)
			var schema jsonschema.Schema
			require.NoError(t, json.Unmarshal(text, &schema))
			schemas[f], err = schema.Resolve(nil)
			require.NoError(t, err)
		}
		var value any
		require.NoError(t, json.Unmarshal(data, &value))
		return schemas[f].Validate(value) == nil
	}

	paths, err := filepath.Glob("../testdata/corpora/*.json")
	require.NoError(t, err)
	judged := 0
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		cases, err := fence.ReadCorpus(bytes.NewReader(data))
		require.NoError(t, err)
		for _, c := range cases {
			// A schema sees values, and not how they were written.
			if c.Proposal == nil || c.Code == fence.TooLarge || c.Code == fence.MalformedJSON {
				continue
			}
			judged++
			assert.Equal(t, c.Expect == "accept", valid(form{c.Tenant, false}, c.Proposal), c.Name)
			if p, err := fence.Check(c.Proposal, c.Tenant); err == nil && p.Verdict == fence.Act {
				assert.True(t, valid(form{c.Tenant, true}, c.Proposal), "flat: %s", c.Name)
			} else if c.Code == fence.DisallowedVerb || c.Code == fence.UnexpectedKey || c.Code == fence.TenantMismatch {
				assert.False(t, valid(form{c.Tenant, true}, c.Proposal), "flat: %s", c.Name)
			}
		}
	}
	assert.Greater(t, judged, 500)
}

func TestShippedSchemaIsCurrent(t *testing.T) {
	t.Parallel()
	want, err := fence.JSONSchema("", false)
	require.NoError(t, err)
	shipped, err := os.ReadFile("../docs/proposal.schema.json")
	require.NoError(t, err)
	assert.Equal(t, string(want), string(shipped), "run: irin fence schema > docs/proposal.schema.json")
}
