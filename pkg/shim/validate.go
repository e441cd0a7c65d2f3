package shim

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/logging"
)

func newValidateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a queue file or a ConfigMap manifest, without a cluster",
		Long:  "Checks a queue file or a ConfigMap manifest as start-up would. A FILE of - is standard input.",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			logging.New(io.Discard).Install()
			name, input := args[0], command.InOrStdin()
			if name != "-" {
				file, err := os.Open(name)
				if err != nil {
					return err
				}
				defer file.Close()
				input = file
			}
			warnings, err := config.ValidateFile(name, input)
			for _, warning := range warnings {
				command.PrintErrln("Warning:", warning)
			}
			if err == nil {
				_, err = io.WriteString(command.OutOrStdout(), name+" is valid\n")
			}
			return err
		},
	}
}
