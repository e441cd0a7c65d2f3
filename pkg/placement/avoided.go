package placement

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// A required anti-affinity by rack or zone lets a pod on one node rule out the others in its domain. JobSet keeps
// a rack for one Job that way. A hold must wait for such pods, and a preemptor evict them, wherever they are.

// avoided has the running pods that rule out domains for one member, by topology key and value.
type avoided map[string]map[string][]*cache.Pod

// Avoided returns the running pods, on any node, whose rack or zone rules out a node for the member.
// The caller must not change the result.
func (m *Try) Avoided(n *cache.Node) (pods []*cache.Pod) {
	if m.avoided == nil {
		m.avoided = m.findAvoided()
	}
	for key, byValue := range m.avoided {
		if value, has := n.Object.Labels[key]; has && pods == nil {
			pods = byValue[value]
		} else if has {
			pods = slices.SortedFunc(slices.Values(sets.New(pods...).Insert(byValue[value]...).UnsortedList()), cache.ByAge)
		}
	}
	return slices.Clip(pods)
}

func (m *Try) findAvoided() avoided {
	t, found := m.trial, avoided{}
	t.planner.refresh()
	for object, key := range t.planner.Host.Avoided(m.pod) {
		p := t.planner.Cache.Pod(object.UID)
		if p == nil || p.Node == nil || p.Node.Object == nil || t.IsGone(p) {
			continue // The filter has the last word on the unit's own members, and on nodes that are not ours.
		}
		if value, has := p.Node.Object.Labels[key]; has {
			if found[key] == nil {
				found[key] = map[string][]*cache.Pod{}
			}
			found[key][value] = append(found[key][value], p)
		}
	}
	for _, byValue := range found {
		for value, pods := range byValue {
			slices.SortFunc(pods, cache.ByAge)
			byValue[value] = slices.Compact(pods)
		}
	}
	return found
}

// HasNewObstacle reports whether a pod rules out one of a hold's places, although the hold does not wait for it.
func (pl *Planner) HasNewObstacle(request Request, h *cache.Hold) bool {
	t := pl.newTrial(request)
	t.Remove(h.Avoided)
	var m *Try
	return slices.ContainsFunc(h.Places, func(place cache.Place) bool {
		if m == nil || !(kind{Member: m.Member}).has(place.Member) {
			m = t.Try(place.Member)
		}
		return place.Node.Object != nil && len(m.Avoided(place.Node)) > 0
	})
}

// JoinsAvoided reports whether a pod that a hold waits for has taken its domain for itself and a unit. The
// leader of a JobSet's Job does so for the pods that are created after it, and cannot end before they have run.
func JoinsAvoided(u *cache.Unit, h *cache.Hold) bool {
	return slices.ContainsFunc(h.Avoided, func(p *cache.Pod) bool {
		return p.Node != nil && !p.Leaving() && p.Object.Namespace == u.App.Namespace && needs(p.Object, u.First.Object) && workload.IsExclusive(p.Object)
	})
}

// RulesOut reports whether a running pod is one that a place's member avoids.
func (pl *Planner) RulesOut(p *cache.Pod, place cache.Place) bool {
	return p.Node.Object != nil && place.Node.Object != nil && slices.ContainsFunc(pl.keysApart(p.Object, place.Member.Object), func(key string) bool {
		value, has := place.Node.Object.Labels[key]
		return has && value == p.Node.Object.Labels[key]
	})
}

// keysApart returns the topology keys, but for that of single nodes, by which two pods must not share a domain.
func (pl *Planner) keysApart(a, b *v1.Pod) []string {
	if !hasWideAntiAffinity(a) && !hasWideAntiAffinity(b) {
		return nil
	}
	return slices.DeleteFunc(slices.Concat(pl.Host.Avoids(a, b), pl.Host.Avoids(b, a)), func(key string) bool { return key == v1.LabelHostname })
}

func hasWideAntiAffinity(pod *v1.Pod) bool {
	return slices.ContainsFunc(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity), func(term v1.PodAffinityTerm) bool { return term.TopologyKey != v1.LabelHostname })
}

// stillAvoided returns those of a place's avoided pods that have yet to go.
func (t *Trial) stillAvoided(place cache.Place) []*cache.Pod {
	return slices.DeleteFunc(slices.Clone(place.Avoided), func(p *cache.Pod) bool { return p.Node == nil || t.IsGone(p) })
}
