package placement

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/plugin/predicates"
)

// overdraftWeight breaks ties between nodes that have nothing free, in favour of the one that is least held already.
const overdraftWeight = 1e-3

// maxComparedDomains bounds the domains in which a hold is planned to see which has least to wait for.
const maxComparedDomains = 4

// PlanHold finds the places on which a unit would fit once running pods have ended, and
// has least to wait for. It counts on none of the pods in staying, and returns nil if there are none.
func (pl *Planner) PlanHold(request Request, staying []*cache.Pod) (best []cache.Place) {
	if !request.FreeBy.IsZero() {
		return pl.planSoonest(request)
	}
	request.Gone = pl.Cache.Ending()
	domains := pl.Domains(request)
	// The domain that is held already goes first, so that what has drained there is given up only for a better one.
	if at := slices.IndexFunc(domains, func(d *Domain) bool {
		return d != nil && len(request.Preferred) > 0 && slices.Contains(d.nodes, request.Preferred[0].Node)
	}); at > 0 {
		domains = slices.Concat(domains[at:at+1], domains[:at], domains[at+1:])
	}
	compared := 0
	for _, request.Domain = range domains {
		places := pl.planHold(request, staying)
		if places == nil {
			continue
		}
		if best == nil || pl.WaitFor(request, places) < pl.WaitFor(request, best) {
			best = places
		}
		if compared++; compared == maxComparedDomains {
			break
		}
	}
	return best
}

// WaitFor measures what some places lack, beside the holds of others.
func (pl *Planner) WaitFor(request Request, places []cache.Place) (wait float64) {
	t := pl.newTrial(request)
	for _, place := range places {
		wait += t.wait(place.Node, amounts(place.Size))
		change := t.change(place.Node)
		change.gained = change.gained.Sub(place.Size)
	}
	return wait
}

func (pl *Planner) planHold(request Request, staying []*cache.Pod) []cache.Place {
	largest := pl.inOrder(request.Unit)
	first := pl.drainFor(request, staying, strategy{members: largest})
	places := pl.inOtherDomains(largest, first, func(banned sets.Set[*cache.Node]) []cache.Place {
		return pl.drainFor(request, staying, strategy{members: largest, banned: banned})
	})
	if len(first) > 0 && len(places) < len(largest) && len(kinds(largest)) > 1 {
		// The nodes with least to wait for may be the only ones that a later member could have.
		if places = pl.drainFor(request, staying, strategy{members: kindFirst(largest, largest[len(first)])}); len(places) < len(largest) {
			places = pl.drainFor(request, staying, strategy{members: largest, packing: firstFit})
		}
	}
	if len(places) < len(largest) {
		return nil
	}
	return places
}

// drainFor places members until one finds no node. If that is for the domain of its slice, it starts again without that.
func (pl *Planner) drainFor(request Request, staying []*cache.Pod, s strategy) []cache.Place {
	for rejected, tried := (rejections{}), 1; ; tried++ {
		t := pl.NewTrial(request)
		t.staying, t.rejected, t.banned = sets.New(staying...), rejected, s.banned
		if t.drain(s); len(t.Places) == len(s.members) || tried == maxDomains || !t.rejectDomainOf(s.members[len(t.Places)]) {
			return t.Places
		}
	}
}

func (t *Trial) drain(s strategy) {
	defer t.Close()
	d := &drain{Trial: t, byName: s.packing == firstFit, now: t.planner.Clock.Now()}
	var previous *cache.Member
	for _, member := range s.members {
		m := t.Try(member)
		if !t.Continues(previous, member) {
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
func (d *drain) option(n *cache.Node, size workload.Resources, list []amount) (option, bool) {
	o := option{node: n, size: size}
	if !d.FreeBy.IsZero() {
		if o.freeBy = d.freeBy(n, list, d.now); o.freeBy.IsZero() || o.freeBy.After(d.FreeBy) {
			return o, false
		}
	}
	o.wait = d.wait(n, list)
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
			if o, inTime := d.option(n, size, list); inTime {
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
		if !m.Put(best.node, best.size, nil).IsSuccess() {
			return false
		}
		if again, inTime := d.option(best.node, best.size, amounts(best.size)); inTime {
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
	status := m.filterOnceDrained(n, size, ending)
	if !status.IsSuccess() && d.Obstacles != nil {
		d.Obstacles.Insert(status.Plugin())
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

// Lacking measures what a unit still waits for on some places. It is zero if all their room is free.
func (pl *Planner) Lacking(request Request, places []cache.Place) (lacking float64) {
	t := pl.newTrial(request)
	for _, place := range places {
		for _, a := range amounts(place.Size) {
			lacking += min(max(float64(a.value-t.unclaimed(place.Node, a.name))/float64(a.value), 0), 1)
		}
		change := t.change(place.Node)
		change.gained = change.gained.Sub(place.Size)
	}
	return lacking
}

// InTheWay returns the pods that have what a hold lacks on its nodes, oldest first.
func (pl *Planner) InTheWay(h *cache.Hold) []*cache.Pod {
	wanted := map[*cache.Node]workload.Resources{}
	for _, place := range h.Places {
		wanted[place.Node] = wanted[place.Node].Add(place.Size)
	}
	var all, short []*cache.Pod
	for n, size := range wanted {
		lacking := size.Above(n.Free)
		for _, p := range n.Pods {
			if p.Permanent() {
				continue
			}
			if all = append(all, p); slices.ContainsFunc(lacking, func(name string) bool { return p.Size[name] > 0 }) {
				short = append(short, p)
			}
		}
	}
	if len(short) == 0 {
		short = all // Room is not what it lacks.
	}
	slices.SortFunc(short, cache.ByAge)
	return short
}
