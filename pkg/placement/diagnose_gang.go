package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

const (
	// maxTried bounds the members that are put on nodes only to say how many fit.
	maxTried = 1000
	// maxRecounted is the largest gang whose pods all have their condition rewritten when that number changes.
	maxRecounted = 32
)

// Outdated reports whether a small gang's diagnosis no longer says how many of its members fit.
func (pl *Planner) Outdated(request Request) bool {
	u := request.Unit
	return len(u.Members) > 1 && len(u.Members) <= maxRecounted && pl.newTrial(pl.inBestDomain(request)).roomFor() != u.Verdict.Diagnosis.RoomFor
}

func (t *Trial) diagnoseGang(d *cache.Diagnosis, plan *Plan) {
	members := len(t.Unit.Members)
	for _, k := range kinds(t.Unit.Members) {
		m := t.Try(k.Member)
		for n := range t.planner.Cache.Nodes() {
			if slices.ContainsFunc(k.Sizes, n.Capacity.Covers) && m.selects(n) {
				d.Usable.Add(n)
			}
		}
	}
	d.RoomFor = t.roomFor()
	if t.main != nil {
		d.Never = len(t.planner.Domains(Request{Unit: t.Unit, KeptOutBy: t.Request.KeptOutBy})) == 0
	} else {
		d.Never = members > t.count(t.copiesOnceEmpty)
	}
	d.Unplaced = map[*cache.Pod]bool{}

	fit, missing, plugins := d.RoomFor, map[string]int{}, plan.RefusedBy.Clone()
	if members > maxTried && d.RoomFor < members && t.extents == nil {
		missing[t.scarcest()] = members - fit
	} else {
		if d.Cause = t.placeAllThatFit(missing, plugins, d.Unplaced); d.Cause.Kind != "" {
			return
		}
		fit = len(t.Places)
	}
	d.Plugins = sets.List(plugins.Union(t.RefusedBy).Delete(""))
	if fit == members {
		return
	}
	var parts []string
	reasons := slices.Sorted(maps.Keys(missing))
	for _, reason := range reasons {
		parts = append(parts, fmt.Sprint(missing[reason], " ", reason))
	}
	summary := cmp.Or(t.lackOfDomain(), fmt.Sprintf("%d of %d members fit", fit, members))
	d.Cause = cache.Cause{Kind: cache.CauseCluster, Message: summary + ": " + strings.Join(parts, ", ")}
	if members > maxRecounted {
		d.Cause.Gist = "no room: " + strings.Join(reasons, ";")
	}
}

// placeAllThatFit goes on past members that find no node, and counts those by their reasons.
// It returns a cause only if a plugin has failed.
func (t *Trial) placeAllThatFit(missing map[string]int, plugins sets.Set[string], unplaced map[*cache.Pod]bool) cache.Cause {
	type refused struct {
		kind
		reason string
	}
	var stuck []refused
	slots := maps.Clone(t.Unit.Slots)
	for _, member := range t.Members() {
		if at := slices.IndexFunc(stuck, func(r refused) bool { return r.has(member) }); at >= 0 {
			missing[stuck[at].reason]++
			continue
		}
		m := t.Try(member)
		if m.place(nil, slots, byPolicy) {
			continue
		}
		s := m.survey()
		if s.verdict != nil && !s.verdict.IsRejected() {
			return errorCause(s.verdict)
		}
		reasons := s.nearReasons
		if len(reasons) == 0 {
			reasons = s.reasons
		}
		reason := cmp.Or(strings.Join(sets.List(reasons), " or "), "found no node")
		missing[reason]++
		unplaced[member.Pod] = !s.usable.Empty()
		maps.Copy(plugins, s.plugins)
		if s.verdict == nil {
			stuck = append(stuck, refused{kind{Member: member}, reason})
		}
		if len(t.Places) == 0 || s.plugins.Has(names.DynamicResources) {
			m.postFilter(s)
		}
	}
	return cache.Cause{}
}

// scarcest names what the nodes run out of, for a gang that is too large to try.
func (t *Trial) scarcest() string {
	reasons := sets.New[string]()
	for _, k := range kinds(t.Unit.Members) {
		m, least := t.Try(k.Member), k.Least()
		size := amounts(least)
		for _, n := range t.Nodes() {
			if m.CouldUse(n) {
				fit := int64(copies(size, func(name string) int64 { return t.free(n, name) }))
				reasons.Insert(insufficient(least, func(name string) int64 { return t.free(n, name) - fit*least[name] })...)
			}
		}
	}
	return cmp.Or(strings.Join(sets.List(reasons), " or "), "found no node")
}
