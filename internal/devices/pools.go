package devices

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

type poolID struct {
	driver, name string
}

func poolOf(s *resourcev1.ResourceSlice) poolID {
	return poolID{s.Spec.Driver, s.Spec.Pool.Name}
}

// slice is a ResourceSlice with the classes that each of its devices is in.
type slice struct {
	*resourcev1.ResourceSlice
	classes [][]string
	// failures holds the first error of each class whose selectors fail here.
	failures map[string]error
}

func newSlice(object *resourcev1.ResourceSlice) *slice {
	return &slice{ResourceSlice: object, classes: make([][]string, len(object.Spec.Devices)), failures: map[string]error{}}
}

// match evaluates one class, which may be gone, on the devices of a slice.
func (l *Ledger) match(s *slice, name string) {
	c := l.classes[name]
	delete(s.failures, name)
	l.failingSlices.remove(name, s.Name)
	for i := range s.Spec.Devices {
		s.classes[i] = slices.DeleteFunc(s.classes[i], func(other string) bool { return other == name })
		if c == nil {
			continue
		}
		switch selected, err := c.selects(s.Spec.Driver, &s.Spec.Devices[i]); {
		case selected:
			s.classes[i] = append(s.classes[i], name)
		case err != nil && s.failures[name] == nil:
			s.failures[name] = err
			l.failingSlices.add(name, s.Name)
			l.stale.estimates = true
		}
	}
	l.stale.pools.Insert(poolOf(s.ResourceSlice))
}

// classError says why no request for a class can be met, if the cause
// lies in the class. Core offers such a request no node, so the DRA plugin's
// Filter would never run and report it.
func (l *Ledger) classError(name string) error {
	c := l.classes[name]
	if c == nil {
		return fmt.Errorf("device class %s does not exist", name)
	}
	if len(l.failingSlices[name]) == 0 {
		return c.compileErr
	}
	for _, profile := range l.profiles {
		if len(alternative{class: name}.groups(profile)) > 0 {
			return nil
		}
	}
	return l.slices[slices.Min(l.failingSlices[name].UnsortedList())].failures[name]
}

// pool sums up the devices in the current slices of one resource pool.
type pool struct {
	charges map[string]workload.Resources // by device
	local   map[string]deviceGroups       // by node
	remote  []remoteDevices
}

// remoteDevices can be used from the nodes that selector matches, or from all
// nodes if it is nil.
type remoteDevices struct {
	groups   deviceGroups
	selector *nodeaffinity.LazyErrorNodeSelector
}

func (r remoteDevices) reaches(node *v1.Node) bool {
	if r.selector == nil {
		return true
	}
	matches, _ := r.selector.Match(node) // A bad selector matches nothing.
	return matches
}

// newPool ignores all but the pool's newest generation, as the allocator does.
func newPool(members []*slice, cs classes) *pool {
	p := &pool{charges: map[string]workload.Resources{}, local: map[string]deviceGroups{}}
	var generation int64
	for _, s := range members {
		generation = max(generation, s.Spec.Pool.Generation)
	}
	remote := map[*v1.NodeSelector]deviceGroups{}
	for _, s := range members {
		if s.Spec.Pool.Generation < generation {
			continue
		}
		for i := range s.Spec.Devices {
			device := &s.Spec.Devices[i]
			if _, repeated := p.charges[device.Name]; repeated || len(s.classes[i]) == 0 {
				continue
			}
			one := deviceGroup{charge: cs.charge(s.classes[i]), count: 1, shared: ptr.Deref(device.AllowMultipleAllocations, false)}
			p.charges[device.Name] = one.charge

			node, selector := s.Spec.NodeName, s.Spec.NodeSelector
			if ptr.Deref(s.Spec.PerDeviceNodeSelection, false) {
				node, selector = device.NodeName, device.NodeSelector
			}
			if node != nil && *node != "" {
				p.local[*node] = p.local[*node].with(one)
			} else {
				remote[selector] = remote[selector].with(one)
			}
		}
	}
	for selector, devices := range remote {
		r := remoteDevices{groups: devices}
		if selector != nil {
			r.selector = nodeaffinity.NewLazyErrorNodeSelector(selector)
		}
		p.remote = append(p.remote, r)
	}
	return p
}

func (l *Ledger) deviceCharge(id poolID, device string) workload.Resources {
	if p := l.pools[id]; p != nil {
		return p.charges[device]
	}
	return nil
}

// recomputePool rebuilds a pool, and marks the nodes and pods that depend on it as stale.
func (l *Ledger) recomputePool(id poolID) {
	if old := l.pools[id]; old != nil {
		l.markNodesStale(old)
		for name := range old.local {
			l.poolsOfNode.remove(name, id)
		}
		delete(l.pools, id)
		l.remotePools.Delete(id)
	}
	var members []*slice
	for name := range l.slicesOfPool[id] {
		members = append(members, l.slices[name])
	}
	if len(members) > 0 {
		// The order is fixed so that a device that is listed twice counts the same after a restart.
		slices.SortFunc(members, func(a, b *slice) int { return strings.Compare(a.Name, b.Name) })
		p := newPool(members, l.classes)
		l.pools[id] = p
		l.markNodesStale(p)
		for name := range p.local {
			l.poolsOfNode.add(name, id)
		}
		if len(p.remote) > 0 {
			l.remotePools.Insert(id)
		}
	}
	for claim := range l.claimsOfPool[id] {
		l.markUsersStale(claim)
	}
}

func (l *Ledger) markNodesStale(p *pool) {
	for name := range p.local {
		l.stale.nodes.Insert(name)
	}
	for _, remote := range p.remote {
		for name, n := range l.nodes {
			if remote.reaches(n) {
				l.stale.nodes.Insert(name)
			}
		}
	}
}
