package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/tokenfeed/tokenfeed/loader"
)

// No label holds a client's text, so clients cannot make the series grow.
type metrics struct {
	registry                        *prometheus.Registry
	calls, batches, rows            *prometheus.CounterVec
	refused, socketBytes, ringBytes prometheus.Counter
	collating                       prometheus.Histogram
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	payload := counter("tokenfeed_payload_bytes_total", "Bytes of batches made.", "transport")
	return &metrics{
		registry:    registry,
		calls:       counter("tokenfeed_calls_total", "Calls that have ended.", "method", "code"),
		batches:     counter("tokenfeed_batches_total", "Batches made.", "dataset"),
		rows:        counter("tokenfeed_rows_total", "Rows made, without those that only fill a last step.", "dataset"),
		refused:     counter("tokenfeed_refused_tokens_total", "Calls whose token was missing or wrong.").WithLabelValues(),
		socketBytes: payload.WithLabelValues("socket"),
		ringBytes:   payload.WithLabelValues("shared_memory"),
		collating: with.NewHistogram(prometheus.HistogramOpts{
			Name: "tokenfeed_collate_seconds", Help: "Time to make a message, with its waits for storage.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10),
		}),
	}
}

func (m *metrics) made(dataset string, message loader.Message, took time.Duration) {
	var rows int64
	for i := range message.Batches {
		rows += message.Batches[i].RealRows
	}
	m.rows.WithLabelValues(dataset).Add(float64(rows))
	m.batches.WithLabelValues(dataset).Add(float64(len(message.Batches)))
	m.collating.Observe(took.Seconds())
}

// monitor serves /metrics until it is closed, and /healthz for probes that cannot speak gRPC over
// TLS. The server is healthy while serving lasts.
func (s *service) monitor(serving context.Context, listener net.Listener, certificate *Certificate) *http.Server {
	registry := s.metrics.registry
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge := func(name, help string, value func() int) {
		promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	gauge("tokenfeed_streams", "Streams that are open.", func() int { return int(s.streams.Load()) })
	gauge("tokenfeed_open_calls", "Calls in progress.", func() int { return len(s.calls) })
	gauge("tokenfeed_open_calls_limit", "Most calls in progress.", func() int { return cap(s.calls) })
	gauge("tokenfeed_buffer_bytes", "Memory held by batches on their way.", s.buffers.inUse)
	gauge("tokenfeed_buffer_limit_bytes", "Most memory for batches on their way.", func() int { return s.buffers.budget })
	gauge("tokenfeed_rings", "Streams that have shared memory.", func() int { return len(s.rings) })
	if certificate != nil {
		gauge("tokenfeed_certificate_expiry_timestamp_seconds", "When the TLS certificate expires.", func() int { return int(certificate.expiry().Unix()) })
	}

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if serving.Err() != nil {
			http.Error(w, "draining", http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("serving\n"))
	})
	server := &http.Server{
		Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	go func() { _ = server.Serve(netutil.LimitListener(listener, 256)) }()
	return server
}
