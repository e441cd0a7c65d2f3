// Package config turns the two ConfigMaps into one validated, immutable value.
// Start-up, reload, the webhook and the validate command all use it, so they
// agree on what is acceptable. It must not call the API server, log, or change
// a running core.
//
// Core's validator touches core's process-wide logger, at debug level only. A
// process that runs core must install its loggers before the first Load.
package config

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"go.uber.org/zap/zapcore"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The ConfigMaps, both in the component's own namespace. Keys in the second
// override those in the first.
const (
	DefaultsName  = "yunikorn-defaults"
	OverridesName = "yunikorn-configs"
)

// Names returns the names of both ConfigMaps, in that order.
func Names() []string { return []string{DefaultsName, OverridesName} }

// Config is one accepted configuration. Nothing in it may be modified, its maps
// and slices included. keys.go says which key sets which field.
type Config struct {
	ClusterID   string
	PolicyGroup string
	// Queues is the queue file, rewritten so that core reads it as it was
	// meant. Empty selects core's default queues.
	Queues string
	// Extra is core's extra configuration: every known key that is set but for
	// the queue file, with the value in force in its normal form.
	Extra map[string]string
	// LogLevels holds levels by logger name; "" is the root.
	LogLevels  map[string]zapcore.Level
	HotRefresh bool

	// SchedulerNames and NodeSelector say which pods and nodes are ours.
	SchedulerNames []string
	NodeSelector   labels.Selector

	InstanceTypeLabel        string
	UniqueAppIDs             bool
	VolumeBindTimeout        time.Duration
	DisableGangScheduling    bool
	Placeholder              Placeholder
	RespectDisruptionBudgets bool
	// HoldTimeout is how long room is held for a pod or a gang that gains none.
	HoldTimeout time.Duration
	// Backfill lends held room to pods whose time limit ends before it is needed.
	Backfill    bool
	Preferences bool
	// TopologyLevels are node labels, the widest first.
	TopologyLevels []string
	// SortsNodes is set if the queue file has a nodesortpolicy.
	SortsNodes bool
	// NodePenalty is how long a node on which many pods failed is avoided.
	NodePenalty time.Duration

	LeaderElection bool
	LeaseDuration  time.Duration
	AuditInterval  time.Duration
	// StallTimeout is how long the scheduler's loop may make no
	// progress before /healthz fails.
	StallTimeout time.Duration

	// QPS and Burst limit the rate of API requests. A QPS of 0 or -1 sets no limit.
	QPS   float32
	Burst int

	Load      LoadSettings
	Admission Admission

	// What Reload compares with.
	given               map[string]string // the merged ConfigMaps
	frozen              map[string]string // restart-only keys, as at start-up
	partitions          []string
	userResolver        string
	rootMaxApplications uint64
	properties          sets.Set[queueProperty]
	faults              []Finding

	// resources holds where the queue file first names each resource.
	resources map[string]place
}

// Placeholder describes a gang's placeholder pods. An id of 0 means unset.
type Placeholder struct {
	Image      string
	RunAsUser  int64
	RunAsGroup int64
	FSGroup    int64
}

// Admission holds the admission controller's settings.
type Admission struct {
	ServiceName string

	// An empty ProcessNamespaces or LabelNamespaces stands for all namespaces.
	ProcessNamespaces Patterns
	BypassNamespaces  Patterns
	LabelNamespaces   Patterns
	NoLabelNamespaces Patterns
	UniqueAppIDs      bool

	BypassAuth       bool
	TrustControllers bool
	SystemUsers      Patterns
	ExternalUsers    Patterns
	ExternalGroups   Patterns
}

// Patterns is a list of unanchored regular expressions.
type Patterns []*regexp.Regexp

// Match reports whether any of the patterns matches name.
func (p Patterns) Match(name string) bool {
	return slices.ContainsFunc(p, func(re *regexp.Regexp) bool { return re.MatchString(name) })
}

// Load reads a configuration that is about to be stored. Either ConfigMap may be
// nil. The error is a Refusal; warnings are returned with it too.
func Load(defaults, overrides *v1.ConfigMap) (*Config, []Warning, error) {
	return load(nil, defaults, overrides, func(Finding) bool { return false })
}

// LoadStored reads the configuration to start with. Unlike Load it only warns
// of a setting that has no plain meaning but that it can run on: the
// configuration may be older than the check, and the cluster needs a scheduler.
func LoadStored(defaults, overrides *v1.ConfigMap) (*Config, []Warning, error) {
	return load(nil, defaults, overrides, func(Finding) bool { return true })
}

// Reload reads the configuration that follows c. Restart-only keys keep their
// values, and of what LoadStored only warns of, nothing may be added. On an
// error c stays in force, and if c has hot refresh off, the result is c itself.
func (c *Config) Reload(defaults, overrides *v1.ConfigMap) (*Config, []Warning, error) {
	if c.HotRefresh {
		return load(c, defaults, overrides, func(fault Finding) bool { return slices.ContainsFunc(c.faults, fault.Same) })
	}
	var r report
	if !maps.Equal(c.given, merge(new(report), defaults, overrides)) {
		r.warn(place{key: hotRefreshKey}, "is false, so changes wait for a restart")
	}
	return c, r.warnings, nil
}

// load reads a configuration. running is the one in force, nil at start-up.
func load(running *Config, defaults, overrides *v1.ConfigMap, tolerated func(Finding) bool) (*Config, []Warning, error) {
	var r report
	c := &Config{given: merge(&r, defaults, overrides)}
	c.readKeys(&r, running)
	c.Load.check(&r, c.given)
	c.readLogLevels(&r)
	c.readQueues(&r, running)
	c.faults = r.faults
	if r.judgeFaults(tolerated); len(r.refusal) > 0 {
		return nil, r.warnings, r.refusal
	}
	return c, r.warnings, nil
}

// readKeys sets every field that the key table covers, and Extra.
func (c *Config) readKeys(r *report, running *Config) {
	c.Extra, c.frozen = map[string]string{}, map[string]string{}

	table := c.keys()
	for _, k := range table {
		value := k.read(r, c.given)
		_, listed := c.given[k.name]
		if k.traits&restartOnly != 0 {
			if running != nil && value != running.frozen[k.name] {
				r.warn(place{key: k.name}, "needs a restart to become %.80q; it stays %.80q", value, running.frozen[k.name])
				value, listed = k.force(running.frozen[k.name]), true
			}
			c.frozen[k.name] = value
		}
		if listed {
			c.Extra[k.name] = value
		}
	}
	c.warnOfUnknownKeys(r, table)
}

func (c *Config) warnOfUnknownKeys(r *report, table []key) {
	known := []string{c.queueKey(), rootLevelKey}
	for _, k := range table {
		known = append(known, k.name)
	}
	for _, name := range slices.Sorted(maps.Keys(c.given)) {
		if _, isLevel := loggerOf(name); !isLevel && !slices.Contains(known, name) {
			r.warn(place{key: name}, "unknown key; the nearest known key is %s", nearest{name, known})
		}
	}
}
