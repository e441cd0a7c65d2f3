// Command yunikorn-admission-controller routes pods to the scheduler, records
// who created them, and checks changes to the scheduler's configuration.
package main

import (
	"os"

	"github.com/bridle-scheduler/bridle/pkg/admission"
)

func main() {
	os.Exit(admission.Main())
}
