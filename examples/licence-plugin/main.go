// Command licence-plugin is Bridle's scheduler with one more plugin.
package main

import (
	"os"

	"github.com/bridle-scheduler/bridle/pkg/shim"

	"example.com/licence-plugin/licence"
)

func main() {
	os.Exit(shim.Main(shim.WithPlugin(licence.Name, licence.New)))
}
