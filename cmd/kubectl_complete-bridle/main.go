// Command kubectl_complete-bridle is what kubectl runs to complete the arguments of `kubectl bridle`.
// It has the plugin do that, so that it need not be as large.
package main

import (
	"fmt"
	"os"
	"os/exec"
)

func main() {
	plugin := exec.Command("kubectl-bridle", append([]string{"__complete"}, os.Args[1:]...)...)
	plugin.Stdout = os.Stdout
	if err := plugin.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "kubectl_complete-bridle:", err)
		os.Exit(1)
	}
}
