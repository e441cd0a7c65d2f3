package config

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	prometheusURLKey = "load.prometheus.url"

	// The default queries read node-exporter's series.
	defaultCPUQuery    = `sum by (node, instance) (rate(node_cpu_seconds_total{mode!~"idle|iowait|steal"}[$window]))`
	defaultMemoryQuery = `node_memory_MemTotal_bytes - node_memory_MemAvailable_bytes`

	// maxPollInterval leaves room for a failed poll within the three minutes
	// for which a measurement counts.
	maxPollInterval = time.Minute
)

// LoadSettings holds the keys for placement by measured load. The zero value turns that off.
type LoadSettings struct {
	Source string
	Mode   string
	// TargetUtilization and the ceilings are percentages of a node's
	// allocatable amount. A ceiling of zero is no ceiling.
	TargetUtilization int
	CPUCeiling        int
	MemoryCeiling     int
	PollInterval      time.Duration

	PrometheusURL string
	// The queries give cores and bytes in use, one series for each node.
	// In both, $window stands for PrometheusWindow.
	PrometheusCPUQuery    string
	PrometheusMemoryQuery string
	PrometheusWindow      time.Duration
}

// Enabled reports whether there is a source to read.
func (l *LoadSettings) Enabled() bool { return l.Source != "" && l.Source != "none" }

func (l *LoadSettings) keys() []key {
	return []key{
		{"load.source", "none", reloads, into(&l.Source, anyCase(oneOf("none", "metrics-server", "prometheus")))},
		{"load.mode", "pack", reloads, into(&l.Mode, anyCase(oneOf("pack", "spread")))},
		{"load.targetUtilization", "40", reloads, percentage(&l.TargetUtilization, 1)},
		{"load.cpuCeiling", "0", reloads, percentage(&l.CPUCeiling, 0)},
		{"load.memoryCeiling", "0", reloads, percentage(&l.MemoryCeiling, 0)},
		{"load.pollInterval", "15s", reloads, pollInterval(&l.PollInterval)},
		{prometheusURLKey, "", reloads, into(&l.PrometheusURL, serverURL)},
		{"load.prometheus.cpuQuery", defaultCPUQuery, reloads, into(&l.PrometheusCPUQuery, anyText)},
		{"load.prometheus.memoryQuery", defaultMemoryQuery, reloads, into(&l.PrometheusMemoryQuery, anyText)},
		{"load.prometheus.window", "2m", reloads, duration(&l.PrometheusWindow, time.Second)},
	}
}

// check refuses what no single key shows.
func (l *LoadSettings) check(r *report, given map[string]string) {
	if l.Source == "prometheus" && strings.TrimSpace(given[prometheusURLKey]) == "" {
		r.refuse(place{key: prometheusURLKey}, "must be set when load.source is prometheus")
	}
}

// into keeps the normal form that set returns.
func into(field *string, set setter) setter {
	return func(text string) (_ string, err error) {
		*field, err = set(text)
		return *field, err
	}
}

func anyText(text string) (string, error) { return text, nil }

func percentage(field *int, least int64) setter {
	return func(text string) (string, error) {
		normal, err := integer(field, least, 100)(strings.TrimSpace(strings.TrimSuffix(text, "%")))
		if err != nil {
			return "", errors.New("must be a whole percentage from " + strconv.FormatInt(least, 10) + " to 100")
		}
		return normal, nil
	}
}

func pollInterval(field *time.Duration) setter {
	return func(text string) (string, error) {
		normal, err := duration(field, time.Second)(text)
		if err == nil && *field > maxPollInterval {
			return "", errors.New("must be at most " + maxPollInterval.String())
		}
		return normal, err
	}
}

func serverURL(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return "", errors.New("must be an http or https URL")
	case u.User != nil:
		return "", errors.New("must hold no user or password, because the REST API shows it")
	}
	return text, nil
}
