package config

import (
	"strings"
	"testing"
	"time"
)

func TestLoadKeysReload(t *testing.T) {
	c, warnings, err := mustLoad(t, nil).Reload(nil, configMap(pairs{
		"load.source": "Prometheus", "load.mode": "spread", "load.targetUtilization": "55%", "load.cpuCeiling": "90",
		"load.memoryCeiling": "80 %", "load.pollInterval": "1m", "load.prometheus.url": "https://prometheus.example:9090/a",
		"load.prometheus.cpuQuery": "cores\n", "load.prometheus.memoryQuery": "bytes", "load.prometheus.window": "30s",
	}))
	if found := findings(warnings, err); found != "" {
		t.Fatal(found)
	}
	expect(t, "settings", c.Load, LoadSettings{
		Source: "prometheus", Mode: "spread", TargetUtilization: 55, CPUCeiling: 90, MemoryCeiling: 80, PollInterval: time.Minute,
		PrometheusURL: "https://prometheus.example:9090/a", PrometheusCPUQuery: "cores", PrometheusMemoryQuery: "bytes", PrometheusWindow: 30 * time.Second,
	})
}

func TestBadLoadKeysAreRefused(t *testing.T) {
	for _, test := range []struct{ key, value, want string }{
		{"load.source", "graphite", "must be one of none, metrics-server, prometheus"},
		{"load.source", "prometheus", "load.prometheus.url: must be set"},
		{"load.targetUtilization", "0.4", "whole percentage from 1 to 100"},
		{"load.cpuCeiling", "101", "whole percentage from 0 to 100"},
		{"load.pollInterval", "5m", "at most 1m"},
		{"load.prometheus.url", "prometheus:9090", "http or https URL"},
		{"load.prometheus.url", "http://me:word@prometheus", "no user or password"},
	} {
		_, _, err := Load(nil, configMap(pairs{test.key: test.value}))
		if got := findings(nil, err); !strings.Contains(got, test.key) || !strings.Contains(got, test.want) {
			t.Errorf("%s: %s gave %q, want %q", test.key, test.value, got, test.want)
		}
	}
}
