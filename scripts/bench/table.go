package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
)

// A figure is a measured value, and how it reads.
type figure struct {
	value float64
	text  string
}

func elapsed(d time.Duration) figure {
	if d >= time.Second {
		return figure{d.Seconds(), fmt.Sprintf("%.2f s", d.Seconds())}
	}
	return figure{d.Seconds(), fmt.Sprintf("%.2f ms", d.Seconds()*1000)}
}

func rate(n int, d time.Duration) figure {
	perSecond := float64(n) / d.Seconds()
	return figure{perSecond, count(int(perSecond)) + "/s"}
}

func size(bytes int) figure {
	if bytes >= 1e6 {
		return figure{float64(bytes), fmt.Sprintf("%.0f MB", float64(bytes)/1e6)}
	}
	return figure{float64(bytes), fmt.Sprintf("%.1f KB", float64(bytes)/1e3)}
}

func percent(share float64) figure { return figure{share, fmt.Sprintf("%.3f%%", share*100)} }

func count(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

// A target bounds the ratio of irin's figure to its peer's.
type target struct {
	text string
	met  func(ratio float64) bool
}

func atMost(limit float64) target {
	return target{fmt.Sprintf("<= %.2f", limit), func(ratio float64) bool { return ratio <= limit }}
}

func atLeast(limit float64) target {
	return target{fmt.Sprintf(">= %.2f", limit), func(ratio float64) bool { return ratio >= limit }}
}

// A table gathers the results.
type table struct {
	targets, growths [][]string
	notes            []string
}

// versus holds a figure against a peer's.
func (t *table) versus(work string, irin figure, peerName string, peer figure, want target) {
	ratio := irin.value / peer.value
	t.targets = append(t.targets, []string{work, irin.text, peer.text + " " + peerName, fmt.Sprintf("%.2f", ratio), want.text, verdict(want.met(ratio))})
}

// against shows a figure beside a peer's, with no target.
func (t *table) against(work string, irin figure, peerName string, peer figure) {
	t.targets = append(t.targets, []string{work, irin.text, peer.text + " " + peerName, fmt.Sprintf("%.2f", irin.value/peer.value), "", ""})
}

// floor follows versus, with the ratio that irin would have if it did only this much.
func (t *table) floor(work string, alone, peer figure) {
	t.targets = append(t.targets, []string{"  floor: " + work, alone.text, "", fmt.Sprintf("%.2f", alone.value/peer.value), "", ""})
}

// under holds a figure against a fixed limit.
func (t *table) under(work string, irin, limit figure) {
	t.targets = append(t.targets, []string{work, irin.text, "-", "-", "< " + limit.text, verdict(irin.value < limit.value)})
}

// growth shows the same work on a small store and a large one.
func (t *table) growth(work string, small, large figure) {
	t.growths = append(t.growths, []string{work, small.text, large.text, fmt.Sprintf("%.2f", large.value/small.value)})
}

func (t *table) notef(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func (t *table) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	section := func(heading string, lines [][]string) {
		if len(lines) > 0 {
			fmt.Fprintf(w, "\n%s\n", heading)
		}
		for _, cells := range lines {
			fmt.Fprintln(w, strings.Join(cells, "\t"))
		}
	}
	section("work\tirin\tpeer\tratio\ttarget\tresult", t.targets)
	section("work\tsmall\tlarge\tratio", t.growths)
	if len(t.notes) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(t.notes, "\n"))
	}
	return w.Flush()
}
