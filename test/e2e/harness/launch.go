package harness

import (
	"encoding/json"
	"os"
	"slices"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

// An Option changes how a scheduler is started.
type Option func(*launch)

// launch is what a spec has asked for, whichever program is to provide it.
type launch struct {
	program    string
	probe      bool
	pluginMode bool
	account    *sandbox.Account
	proxy      *faults.Proxy
	kubeconfig string
	args, env  []string
	edits      []func(*configv1.KubeSchedulerConfiguration)
}

// WithProbe runs the build with the plugin that Cluster.Probe steers.
func WithProbe() Option { return func(l *launch) { l.probe = true } }

// InPluginMode reports whether BRIDLE_MODE has every spec run in plugin mode.
func InPluginMode() bool { return os.Getenv("BRIDLE_MODE") == "plugin" }

// AsPlugin runs the scheduler in plugin mode, whatever BRIDLE_MODE says.
func AsPlugin() Option { return func(l *launch) { l.pluginMode = true } }

// WithProgram runs another build.
func WithProgram(path string) Option { return func(l *launch) { l.program = path } }

// WithAccount runs the scheduler under another service account.
func WithAccount(account sandbox.Account) Option { return func(l *launch) { l.account = &account } }

// WithProxy puts a proxy from Cluster.NewProxy in the place of Cluster.Faults.
func WithProxy(proxy *faults.Proxy) Option { return func(l *launch) { l.proxy = proxy } }

// WithKubeconfig replaces the account and the proxy.
func WithKubeconfig(path string) Option { return func(l *launch) { l.kubeconfig = path } }

// WithArgs adds arguments.
func WithArgs(args ...string) Option { return func(l *launch) { l.args = append(l.args, args...) } }

// WithEnv adds variables, each as NAME=value.
func WithEnv(env ...string) Option { return func(l *launch) { l.env = append(l.env, env...) } }

// WithConfig edits the file for --config. It has one profile, whose Plugins is not nil.
func WithConfig(edit func(*configv1.KubeSchedulerConfiguration)) Option {
	return func(l *launch) { l.edits = append(l.edits, edit) }
}

// WithBackoff sets the first and the longest back-off, in seconds.
func WithBackoff(initial, longest int64) Option {
	return WithConfig(func(config *configv1.KubeSchedulerConfiguration) {
		config.PodInitialBackoffSeconds, config.PodMaxBackoffSeconds = &initial, &longest
	})
}

// WithPlugin enables a plugin at all its extension points.
func WithPlugin(name string) Option {
	return WithConfig(func(config *configv1.KubeSchedulerConfiguration) {
		multiPoint := &config.Profiles[0].Plugins.MultiPoint
		multiPoint.Enabled = append(multiPoint.Enabled, configv1.Plugin{Name: name})
	})
}

// WithPluginArgs sets a plugin's arguments, given as JSON.
func WithPluginArgs(name, args string) Option {
	return WithConfig(func(config *configv1.KubeSchedulerConfiguration) {
		profile := &config.Profiles[0]
		profile.PluginConfig = append(profile.PluginConfig, configv1.PluginConfig{Name: name, Args: runtime.RawExtension{Raw: []byte(args)}})
	})
}

// command turns the options into a command. It is the only place that knows
// which program schedules, and what that program needs to be told.
func (c *Cluster) command(options []Option) sandbox.SchedulerOptions {
	GinkgoHelper()
	var l launch
	for _, option := range options {
		option(&l)
	}
	name := "yunikorn-scheduler"
	if l.probe {
		name = "probe-scheduler"
		c.enableProbe(&l)
	}
	if l.pluginMode || (InPluginMode() && l.program == "") {
		name = enablePluginMode(&l, name)
	}
	if l.program == "" {
		l.program = Program(name)
	}
	if l.kubeconfig == "" {
		l.kubeconfig = c.kubeconfig(l)
	}
	if len(l.edits) > 0 {
		l.args = append(l.args, "--config="+c.writeConfig(l.edits))
	}
	return sandbox.SchedulerOptions{Program: l.program, Kubeconfig: l.kubeconfig, Namespace: c.SchedulerNamespace, Args: l.args, Env: l.env}
}

// enablePluginMode returns the program to run. A spec's own edits come after the plugin's.
func enablePluginMode(l *launch, name string) string {
	l.args = append(l.args, "--secure-port=0")
	l.edits = slices.Insert(l.edits, 0, func(config *configv1.KubeSchedulerConfiguration) {
		config.LeaderElection.LeaderElect = new(false)
		config.Profiles[0].Plugins.MultiPoint = configv1.PluginSet{
			Enabled: []configv1.Plugin{{Name: "YuniKornPlugin"}}, Disabled: []configv1.Plugin{{Name: "DefaultPreemption"}},
		}
	})
	if l.probe {
		l.env = append(l.env, protocol.PluginModeVariable+"=true")
		return name
	}
	return name + "-plugin"
}

func (c *Cluster) enableProbe(l *launch) {
	WithPlugin(protocol.PluginName)(l)
	WithPluginArgs(protocol.PluginName, `{"url":`+strconv.Quote(c.Probe().server.URL)+`}`)(l)
	// Named here too, it binds before DefaultBinder, which would leave it nothing to do.
	WithConfig(func(config *configv1.KubeSchedulerConfiguration) {
		config.Profiles[0].Plugins.Bind.Enabled = []configv1.Plugin{{Name: protocol.PluginName}}
	})(l)
}

func (c *Cluster) kubeconfig(l launch) string {
	GinkgoHelper()
	if l.account == nil {
		l.account = new(c.Account())
	}
	server := ""
	if l.proxy != nil {
		server = l.proxy.URL()
	} else if !c.Sandbox.Attached() {
		server = c.Faults().URL()
	}
	path, err := c.Sandbox.KubeconfigFor(c.ctx, *l.account, server)
	Expect(err).NotTo(HaveOccurred())
	return path
}

func (c *Cluster) writeConfig(edits []func(*configv1.KubeSchedulerConfiguration)) string {
	GinkgoHelper()
	config := &configv1.KubeSchedulerConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: configv1.SchemeGroupVersion.String(), Kind: "KubeSchedulerConfiguration"},
		Profiles: []configv1.KubeSchedulerProfile{{SchedulerName: new("yunikorn"), Plugins: &configv1.Plugins{}}},
	}
	for _, edit := range edits {
		edit(config)
	}
	text, err := json.Marshal(config)
	Expect(err).NotTo(HaveOccurred())
	path := c.Sandbox.NewPath("scheduler-config.json")
	Expect(os.WriteFile(path, text, 0o600)).To(Succeed())
	return path
}
