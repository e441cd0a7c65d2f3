package shim

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/logging"
)

func newValidateCommand() *cobra.Command {
	var show bool
	command := &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a queue file or a ConfigMap manifest, without a cluster",
		Long:  "Checks a queue file or a ConfigMap manifest as the webhook would. A FILE of - is standard input.",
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
			output, warnings, err := config.NormalizeFile(name, input)
			if !show {
				output = name + " is valid\n"
			}
			for _, warning := range warnings {
				command.PrintErrln("Warning:", warning)
			}
			if err == nil {
				_, err = io.WriteString(command.OutOrStdout(), output)
			}
			return err
		},
	}
	command.Flags().BoolVar(&show, "print", false, "print the configuration as it is understood")
	return command
}
