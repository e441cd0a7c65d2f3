// Command probe is a custom build of the scheduler, with a plugin that the
// suites steer. It is built as probe-scheduler.
package main

import (
	"os"

	"github.com/bridle-scheduler/bridle/pkg/shim"
	"github.com/bridle-scheduler/bridle/test/e2e/probe/plugin"
	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

func main() {
	run := shim.Main
	if os.Getenv(protocol.PluginModeVariable) != "" {
		run = shim.PluginMain
	}
	os.Exit(run(shim.WithPlugin(protocol.PluginName, plugin.New)))
}
