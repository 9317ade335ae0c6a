package server_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

func TestALargeGroupFitsInBoundedMemory(t *testing.T) {
	t.Parallel()
	s := cappedSite(t)
	const alerts, hugeMiB = 2000, 128
	mebibyte := strings.Repeat("x", 1<<20)
	parts := []io.Reader{strings.NewReader(`{"alerts":[`)}
	for i := range alerts {
		pieces := []string{mebibyte[:2000]}
		if i == 0 {
			pieces = slices.Repeat([]string{mebibyte}, hugeMiB)
		}
		parts = append(parts, strings.NewReader(strings.TrimSuffix(alert("firing", fmt.Sprint("host-", i), 0), "}")+`,"annotations":{"log":"`))
		for _, piece := range pieces {
			parts = append(parts, strings.NewReader(piece))
		}
		parts = append(parts, strings.NewReader(`"}},`))
	}
	parts = append(parts, strings.NewReader(alert("resolved", "last", 0)+"]}"))

	req := must(http.NewRequest(http.MethodPost, s.URL+"/v1/alertmanager", io.MultiReader(parts...)))(t)
	req.Header.Set("Authorization", "Bearer "+s.sentinel)
	response, err := web.Do(req)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.JSONEq(t, fmt.Sprintf(`{"new":%d,"known":0}`, alerts), string(must(io.ReadAll(response.Body))(t)))
	t.Logf("peak memory: %d MB", s.peakMemory()/1e6)
	assert.Less(t, s.peakMemory(), int64(hugeMiB<<20), "less than the one annotation")
	s.OK("chain", "verify")
}

// A monitor is the real Alertmanager, on the ports of a network namespace that has only loopback.
type monitor struct {
	*site
	url string
}

// startAlertmanager runs it with the manual's configuration, but for the times, send_resolved and the token's path.
func (s *site) startAlertmanager(program, address string, sendResolved bool) monitor {
	t, dir := s.t, s.t.TempDir()
	_, config, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(testkit.Root(), "docs", "alerts.md")))(t)), "```yaml\n")
	config, _, _ = strings.Cut(config, "```")
	for from, to := range map[string]string{"30s": "10ms", "5m": "50ms", "4h": "100ms", "false": strconv.FormatBool(sendResolved), "/etc/prometheus": dir} {
		require.Contains(t, config, ": "+from)
		config = strings.Replace(config, ": "+from, ": "+to, 1)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "alertmanager.yml"), []byte(config), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "irin.token"), []byte(s.sentinel+"\n"), 0o600))
	s.Start(s.Program(program, "--config.file", filepath.Join(dir, "alertmanager.yml"), "--storage.path", dir,
		"--web.listen-address", address, "--cluster.listen-address", ""))
	a := monitor{s, "http://" + address}
	testkit.Await(t, "Alertmanager to listen", func() bool {
		answer, _ := get("/-/ready").sendTo(a.url)
		return answer.status == http.StatusOK
	})
	return a
}

// tell posts an alert for each host, as Prometheus does.
func (a monitor) tell(from, until time.Time, hosts ...string) {
	var alerts []string
	for _, host := range hosts {
		alerts = append(alerts, fmt.Sprintf(
			`{"labels":{"alertname":"DiskFull","instance":%q,"severity":"critical"},"annotations":{"summary":"<91%% full>"},"startsAt":%q,"endsAt":%q}`,
			host, from.Format(time.RFC3339Nano), until.Format(time.RFC3339Nano)))
	}
	answer := must(post("/api/v2/alerts", "["+strings.Join(alerts, ",")+"]").with("Content-Type", jsonType).sendTo(a.url))(a.t)
	require.Equal(a.t, http.StatusOK, answer.status, answer.body)
}

// count reads one of its counters for webhooks.
func (a monitor) count(name string) (n int) {
	_, rest, _ := strings.Cut(must(get("/metrics").sendTo(a.url))(a.t).body, "\nalertmanager_"+name+`{integration="webhook"} `)
	must(fmt.Sscan(rest, &n))(a.t)
	return n
}

func (a monitor) awaitMore(name string, more int) {
	want := a.count(name) + more
	testkit.Await(a.t, "more "+name, func() bool { return a.count(name) >= want })
}

func TestRealAlertmanager(t *testing.T) {
	t.Parallel()
	program := testkit.Need(t, "prometheus-alertmanager")
	if !testkit.InLoopbackNamespace(t) {
		return
	}
	const requests, failures = "notification_requests_total", "notification_requests_failed_total"
	listen := []string{"--listen", "127.0.0.1:7420"}
	s := newSite(t, listen...)
	first, second := s.startAlertmanager(program, "127.0.0.1:9093", false), s.startAlertmanager(program, "127.0.0.1:9095", true)
	escalated := func(n int) {
		t.Helper()
		testkit.Await(t, fmt.Sprint(n, " escalations"), func() bool { return strings.Count(s.chain(), `"kind":"escalation"`) >= n })
		before := s.chain()
		first.awaitMore(requests, 2)
		second.awaitMore(requests, 2)
		assert.Equal(t, before, s.chain(), "a resend wrote something")
		assert.Len(t, s.escalations(), n)
	}
	tell := func(from, until time.Time, hosts ...string) {
		first.tell(from, until, hosts...)
		second.tell(from, until, hosts...)
	}
	began, later := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)

	tell(began, later, "host-1")
	escalated(1)
	e := s.escalations()[0]
	assert.Equal(t, []string{"DiskFull on host-1: <91% full>", "high", "sentinel"}, []string{e.Reason, e.Urgency, string(e.By.Role)})
	tell(began, later, "host-2")
	escalated(2)

	tell(began, began.Add(time.Minute), "host-1") // it resolves
	escalated(2)
	tell(began.Add(2*time.Minute), later, "host-1")
	escalated(3)
	assert.Zero(t, first.count(failures)+second.count(failures))

	// What fires while irind is down is delivered once it is back.
	require.Zero(t, s.Stop(syscall.SIGTERM))
	var storm []string
	for i := range 300 {
		storm = append(storm, fmt.Sprint("node-", i))
	}
	tell(began, later, storm...)
	testkit.Await(t, "a delivery to fail", func() bool { return first.count(failures) > 0 })
	s.Server = s.Serve(listen...)
	escalated(3 + len(storm))
	s.OK("chain", "verify")
}
