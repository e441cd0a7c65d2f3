package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
)

type contender string

const (
	bridle        contender = "bridle"
	pluginMode    contender = "plugin-mode"
	kubeScheduler contender = "kube-scheduler"
	ceiling       contender = "ceiling"
)

const (
	// requestsPerSecond is Bridle's default, and the others get the same.
	requestsPerSecond = 1000
	inFlight          = 64
)

const schedulerConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: %q, qps: %d, burst: %[2]d}
profiles:
  - schedulerName: yunikorn
    plugins: {multiPoint: %s}
`

// start runs a contender as the administrator. Only Bridle's have URLs.
func (c contender) start(cluster *sandbox.Cluster, bin string, w workload) (*sandbox.Scheduler, error) {
	opts := sandbox.SchedulerOptions{Kubeconfig: cluster.Kubeconfig, Namespace: namespace}
	configure := func(plugins string) error {
		path := cluster.NewPath("config.yaml")
		opts.Args = []string{"--config=" + path, "--secure-port=0"}
		return os.WriteFile(path, fmt.Appendf(nil, schedulerConfig, cluster.Kubeconfig, requestsPerSecond, plugins), 0o600)
	}
	var err error
	switch c {
	case bridle:
		opts.Program = filepath.Join(bin, "yunikorn-scheduler")
	case pluginMode:
		opts.Program = filepath.Join(bin, "yunikorn-scheduler-plugin")
		err = configure("{enabled: [{name: YuniKornPlugin}], disabled: [{name: DefaultPreemption}]}")
	case kubeScheduler:
		opts.Program = filepath.Join(bin, "kube-scheduler")
		if err = configure("{}"); w.nativeGroups {
			opts.Args = append(opts.Args, "--feature-gates=GenericWorkload=true,TopologyAwareWorkloadScheduling=true")
		}
	case ceiling:
		opts.Args = []string{"-ceiling"}
		opts.Program, err = os.Executable()
	}
	if err != nil {
		return nil, err
	}
	if c == bridle || c == pluginMode {
		return cluster.StartScheduler(opts)
	}
	process, err := cluster.StartClient(opts.Program, opts.Kubeconfig, opts.Namespace, opts.Args, nil)
	return &sandbox.Scheduler{Process: process}, err
}

// postBindings is the ceiling: it deals the pods out to the nodes, and then waits to be stopped.
func postBindings(ctx context.Context) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.ContentType, config.QPS, config.Burst = runtime.ContentTypeProtobuf, requestsPerSecond, requestsPerSecond
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var binds errgroup.Group
	binds.SetLimit(inFlight)
	for i := range pods.Items {
		binds.Go(func() error {
			return client.CoreV1().Pods(namespace).Bind(ctx, &v1.Binding{
				ObjectMeta: metav1.ObjectMeta{Name: pods.Items[i].Name, UID: pods.Items[i].UID},
				Target:     v1.ObjectReference{Kind: "Node", Name: nodes.Items[i%len(nodes.Items)].Name},
			}, metav1.CreateOptions{})
		})
	}
	if err := binds.Wait(); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
