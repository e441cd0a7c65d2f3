package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
)

const bareMessage = `The sandbox is up, with kube-scheduler and three nodes of 8 CPUs and 4 GPUs. In another terminal:

  export KUBECONFIG=%s
  helm install yunikorn deploy/chart --namespace yunikorn --create-namespace --wait

The chart's pods run as processes, which are listed below. Ctrl-C stops the sandbox and deletes all of it.
`

func bareCommand() *cobra.Command {
	var (
		flags    apiFlags
		releases map[string]string
	)
	cmd := &cobra.Command{
		Use:   "bare",
		Short: "Run a cluster without Bridle, on which the chart can be installed, and print its kubeconfig",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			starting, cancel := context.WithTimeout(cmd.Context(), startTimeout)
			defer cancel()
			cmd.PrintErrln("Starting etcd, kube-apiserver, the controllers and kube-scheduler...")
			cluster, err := flags.start(starting, sandbox.Options{Program: self, DefaultScheduler: true, NoDefinitions: true})
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, cluster.Stop()) }()

			out := cmd.OutOrStdout()
			stop, err := cluster.RunChartPods(cmd.Context(), sandbox.ChartPodOptions{
				Programs: filepath.Dir(self), Releases: releases,
				Report: func(pod *v1.Pod, news string) { _, _ = fmt.Fprintf(out, "%s/%s %s\n", pod.Namespace, pod.Name, news) },
			})
			defer stop()
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintf(out, bareMessage, cluster.Kubeconfig); err != nil {
				return err
			}
			return supervise(cmd.Context(), cluster.ControlPlane)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringToStringVar(&releases, "release", nil, "VERSION=DIR: run the images of that version from the programs in DIR")
	return cmd
}
