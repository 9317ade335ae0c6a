package audit_test

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

//go:embed testdata/measure.html
var measure string

// A view is what measure.html finds in the page at one width and in one theme.
type view struct {
	Name        string  `json:"name"`
	Dark        bool    `json:"dark"`
	Background  float64 `json:"background"` // relative luminance
	Contrast    float64 `json:"contrast"`   // the least of any text
	Overflow    int     `json:"overflow"`
	Active      int     `json:"active"` // elements that run or fetch
	BarColours  int     `json:"barColours"`
	Unmarked    int     `json:"unmarked"` // states without a shape
	ScriptRan   bool    `json:"scriptRan"`
	ShowsMarkup bool    `json:"showsMarkup"`
}

func TestReportInABrowser(t *testing.T) {
	t.Parallel()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	pages := map[string]string{"/": measure, "/report.html": busySite(t).OK("report"), "/favicon.ico": ""}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, pages, r.URL.Path, "the page must fetch nothing")
		fmt.Fprint(w, pages[r.URL.Path])
	}))
	defer server.Close()

	// The last flag keeps the browser from looking up any name: it needs only this test's server.
	args := append(strings.Fields(`--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
		--disable-component-update --disable-sync --dump-dom`), "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, chromium, append(args, "--user-data-dir="+t.TempDir(), server.URL)...).Output()
	require.NoError(t, err)
	_, found, _ := strings.Cut(string(dom), "<output>")
	found, _, _ = strings.Cut(found, "</output>")

	views := testkit.Lines[view](t, found)
	require.Len(t, views, 4)
	for _, v := range views {
		assert.Equal(t, v.Dark, v.Background < 0.5, v.Name)
		assert.GreaterOrEqual(t, v.Contrast, 4.5, v.Name)
		v.Background, v.Contrast = 0, 0
		assert.Equal(t, view{Name: v.Name, Dark: v.Dark, BarColours: 11, ShowsMarkup: true}, v)
	}
}
