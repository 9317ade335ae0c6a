package serve

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/service"
	"github.com/irin/irin/internal/witness"
	"github.com/irin/irin/verify"
)

// Witnessing collects cosignatures on a schedule, beside the requests, and measures how far it lags.
type Witnessing struct {
	local     *service.Local
	collector *witness.Collector
	interval  time.Duration

	last   atomic.Pointer[cosigned]
	up     *prometheus.GaugeVec
	logged map[string]witness.Cause // the failure of each witness that the log last told of
}

// cosigned is the last checkpoint that got enough cosignatures.
type cosigned struct {
	origin  string
	records int64
	at      time.Time
}

// NewWitnessing returns what [Config] takes to have the log's checkpoints cosigned.
func NewWitnessing(local *service.Local, policy *verify.Policy, interval, timeout time.Duration) (*Witnessing, error) {
	collector, err := witness.New(local, policy, timeout)
	if err != nil {
		return nil, err
	}
	w := &Witnessing{local: local, collector: collector, interval: interval, logged: map[string]witness.Cause{}}
	w.up = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "irin_witness_up", Help: "1 if the witness cosigned the last checkpoint that it was shown.",
	}, []string{"witness"})
	w.last.Store(&cosigned{at: time.Now()})
	// A restart must not hide a lag. If the file is damaged, the first collection says so.
	if kept, _ := client.ListCosigned.Do(context.Background(), local, client.Empty{}); len(kept.Items) > 0 {
		c, _ := verify.ParseCheckpoint([]byte(kept.Items[len(kept.Items)-1].Note))
		if atMS, ok := collector.Cosigned(c); ok {
			w.last.Store(&cosigned{c.Origin, c.Size, time.UnixMilli(atMS)})
		}
	}
	return w, nil
}

// run collects until ctx ends. It does so even if the chain has not grown, which shows auditors that nothing is held back.
func (w *Witnessing) run(ctx context.Context, log *slog.Logger) {
	var before string
	for {
		began := time.Now()
		result, err := w.collector.Collect(ctx)
		if ctx.Err() != nil {
			return
		}
		if result != nil {
			w.note(result, log)
		}
		switch {
		case err == nil:
			w.last.Store(&cosigned{result.Origin, result.Records, began})
			log.Debug("the checkpoint is cosigned", "records", result.Records)
			before = ""
		case err.Error() != before:
			before = err.Error()
			log.Error("no cosigned checkpoint was kept", "cause", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(w.interval):
		}
	}
}

// note tells of each witness once when it starts to fail, and once when it is back.
func (w *Witnessing) note(result *witness.Result, log *slog.Logger) {
	for _, s := range result.Cosignatures {
		w.up.WithLabelValues(text.Line(s.Witness)).Set(1)
		if w.logged[s.Witness] != "" {
			log.Info("a witness cosigns again", "witness", text.Line(s.Witness))
		}
		delete(w.logged, s.Witness)
	}
	for _, f := range result.Failures {
		w.up.WithLabelValues(text.Line(f.Witness)).Set(0)
		if w.logged[f.Witness] != f.Cause {
			log.Warn(f.Message, "witness", text.Line(f.Witness), "cause", f.Cause, "hint", result.Advice())
		}
		w.logged[f.Witness] = f.Cause
	}
}

var (
	lagRecordsDesc = prometheus.NewDesc("irin_witness_lag_records", "Records after the last checkpoint that a quorum cosigned.", nil, nil)
	lagSecondsDesc = prometheus.NewDesc("irin_witness_lag_seconds", "Age of that checkpoint, or of this server if it knows none.", nil, nil)
)

// Describe implements [prometheus.Collector].
func (w *Witnessing) Describe(out chan<- *prometheus.Desc) {
	out <- lagRecordsDesc
	out <- lagSecondsDesc
	w.up.Describe(out)
}

// Collect implements [prometheus.Collector].
func (w *Witnessing) Collect(out chan<- prometheus.Metric) {
	last := w.last.Load()
	now, err := client.Summarize.Do(context.Background(), w.local, client.Scope{})
	if err != nil {
		out <- prometheus.NewInvalidMetric(lagRecordsDesc, err)
		return
	}
	lag := now.Records
	if now.Origin == last.origin && now.Records >= last.records {
		lag -= last.records
	}
	out <- prometheus.MustNewConstMetric(lagRecordsDesc, prometheus.GaugeValue, float64(lag))
	out <- prometheus.MustNewConstMetric(lagSecondsDesc, prometheus.GaugeValue, max(0, time.Since(last.at).Seconds()))
	w.up.Collect(out)
}
