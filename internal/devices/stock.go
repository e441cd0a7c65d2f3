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

// A lot is a number of devices that count alike.
type lot struct {
	price  workload.Resources // of one
	count  int64
	shared bool
	// plugin is set for a device plugin's devices, to the resource that they
	// are. No claim can have them.
	plugin string
}

func (l lot) kind() string {
	return fmt.Sprint(l.price, "/", l.shared, "/", l.plugin)
}

// capacity returns what all claims together can take of the lot.
func (l lot) capacity() workload.Resources {
	if l.shared {
		return l.price.Scale(l.count).Scale(sharesPerDevice)
	}
	return l.price.Scale(l.count)
}

// A stock holds lots by their kind.
type stock map[string]lot

// with adds to the stock, which may be nil, in place.
func (s stock) with(l lot) stock {
	if s == nil {
		s = stock{}
	}
	kind := l.kind()
	l.count += s[kind].count
	s[kind] = l
	return s
}

// A shape is all that a node can reach. Alike nodes share one, so that a
// request is priced once for each kind of node, however large the cluster.
type shape struct {
	key      string
	lots     []lot
	capacity workload.Resources
	// offer is capacity without what the node's allocatable already has.
	offer workload.Resources
	nodes int
}

func newShape(s stock) *shape {
	sh := &shape{}
	var key strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(s)) {
		l := s[kind]
		fmt.Fprint(&key, kind, "*", l.count, ";")
		sh.lots = append(sh.lots, l)
		sh.capacity = sh.capacity.Add(l.capacity())
		sh.offer = sh.offer.Add(l.capacity())
		if l.plugin != "" {
			sh.offer = sh.offer.Sub(workload.Resources{l.plugin: l.count})
		}
	}
	sh.key = key.String()
	return sh
}

// extendedResources returns the part of a list that devices might provide.
func extendedResources(list v1.ResourceList) workload.Resources {
	var found workload.Resources
	for name, quantity := range list {
		if schedutil.IsDRAExtendedResourceName(name) && quantity.Sign() > 0 {
			found = found.Add(workload.Resources{string(name): quantity.Value()})
		}
	}
	return found
}

func (l *Ledger) stockOf(node *v1.Node) stock {
	var s stock
	add := func(more stock) {
		for _, one := range more {
			s = s.with(one)
		}
	}
	for id := range l.poolsOfNode[node.Name] {
		add(l.pools[id].local[node.Name])
	}
	for id := range l.remotePools {
		for _, remote := range l.pools[id].remote {
			if remote.reaches(node) {
				add(remote.stock)
			}
		}
	}
	// A device plugin's devices count in the class that has their name, so that
	// a pod pays the same on either kind of node.
	for name, count := range extendedResources(node.Status.Allocatable) {
		if c := l.classes.providing(name); c != nil {
			s = s.with(lot{price: c.unit, count: count, plugin: name})
		}
	}
	return s
}

// settleNode gives a node its shape. A node without devices has none.
func (l *Ledger) settleNode(name string) {
	old := l.shapeOfNode[name]
	var next *shape
	if node := l.nodes[name]; node != nil {
		next = l.shareShape(l.stockOf(node))
	}
	if old != nil {
		if old.nodes--; old.nodes == 0 {
			delete(l.shapes, old.key)
			l.stale.estimates = true
		}
	}
	if next == nil {
		delete(l.shapeOfNode, name)
	} else {
		l.shapeOfNode[name] = next
	}
	if l.nodes[name] != nil && !old.offered().Equal(next.offered()) {
		l.changedNodes.Insert(name)
	}
}

func (l *Ledger) shareShape(s stock) *shape {
	if len(s) == 0 {
		return nil
	}
	sh := newShape(s)
	if l.shapes[sh.key] == nil {
		l.shapes[sh.key] = sh
		l.stale.estimates = true
	}
	sh = l.shapes[sh.key]
	sh.nodes++
	return sh
}

func (sh *shape) offered() workload.Resources {
	if sh == nil {
		return nil
	}
	return sh.offer
}
