package serve

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
)

type metrics struct {
	handler  http.Handler
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	inFlight prometheus.Gauge
}

func newMetrics(local *service.Local) *metrics {
	m := &metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "irin_requests_total", Help: "Requests that were answered.",
		}, []string{"route", "status"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "irin_request_seconds", Help: "Time to answer, waits included.", Buckets: prometheus.ExponentialBuckets(0.0005, 4, 10),
		}, []string{"route"}),
		inFlight: prometheus.NewGauge(prometheus.GaugeOpts{Name: "irin_requests_in_flight", Help: "Requests under way or waiting."}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, m.seconds, m.inFlight, storeCollector{local},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

func (m *metrics) observe(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.seconds.WithLabelValues(route).Observe(took.Seconds())
}

func (m *metrics) serve(x *exchange) error {
	if err := x.ops.Admitted(); err != nil {
		return err
	}
	if err := x.reserve(x.r.Context(), service.Cost{Base: 8 << 20}, 0); err != nil {
		return err
	}
	return x.relay(func(w http.ResponseWriter) { m.handler.ServeHTTP(w, x.r) })
}

// storeCollector reads the store at each scrape. It sums over tenants, who may be many.
type storeCollector struct{ ops *service.Local }

var (
	recordsDesc    = prometheus.NewDesc("irin_chain_records", "Records on the chain.", nil, nil)
	directivesDesc = prometheus.NewDesc("irin_directives", "Directives of all tenants.", []string{"status"}, nil)
)

func (storeCollector) Describe(out chan<- *prometheus.Desc) {
	out <- recordsDesc
	out <- directivesDesc
}

func (c storeCollector) Collect(out chan<- prometheus.Metric) {
	records, counts, err := c.ops.Totals(context.Background())
	if err != nil {
		out <- prometheus.NewInvalidMetric(recordsDesc, err)
		return
	}
	out <- prometheus.MustNewConstMetric(recordsDesc, prometheus.GaugeValue, float64(records))
	for _, status := range record.Statuses() {
		out <- prometheus.MustNewConstMetric(directivesDesc, prometheus.GaugeValue, float64(*counts.Of(status)), string(status))
	}
}
