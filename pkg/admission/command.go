package admission

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bridle-scheduler/bridle/internal/buildinfo"
	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/logging"
)

// Main runs the controller from the process's arguments and environment, and
// returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	renew := make(chan os.Signal, 1)
	signal.Notify(renew, syscall.SIGUSR1)

	opts := options{namespace: cmp.Or(os.Getenv("NAMESPACE"), metav1.NamespaceDefault), renew: renew}
	if newCommand(opts).ExecuteContext(ctx) != nil {
		return 1
	}
	return 0
}

func newCommand(opts options) *cobra.Command {
	command := &cobra.Command{
		Use: "yunikorn-admission-controller",
		Long: `Routes pods to the scheduler, records who created them, and checks changes to
the scheduler's configuration.

NAMESPACE names the namespace of the ConfigMaps and the Secret. Outside a
cluster, KUBECONFIG names the credentials. SIGUSR1 renews the certificates.`,
		Version:      buildinfo.Version(),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error {
			loggers := logging.New(command.OutOrStdout())
			loggers.Install()
			client, err := connect(command.Name())
			if err != nil {
				return err
			}
			return run(command.Context(), client, loggers, opts)
		},
	}
	flags := command.Flags()
	flags.StringVar(&opts.listenAddress, "listen-address", ":9089", "address of the webhooks, /health and /metrics, all HTTPS")
	flags.Var(&opts.webhookURL, "webhook-url", "register this https://host:port in place of the Service")
	flags.Var(&opts.installation, "installation", "the name of this installation, if it is not the cluster's default one")
	flags.BoolVar(&opts.failClosed, "fail-closed", false, "refuse tenants' pods and workloads while no replica answers")
	flags.StringVar(&opts.schedulerServiceAccount, "scheduler-service-account", "yunikorn-admin",
		"service account in NAMESPACE that may create placeholders for any user")
	flags.StringVar(&opts.ownerClusterRole, "owner-cluster-role", "", "ClusterRole whose deletion removes the webhooks")
	flags.StringVar(&opts.policyBinding, "policy-binding", "", "ValidatingAdmissionPolicyBinding on which to note who may name any user")
	return command
}

func connect(program string) (kubernetes.Interface, error) {
	cfg, err := kube.Connect(program)
	if err != nil {
		return nil, err
	}
	// Our reads are made for requests that the API server has let in already.
	cfg.QPS = -1
	return kubernetes.NewForConfig(cfg)
}
