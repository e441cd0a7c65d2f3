package config

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	hotRefreshKey = "service.enableConfigHotRefresh"
	// uniqueAppIDsKey is in the table twice: the webhook follows a change at
	// once, but the scheduler would give the pods it knows a second id.
	uniqueAppIDsKey = "admissionController.filtering.generateUniqueAppId"

	// maxCoreEvents bounds the sizes of core's event buffers, which it
	// allocates whole.
	maxCoreEvents = 100_000_000
)

// keys is the table of all keys but the queue file and the log levels, bound to
// the fields of c. A test holds docs/configuration.md to it.
func (c *Config) keys() []key {
	a := &c.Admission
	return append([]key{
		{"service.clusterId", "mycluster", restartOnly, word(&c.ClusterID, isClusterID)},
		{"service.policyGroup", "queues", restartOnly, word(&c.PolicyGroup, validation.IsConfigMapKey)},
		{hotRefreshKey, "true", reloads, boolean(&c.HotRefresh)},
		{"service.schedulerNames", "yunikorn", restartOnly, words(&c.SchedulerNames, validation.IsQualifiedName)},
		{"service.nodeSelector", "", restartOnly, selector(&c.NodeSelector)},
		{"service.nodeInstanceTypeNodeLabelKey", "node.kubernetes.io/instance-type", restartOnly, word(&c.InstanceTypeLabel, validation.IsQualifiedName)},
		{"service.volumeBindTimeout", "10m", restartOnly, duration(&c.VolumeBindTimeout, time.Second)},
		{"service.disableGangScheduling", "false", restartOnly, boolean(&c.DisableGangScheduling)},
		{"service.placeholderImage", "registry.k8s.io/pause:3.7", restartOnly, word(&c.Placeholder.Image, isImage)},
		{"service.placeholderRunAsUser", "0", restartOnly, integer(&c.Placeholder.RunAsUser, 0, math.MaxInt32)},
		{"service.placeholderRunAsGroup", "0", restartOnly, integer(&c.Placeholder.RunAsGroup, 0, math.MaxInt32)},
		{"service.placeholderFsGroup", "0", restartOnly, integer(&c.Placeholder.FSGroup, 0, math.MaxInt32)},
		{"service.respectDisruptionBudgets", "false", reloads, boolean(&c.RespectDisruptionBudgets)},
		{"service.holdTimeout", "10m", reloads, duration(&c.HoldTimeout, time.Nanosecond)},
		{"service.backfill", "true", reloads, boolean(&c.Backfill)},
		{"service.preferences", "true", reloads, boolean(&c.Preferences)},
		{"service.topologyLevels", "", reloads | lenient, words(&c.TopologyLevels, validation.IsQualifiedName)},
		{"service.nodePenalty", "1m", reloads, duration(&c.NodePenalty, 0)},
		{"service.leaderElection", "false", restartOnly, boolean(&c.LeaderElection)},
		{"service.leaseDuration", "15s", restartOnly, duration(&c.LeaseDuration, 2*time.Second)},
		{"service.auditInterval", "30s", restartOnly, duration(&c.AuditInterval, 100*time.Millisecond)},
		{"service.stallTimeout", "2m", restartOnly, duration(&c.StallTimeout, time.Second)},
		{"kubernetes.qps", "1000", restartOnly, integer(&c.QPS, -1, math.MaxInt32)},
		{"kubernetes.burst", "1000", restartOnly, integer(&c.Burst, 1, math.MaxInt32)},
		{uniqueAppIDsKey, "false", restartOnly, boolean(&c.UniqueAppIDs)},

		// Core reads these from Extra. It loses its events for good when
		// tracking is switched while it runs.
		{configs.HealthCheckInterval, "30s", lenient, duration(new(time.Duration), math.MinInt64)},
		{configs.CMEventTrackingEnabled, "true", lenient | restartOnly, boolean(new(bool))},
		{configs.CMEventRequestCapacity, "1000", lenient, eventCount},
		{configs.CMEventRingBufferCapacity, "100000", lenient, eventCount},
		{configs.CMRESTResponseSize, "10000", lenient, integer(new(int64), 1, math.MaxInt64)},
		{configs.CMMaxEventStreams, "100", lenient, integer(new(int64), 0, math.MaxInt64)},
		{configs.CMMaxEventStreamsPerHost, "15", lenient, integer(new(int64), 0, math.MaxInt64)},

		{"admissionController.webHook.amServiceName", "yunikorn-admission-controller-service", lenient, word(&a.ServiceName, validation.IsDNS1123Label)},
		{"admissionController.filtering.processNamespaces", "", lenient | includes, patterns(&a.ProcessNamespaces)},
		{"admissionController.filtering.bypassNamespaces", "^kube-system$", lenient | excludes | mayBeEmpty, patterns(&a.BypassNamespaces)},
		{"admissionController.filtering.labelNamespaces", "", lenient | includes, patterns(&a.LabelNamespaces)},
		{"admissionController.filtering.noLabelNamespaces", "", lenient | excludes, patterns(&a.NoLabelNamespaces)},
		{uniqueAppIDsKey, "false", lenient, boolean(&a.UniqueAppIDs)},
		{"admissionController.accessControl.bypassAuth", "false", lenient, boolean(&a.BypassAuth)},
		{"admissionController.accessControl.trustControllers", "true", lenient | grantsTrust, boolean(&a.TrustControllers)},
		{"admissionController.accessControl.systemUsers", "^system:serviceaccount:kube-system:", lenient | includes | mayBeEmpty, patterns(&a.SystemUsers)},
		{"admissionController.accessControl.externalUsers", "", lenient | includes, patterns(&a.ExternalUsers)},
		{"admissionController.accessControl.externalGroups", "", lenient | includes, patterns(&a.ExternalGroups)},

		{name: "service.schedulingInterval", traits: noEffect},
		{name: "service.eventChannelCapacity", traits: noEffect},
		{name: "service.dispatchTimeout", traits: noEffect},
		{name: "service.operatorPlugins", traits: noEffect},
		{name: "admissionController.filtering.defaultQueue", traits: noEffect},
		{name: "admissionController.webHook.schedulerServiceAddress", traits: noEffect},
	}, c.Load.keys()...)
}

// key is one row of the table.
type key struct {
	name     string
	fallback string
	traits   traits
	set      setter
}

type traits uint8

const (
	// restartOnly keys keep their start-up value through reloads.
	restartOnly traits = 1 << iota
	// lenient keys take their default in place of a bad value that is stored already.
	lenient
	// includes and excludes mark lists of expressions. A bad expression must
	// not widen who is trusted or what is processed, so it matches nothing in
	// the first kind and everything in the second.
	includes
	excludes
	// grantsTrust marks a Boolean that is false if it cannot be read, whatever its default.
	grantsTrust
	// mayBeEmpty keys take an empty value as it is, not as their default.
	mayBeEmpty
	// noEffect keys are Apache's, and have no meaning here.
	noEffect

	reloads traits = 0
)

// read sets the key's field from given, and returns the value in normal form.
func (k key) read(r *report, given map[string]string) string {
	at := place{key: k.name}
	text, isSet := given[k.name]
	text = strings.TrimSpace(text)
	if k.traits&noEffect != 0 {
		if isSet {
			r.warn(at, "has no effect in Bridle")
		}
		return text
	}
	if !isSet || text == "" && k.traits&mayBeEmpty == 0 {
		return k.force(k.fallback)
	}

	value, err := k.set(text)
	switch {
	case err == nil:
		return value
	case r.refuses(k.name):
		// The key has two rows, and the first has spoken.
	case k.traits&includes != 0:
		r.fault(at, "%.80q: %v; a bad expression here matches nothing, nor do those after it", text, err)
		return k.force(replaceBadPatterns(text, `[^\s\S]`))
	case k.traits&excludes != 0:
		r.fault(at, "%.80q: %v; a bad expression here matches every namespace", text, err)
		return k.force(replaceBadPatterns(text, ".*"))
	case k.traits&grantsTrust != 0:
		r.fault(at, "%.80q: %v; anything else counts as false", text, err)
		return k.force("false")
	case k.traits&lenient != 0 && !errors.Is(err, errTooManyEvents):
		r.fault(at, "%.80q: %v; the default is %q", text, err, k.fallback)
	default:
		r.refuse(at, "%.80q: %v", text, err)
	}
	return k.force(k.fallback)
}

// force sets a value that is known to be good: a default, or one accepted before.
func (k key) force(text string) string {
	value, _ := k.set(text)
	return value
}
