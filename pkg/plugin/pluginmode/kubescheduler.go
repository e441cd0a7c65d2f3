package pluginmode

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/events"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/compatibility"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/klog/v2"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"sigs.k8s.io/yaml"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// defaultConfig stands in for --config. kube-scheduler's own default would
// compete with the cluster's scheduler for its Lease and its pods.
const defaultConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
profiles:
  - schedulerName: yunikorn
    plugins:
      multiPoint:
        enabled: [{name: ` + Name + `}]
        disabled: [{name: DefaultPreemption}]
`

// KubeScheduler is kube-scheduler's own command: its flags, its secure port, its leader
// election, and its loop for the other profiles. Call the methods in their order here.
type KubeScheduler struct {
	opts   *options.Options
	file   []byte
	config appconfig.CompletedConfig
	// kubeconfig is empty inside a cluster.
	kubeconfig string
}

// NewKubeScheduler gives a command kube-scheduler's flags.
func NewKubeScheduler(command *cobra.Command) *KubeScheduler {
	s := &KubeScheduler{opts: options.NewOptions(), file: []byte(defaultConfig)}
	globalflag.AddGlobalFlags(s.opts.Flags.FlagSet("global"), command.Name(), logs.SkipLoggingConfigurationFlags())
	for _, flags := range s.opts.Flags.FlagSets {
		command.Flags().AddFlagSet(flags)
	}
	return s
}

// Start applies the flags that concern the whole process, and reads --config.
func (s *KubeScheduler) Start() (err error) {
	if err := s.opts.ComponentGlobalsRegistry.Set(); err != nil {
		return err
	}
	gates := s.opts.ComponentGlobalsRegistry.FeatureGateFor(compatibility.DefaultKubeComponent)
	if err := logsapi.ValidateAndApply(s.opts.Logs, gates); err != nil {
		return err
	}
	if s.opts.ConfigFile != "" {
		if s.file, err = os.ReadFile(s.opts.ConfigFile); err != nil {
			return fmt.Errorf("--config: %w", err)
		}
	}
	return nil
}

// Config returns the name and the text of the KubeSchedulerConfiguration.
func (s *KubeScheduler) Config() (name string, text []byte) { return s.opts.ConfigFile, s.file }

// Connect finds the cluster by the flags or the configuration, and else as the standalone scheduler does.
func (s *KubeScheduler) Connect(program string) (*rest.Config, error) {
	var written configv1.KubeSchedulerConfiguration
	if err := yaml.Unmarshal(s.file, &written); err != nil {
		return nil, fmt.Errorf("--config %s: %w", s.opts.ConfigFile, err)
	}
	s.kubeconfig = cmp.Or(s.opts.Deprecated.Kubeconfig, written.ClientConnection.Kubeconfig)
	if s.kubeconfig == "" && s.opts.Master == "" {
		if _, err := rest.InClusterConfig(); err != nil {
			s.kubeconfig = clientcmd.NewDefaultClientConfigLoadingRules().GetDefaultFilename()
		}
		return kube.Connect(program)
	}
	config, err := clientcmd.BuildConfigFromFlags(s.opts.Master, s.kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	return kube.Tune(config, program), nil
}

// Configure sets kube-scheduler up, and returns what a Host needs for the other profiles.
func (s *KubeScheduler) Configure(ctx context.Context, cfg *schedulerconfig.KubeSchedulerConfiguration) (*predicates.OtherProfiles, error) {
	path := s.opts.WriteConfigTo
	s.opts.ConfigFile, s.opts.ComponentConfig = "", cfg.DeepCopy()
	s.opts.ComponentConfig.ClientConnection.Kubeconfig = s.kubeconfig
	if err := utilerrors.NewAggregate(s.opts.Validate()); err != nil {
		return nil, err
	}
	config, err := s.opts.Config(ctx)
	if err != nil {
		return nil, err
	}
	s.config = config.Complete()
	// With a path, this ends the process.
	if err := options.LogOrWriteConfig(klog.FromContext(ctx), path, &s.config.ComponentConfig, cfg.Profiles); err != nil {
		return nil, err
	}
	return &predicates.OtherProfiles{
		Recorder: func(profile string) events.EventRecorderLogger { return s.config.EventBroadcaster.NewRecorder(profile) },
		Options: []scheduler.Option{
			scheduler.WithPercentageOfNodesToScore(cfg.PercentageOfNodesToScore),
			scheduler.WithPodInitialBackoffSeconds(cfg.PodInitialBackoffSeconds),
			scheduler.WithPodMaxBackoffSeconds(cfg.PodMaxBackoffSeconds),
			scheduler.WithPodMaxInUnschedulablePodsDuration(s.config.PodMaxInUnschedulablePodsDuration),
		},
	}, nil
}

// Elects reports whether kube-scheduler holds an election of its own.
func (s *KubeScheduler) Elects() bool { return s.config.LeaderElection != nil }

// Run runs kube-scheduler on a Host until ctx ends. It calls leading once it has
// won its own election, or at once if it holds none.
func (s *KubeScheduler) Run(ctx context.Context, host *predicates.Host, leading func()) error {
	s.config.InformerFactory, s.config.DynInformerFactory = host.Informers(), nil
	return app.Run(ctx, &s.config, host.KubeScheduler(leading))
}
