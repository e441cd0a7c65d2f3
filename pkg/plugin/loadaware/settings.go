package loadaware

import "github.com/bridle-scheduler/bridle/internal/config"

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

// Settings are the load.* keys of the ConfigMap.
type Settings = config.LoadSettings
