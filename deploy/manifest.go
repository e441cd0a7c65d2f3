// Package deploy gives the sandbox the plain manifest, so that it can run the
// programs under the chart's own roles. It is not for import by other modules,
// and must hold no logic.
package deploy

import _ "embed" // for the manifest

// Manifest is the chart, rendered with its default values.
//
//go:embed bridle.yaml
var Manifest string

// PluginConfiguration is what the image for plugin mode passes as --config.
//
//go:embed scheduler-config.yaml
var PluginConfiguration string
