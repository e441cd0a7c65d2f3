package loadaware

import "time"

// The values of Settings.Source.
const (
	SourceNone          = "none"
	SourceMetricsServer = "metrics-server"
	SourcePrometheus    = "prometheus"
)

// The values of Settings.Mode.
const (
	// ModePack fills nodes up to the target, the fullest first.
	ModePack = "pack"
	// ModeSpread prefers the least loaded node.
	ModeSpread = "spread"
)

// Settings are the load.* keys of the ConfigMap. The zero value turns the plugin off.
type Settings struct {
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

func (s *Settings) enabled() bool {
	return s.Source != "" && s.Source != SourceNone
}
