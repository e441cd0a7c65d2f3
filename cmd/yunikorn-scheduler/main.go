// Command yunikorn-scheduler schedules pods with the YuniKorn core and kube-scheduler's plugins.
package main

import (
	"os"

	"github.com/bridle-scheduler/bridle/pkg/shim"
)

func main() {
	os.Exit(shim.Main())
}
