package placement

import (
	"cmp"
	"slices"
	"time"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// overdraftWeight breaks ties between nodes that have nothing free, in favour of the one that is least held already.
const overdraftWeight = 1e-3

// drain gives each member the node that it has least to wait for, until one finds none.
func (t *Trial) drain(s strategy) {
	defer t.Close()
	d := &drain{Trial: t, byName: s.packing == firstFit, now: t.planner.Clock.Now()}
	var previous *cache.Member
	for _, member := range s.members {
		m := t.Try(member)
		// Once the hold waits for some avoided pods, the rest of their domain costs nothing more.
		if !t.Continues(previous, member) || len(t.Places[len(t.Places)-1].Avoided) > 0 {
			d.rank(m)
		}
		if previous = member; !d.place(m) {
			break
		}
	}
}

// drain is a Trial that waits for running pods to end.
type drain struct {
	*Trial
	// byName is set if the nodes are filled in that order, however long each would take.
	byName bool
	now    time.Time
	// options are the nodes for the present kind of member, the best first.
	options []option
}

type option struct {
	node *cache.Node
	size workload.Resources
	wait float64
	// freeBy is zero unless the request has a FreeBy.
	freeBy time.Time
}

// option reports false if the room is not free by the time that the request asks.
func (d *drain) option(n *cache.Node, size workload.Resources, list []amount, avoided []*cache.Pod) (option, bool) {
	o := option{node: n, size: size}
	if !d.FreeBy.IsZero() {
		if o.freeBy = cache.Later(d.freeBy(n, list, d.now), endedBy(avoided, d.now)); o.freeBy.IsZero() || o.freeBy.After(d.FreeBy) {
			return o, false
		}
	}
	o.wait = d.wait(n, list) + waitForEnds(avoided)
	return o, true
}

func (d *drain) compare(a, b option) int {
	if d.byName {
		return cmp.Compare(a.node.Name, b.node.Name)
	}
	return cmp.Or(a.freeBy.Compare(b.freeBy), cmp.Compare(a.wait, b.wait))
}

func (d *drain) rank(m *Try) {
	d.options = d.options[:0]
	for _, size := range m.Sizes {
		if len(m.Sizes) > 1 && d.Allows != nil && !d.Allows(d.total.Add(size)) {
			continue
		}
		list := amounts(size)
		for _, n := range d.Nodes() {
			if !size.FitsIn(n.Capacity) || !m.CouldUse(n) {
				continue
			}
			if o, inTime := d.option(n, size, list, m.Avoided(n)); inTime {
				d.options = append(d.options, o)
			}
		}
	}
	slices.SortStableFunc(d.options, d.compare)
}

// wait measures what a node lacks for a size: one for each resource of which it has nothing.
func (t *Trial) wait(n *cache.Node, size []amount) (wait float64) {
	for _, a := range size {
		short := float64(a.value-t.free(n, a.name)) / float64(a.value)
		wait += min(max(short, 0), 1) + overdraftWeight*max(short-1, 0)
	}
	return wait
}

// waitForEnds measures the wait for all of some pods, on the scale of wait.
func waitForEnds(pods []*cache.Pod) float64 {
	return min(float64(len(pods)), 1) + overdraftWeight*float64(len(pods))
}

func (d *drain) place(m *Try) bool {
	for len(d.options) > 0 {
		best := d.options[0]
		d.options = d.options[1:]
		if !d.fitsOnceDrained(m, best.node, best.size) {
			if m.plugins != nil && m.plugins.Verdict() != nil {
				return false
			}
			continue
		}
		avoided := m.Avoided(best.node)
		if !m.Put(best.node, best.size, nil).IsSuccess() {
			return false
		}
		d.Places[len(d.Places)-1].Avoided = avoided
		d.Remove(avoided)
		if again, inTime := d.option(best.node, best.size, amounts(best.size), nil); inTime {
			at, _ := slices.BinarySearchFunc(d.options, again, d.compare)
			d.options = slices.Insert(d.options, at, again)
		}
		return true
	}
	return false
}

func (d *drain) fitsOnceDrained(m *Try, n *cache.Node, size workload.Resources) bool {
	var ending []*cache.Pod
	for _, p := range n.Pods {
		if !d.stays(p) && !d.IsGone(p) {
			ending = append(ending, p)
		}
	}
	for name, needed := range size {
		room := d.unclaimed(n, name)
		for _, p := range ending {
			room += p.Size[name]
		}
		if needed > max(room, 0) {
			return false
		}
	}
	status := fwk.NewStatus(fwk.Unschedulable).WithPlugin(names.InterPodAffinity)
	if avoided := m.Avoided(n); !slices.ContainsFunc(avoided, d.stays) {
		status = m.filterOnceDrained(n, size, append(ending, avoided...))
	}
	if !status.IsSuccess() {
		if d.noteRefusal(status); d.Obstacles != nil {
			d.Obstacles.Insert(status.Plugin())
		}
	}
	return status.IsSuccess()
}

func (m *Try) filterOnceDrained(n *cache.Node, size workload.Resources, ending []*cache.Pod) *fwk.Status {
	// The member may need some of the node's pods to stay, for its affinity, or to go, for a port.
	withRoom := m.filters().Filter(n.Name, predicates.WhatIf{Skip: []string{names.NodeResourcesFit, names.DynamicResources}})
	switch {
	case withRoom.Code() == fwk.Unschedulable:
		return m.filter(n, size, ending, predicates.WhatIf{})
	case !withRoom.IsSuccess():
		return withRoom
	case m.Placeholder:
		return m.canHoldDevices(n, size)
	case devices.UsedBy(m.pod):
		return m.getsDevices(n, size, ending)
	default:
		return nil
	}
}
