package devices

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// sharesPerDevice is the count of a device that many claims may share. It only
// has to be more than the pods of one node can take.
const sharesPerDevice = 4096

// A deviceGroup is a number of devices that each have the same charge.
type deviceGroup struct {
	charge workload.Resources // of one device
	count  int64
	shared bool
	// plugin is the extended resource's name if a device plugin provides these
	// devices. A claim cannot be allocated such a device.
	plugin string
}

func (group deviceGroup) kind() string {
	return fmt.Sprint(group.charge, "/", group.shared, "/", group.plugin)
}

// capacity returns what all claims together can take of the device group.
func (group deviceGroup) capacity() workload.Resources {
	if group.shared {
		return group.charge.Scale(group.count).Scale(sharesPerDevice)
	}
	return group.charge.Scale(group.count)
}

// deviceGroups holds groups of devices by their kind.
type deviceGroups map[string]deviceGroup

// with adds a group in place and returns the map, which it makes if it is nil.
func (groups deviceGroups) with(group deviceGroup) deviceGroups {
	if groups == nil {
		groups = deviceGroups{}
	}
	kind := group.kind()
	group.count += groups[kind].count
	groups[kind] = group
	return groups
}

// A nodeProfile lists the devices that a node can use. Nodes with the same
// devices share one, so that the charge of a request is computed once for each
// kind of node, however large the cluster is.
type nodeProfile struct {
	key      string
	groups   []deviceGroup
	capacity workload.Resources
	// offer is capacity without what the node's allocatable already has.
	offer workload.Resources
	nodes int
}

func newNodeProfile(groups deviceGroups) *nodeProfile {
	profile := &nodeProfile{}
	var key strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(groups)) {
		group := groups[kind]
		fmt.Fprint(&key, kind, "*", group.count, ";")
		profile.groups = append(profile.groups, group)
		profile.capacity = profile.capacity.Add(group.capacity())
		profile.offer = profile.offer.Add(group.capacity())
		if group.plugin != "" {
			profile.offer = profile.offer.Sub(workload.Resources{group.plugin: group.count})
		}
	}
	profile.key = key.String()
	return profile
}

// extendedResources returns the part of a list that devices might provide.
func extendedResources(list v1.ResourceList) workload.Resources {
	var found workload.Resources
	for name, quantity := range list {
		if schedutil.IsDRAExtendedResourceName(name) && quantity.Sign() > 0 {
			found = found.Add(workload.Resources{string(name): quantity.Value()})
		}
	}
	return found.AtMost(workload.MaxPodAmount)
}

func (l *Ledger) devicesOf(node *v1.Node) deviceGroups {
	var groups deviceGroups
	add := func(more deviceGroups) {
		for _, one := range more {
			groups = groups.with(one)
		}
	}
	for id := range l.poolsOfNode[node.Name] {
		add(l.pools[id].local[node.Name])
	}
	for id := range l.remotePools {
		for _, remote := range l.pools[id].remote {
			if remote.reaches(node) {
				add(remote.groups)
			}
		}
	}
	// A device plugin's devices count in the class that has their name, so that
	// a pod pays the same on either kind of node.
	for name, count := range extendedResources(node.Status.Allocatable) {
		if c := l.classes.providing(name); c != nil {
			groups = groups.with(deviceGroup{charge: c.unit, count: count, plugin: name})
		}
	}
	return groups
}

// recomputeNode gives a node its profile. A node without devices has none.
func (l *Ledger) recomputeNode(name string) {
	old := l.profileOfNode[name]
	var next *nodeProfile
	if node := l.nodes[name]; node != nil {
		next = l.sharedProfile(l.devicesOf(node))
	}
	if old != nil {
		if old.nodes--; old.nodes == 0 {
			delete(l.profiles, old.key)
			l.stale.estimates = true
		}
	}
	if next == nil {
		delete(l.profileOfNode, name)
	} else {
		l.profileOfNode[name] = next
	}
	if l.nodes[name] != nil && !old.offered().Equal(next.offered()) {
		l.changedNodes.Insert(name)
	}
	l.recomputeModels(name)
}

func (l *Ledger) sharedProfile(groups deviceGroups) *nodeProfile {
	if len(groups) == 0 {
		return nil
	}
	profile := newNodeProfile(groups)
	if l.profiles[profile.key] == nil {
		l.profiles[profile.key] = profile
		l.stale.estimates = true
	}
	profile = l.profiles[profile.key]
	profile.nodes++
	return profile
}

func (profile *nodeProfile) offered() workload.Resources {
	if profile == nil {
		return nil
	}
	return profile.offer
}
