// Command kubectl-bridle is the kubectl plugin: `kubectl bridle`.
package main

import (
	"os"

	"github.com/bridle-scheduler/bridle/pkg/cli"
)

func main() { os.Exit(cli.Main()) }
