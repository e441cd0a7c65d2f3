// Package buildinfo reads what the linker has recorded about the running
// program. It must import nothing of Bridle's, so that any program can link it.
package buildinfo

import (
	"runtime"
	"runtime/debug"
)

const unknown = "unknown"

// Version returns the version of the program's main module.
func Version() string { return ForCore()["buildVersion"] }

// ForCore describes the program, under the keys that core's REST API shows.
func ForCore() map[string]string {
	info := map[string]string{
		"buildVersion": unknown, "buildDate": unknown, "goVersion": runtime.Version(), "arch": runtime.GOARCH,
		"coreSHA": unknown, "siSHA": unknown, "shimSHA": unknown,
	}
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return info
	}
	info["buildVersion"] = build.Main.Version
	for _, module := range build.Deps {
		version := module.Version
		if module.Replace != nil {
			version = module.Replace.Version
		}
		switch module.Path {
		case "github.com/apache/yunikorn-core":
			info["coreSHA"] = version
		case "github.com/apache/yunikorn-scheduler-interface":
			info["siSHA"] = version
		}
	}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "vcs.revision":
			info["shimSHA"] = setting.Value
		case "vcs.time":
			info["buildDate"] = setting.Value
		}
	}
	return info
}
