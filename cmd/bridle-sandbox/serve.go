package main

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bridle-scheduler/bridle/internal/sandbox/controlplane"
	"github.com/bridle-scheduler/bridle/internal/sandbox/credentials"
	"github.com/bridle-scheduler/bridle/internal/sandbox/process"
)

const emulatedVersionUsage = "act as this older Kubernetes release, 1.34 to 1.36"

func serveCommand() *cobra.Command {
	var (
		opts        controlplane.Options
		dir         string
		controllers bool
	)
	cmd := &cobra.Command{
		Use:   "serve --dir DIR",
		Short: "Run only the control plane, until its parent process ends",
		Long:  "Run etcd, kube-apiserver and the controllers. DIR/kubeconfig appears when they are ready.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" {
				return errors.New("serve needs --dir")
			}
			absolute, err := filepath.Abs(dir)
			if err != nil {
				return err
			}
			opts.Dir, opts.NoControllers = credentials.Dir(absolute), !controllers
			ctx, cancel := process.WithParent(cmd.Context())
			defer cancel()
			return controlplane.Run(ctx, opts)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&dir, "dir", "", "an empty directory for the credentials and etcd's data")
	flags.BoolVar(&controllers, "controllers", true, "run the controllers")
	flags.BoolVar(&opts.DefaultScheduler, "default-scheduler", false, "run kube-scheduler too")
	flags.StringVar(&opts.EmulatedVersion, "emulated-version", "", emulatedVersionUsage)
	flags.StringArrayVar(&opts.APIServerFlags, "apiserver-flag", nil, "a further flag for kube-apiserver; may be repeated")
	return cmd
}
