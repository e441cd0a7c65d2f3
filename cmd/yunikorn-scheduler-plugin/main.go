// Command yunikorn-scheduler-plugin is kube-scheduler with the plugin YuniKornPlugin.
package main

import (
	"os"

	"github.com/bridle-scheduler/bridle/pkg/shim"
)

func main() {
	os.Exit(shim.PluginMain())
}
