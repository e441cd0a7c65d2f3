package devices

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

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

// fault says why no request for a class can be met, if the class is to blame.
// Core offers such a request no node, so Filter would never get to say it.
func (l *Ledger) fault(name string) error {
	c := l.classes[name]
	if c == nil {
		return fmt.Errorf("device class %s does not exist", name)
	}
	if len(l.failingSlices[name]) == 0 {
		return c.broken
	}
	for _, sh := range l.shapes {
		if len(option{class: name}.lots(sh)) > 0 {
			return nil
		}
	}
	return l.slices[slices.Min(l.failingSlices[name].UnsortedList())].failures[name]
}

// pool is what the current slices of one resource pool come to.
type pool struct {
	prices map[string]workload.Resources // by device
	local  map[string]stock              // by node
	remote []remoteStock
}

// remoteStock is reached from many nodes: from all, if selector is nil.
type remoteStock struct {
	stock    stock
	selector *nodeaffinity.LazyErrorNodeSelector
}

func (r remoteStock) reaches(node *v1.Node) bool {
	if r.selector == nil {
		return true
	}
	matches, _ := r.selector.Match(node) // A bad selector matches nothing.
	return matches
}

// newPool ignores all but the pool's newest generation, as the allocator does.
func newPool(members []*slice, cs classes) *pool {
	p := &pool{prices: map[string]workload.Resources{}, local: map[string]stock{}}
	var generation int64
	for _, s := range members {
		generation = max(generation, s.Spec.Pool.Generation)
	}
	remote := map[*v1.NodeSelector]stock{}
	for _, s := range members {
		if s.Spec.Pool.Generation < generation {
			continue
		}
		for i := range s.Spec.Devices {
			device := &s.Spec.Devices[i]
			if _, doubled := p.prices[device.Name]; doubled || len(s.classes[i]) == 0 {
				continue
			}
			one := lot{price: cs.price(s.classes[i]), count: 1, shared: isTrue(device.AllowMultipleAllocations)}
			p.prices[device.Name] = one.price

			node, selector := s.Spec.NodeName, s.Spec.NodeSelector
			if isTrue(s.Spec.PerDeviceNodeSelection) {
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
		r := remoteStock{stock: devices}
		if selector != nil {
			r.selector = nodeaffinity.NewLazyErrorNodeSelector(selector)
		}
		p.remote = append(p.remote, r)
	}
	return p
}

func (l *Ledger) priceOf(id poolID, device string) workload.Resources {
	if p := l.pools[id]; p != nil {
		return p.prices[device]
	}
	return nil
}

// settlePool rebuilds a pool, and marks the nodes and pods that it bears on.
func (l *Ledger) settlePool(id poolID) {
	if old := l.pools[id]; old != nil {
		l.touchNodesOf(old)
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
		// In a fixed order, so that a device listed twice counts the same after a restart.
		slices.SortFunc(members, func(a, b *slice) int { return strings.Compare(a.Name, b.Name) })
		p := newPool(members, l.classes)
		l.pools[id] = p
		l.touchNodesOf(p)
		for name := range p.local {
			l.poolsOfNode.add(name, id)
		}
		if len(p.remote) > 0 {
			l.remotePools.Insert(id)
		}
	}
	for claim := range l.claimsOfPool[id] {
		l.touchUsers(claim)
	}
}

func (l *Ledger) touchNodesOf(p *pool) {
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
