package harness

import (
	"encoding/json"
	"maps"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// The scheduler's ConfigMaps. The harness keeps its own settings in the first.
const (
	DefaultsMap = "yunikorn-defaults"
	ConfigsMap  = "yunikorn-configs"
)

// Configure sets keys of yunikorn-configs, given as key, value, key, value. It
// does not wait for a running scheduler to reload them.
func (c *Cluster) Configure(settings ...string) {
	GinkgoHelper()
	wanted := c.ConfigMap(ConfigsMap, settings...)
	if !Now(c.Exists(wanted)) {
		c.Create(wanted)
		return
	}
	patch, err := json.Marshal(v1.ConfigMap{Data: wanted.Data})
	Expect(err).NotTo(HaveOccurred())
	c.Patch(wanted, string(patch))
}

// SetQueues sets queues.yaml, as Configure does.
func (c *Cluster) SetQueues(queues ...fixture.QueueBuilder) {
	GinkgoHelper()
	c.Configure("queues.yaml", fixture.Queues(queues...).String())
}

// ConfigMap builds a map in the scheduler's namespace.
func (c *Cluster) ConfigMap(name string, data ...string) *v1.ConfigMap {
	configMap := fixture.ConfigMap(name, data...)
	configMap.Namespace = c.SchedulerNamespace
	return configMap
}

// Account returns the scheduler's service account, which has the chart's roles.
func (c *Cluster) Account() sandbox.Account {
	GinkgoHelper()
	if c.account == nil {
		account, err := c.Sandbox.CreateChartSchedulerAccount(c.ctx, c.SchedulerNamespace)
		Expect(err).NotTo(HaveOccurred())
		c.account = &account
	}
	return *c.account
}

// ApacheAccount returns the same account with Apache's roles instead, for WithAccount.
// A spec can have only one of the two.
func (c *Cluster) ApacheAccount() sandbox.Account {
	GinkgoHelper()
	account, err := c.Sandbox.CreateApacheSchedulerAccount(c.ctx, c.SchedulerNamespace)
	Expect(err).NotTo(HaveOccurred())
	return account
}

// Grant gives the scheduler further rights in the whole cluster.
func (c *Cluster) Grant(rules ...rbacv1.PolicyRule) {
	GinkgoHelper()
	Expect(c.Sandbox.Grant(c.ctx, c.Account(), rules...)).To(Succeed())
}

// EnableLeaderElection turns it on.
func (c *Cluster) EnableLeaderElection() {
	GinkgoHelper()
	c.Configure("service.leaderElection", "true")
}

// writeDefaults leaves alone a map that the spec has made.
func (c *Cluster) writeDefaults() {
	GinkgoHelper()
	// At its usual pace the audit would never run in a short spec.
	defaults := c.ConfigMap(DefaultsMap, "service.auditInterval", "1s")
	if c.Sandbox.Attached() {
		defaults.Data["service.nodeSelector"] = sandbox.LabelOwned + "=true"
	}
	if err := c.Sandbox.Create(c.ctx, "", defaults); !apierrors.IsAlreadyExists(err) {
		Expect(err).NotTo(HaveOccurred())
	}
}

// settings returns the keys of both maps.
func (c *Cluster) settings() map[string]string {
	merged := map[string]string{}
	for _, name := range []string{DefaultsMap, ConfigsMap} {
		if stored, err := Get[*v1.ConfigMap](c, c.ConfigMap(name))(); err == nil {
			maps.Copy(merged, stored.Data)
		}
	}
	return merged
}
