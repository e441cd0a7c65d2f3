package placement

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// This file chooses domains by counting. The plugins are asked only about one that has room.

// choice is a domain for the extents at one depth.
type choice struct {
	depth  int
	domain *Domain
}

// attempt is a choice, made for an extent whose first member has some position in the unit's order.
type attempt struct {
	choice
	position int
}

// rejections has the position from which on each choice has failed. The extents before it
// may still make that choice, since they may be what the later one has found in its way.
type rejections map[choice]int

func (r rejections) has(c choice, position int) bool {
	from, has := r[c]
	return has && from <= position
}

// planInDomains tries domains until one takes the unit. If none does, the Trial has no Places.
func (pl *Planner) planInDomains(request Request) *Trial {
	for rejected := (rejections{}); ; {
		t := pl.newTrial(request)
		failed, placed := t.placeInDomains(rejected)
		if t.Close(); placed {
			return t
		}
		if t.Places = nil; failed.domain == nil {
			return t
		}
		rejected[failed.choice] = failed.position
	}
}

// placeInDomains returns the innermost choice for the member that has found no node, if one has not.
func (t *Trial) placeInDomains(rejected rejections) (failed attempt, placed bool) {
	chosen, positions := map[*extent]*part{}, map[*extent]int{}
	for position, member := range t.Members() {
		m, how := t.Try(member), byPolicy
		failed, m.scope = attempt{}, t.Nodes()
		for depth, e := range t.extents.of[member] {
			if chosen[e] == nil {
				positions[e] = position
				chosen[e] = t.chooseDomain(e, m.scope, depth > 0, func(d *Domain) bool { return rejected.has(choice{depth, d}, position) })
			}
			if chosen[e] == nil {
				return failed, false
			}
			if m.scope, how = chosen[e].nodes, inScope; chosen[e].domain != nil {
				failed = attempt{choice{depth, chosen[e].domain}, positions[e]}
			}
		}
		if !m.place(nil, nil, how) {
			if m.plugins != nil && m.plugins.Verdict() != nil {
				return attempt{}, false
			}
			return failed, false
		}
	}
	return attempt{}, true
}

// part is those of some nodes that are in one domain. Slots is how many members they have room for.
type part struct {
	domain *Domain
	name   string
	nodes  []*cache.Node
	slots  int
}

// divide keeps the order of the nodes. One that is in no domain is a part by itself, as is each for a nil level.
func divide(nodes []*cache.Node, by *level) []*part {
	var parts []*part
	known := map[*Domain]*part{}
	for i, n := range nodes {
		if by == nil || by.of[n] == nil {
			parts = append(parts, &part{name: n.Name, nodes: nodes[i : i+1]})
			continue
		}
		d := by.of[n]
		if known[d] == nil {
			known[d] = &part{domain: d, name: d.name}
			parts = append(parts, known[d])
		}
		known[d].nodes = append(known[d].nodes, n)
	}
	return parts
}

// chooseDomain returns the nodes for an extent in the order in which to fill them, or nil.
// It widens level by level, up to the required one or else to the whole scope.
func (t *Trial) chooseDomain(e *extent, scope []*cache.Node, nested bool, rejected func(*Domain) bool) *part {
	if e.required != nil {
		fixed := t.domainOf(e)
		scope = slices.DeleteFunc(slices.Clone(scope), func(n *cache.Node) bool {
			return e.required.of[n] == nil || (fixed != nil && e.required.of[n] != fixed)
		})
	}
	widest, narrowest := slices.Index(e.levels, e.required), slices.Index(e.levels, e.preferred)
	if len(e.placed) > 0 {
		narrowest = len(e.levels) - 1
	}
	count := t.counter(e, t.copiesOn)
	for at := max(widest, narrowest); at >= widest; at-- {
		candidates, below := []*part{{nodes: scope}}, e.levels[at+1:]
		if at >= 0 {
			candidates = slices.DeleteFunc(divide(scope, e.levels[at]), func(p *part) bool { return p.domain == nil || rejected(p.domain) })
		}
		if best := count.best(candidates, below, nested); best != nil {
			used, rest := count.arrange(best.nodes, below, count.kinds[0].count)
			best.nodes = slices.Concat(used, rest)
			return best
		}
	}
	return nil
}

// counter counts an extent's members into nodes. Slots are in members of its most numerous kind, which is the first.
type counter struct {
	*extent
	kinds []countedKind
}

type countedKind struct {
	count int
	// on returns how many fit on a node.
	on func(*cache.Node) int
}

func (t *Trial) counter(e *extent, takes func(*cache.Node, []amount) int) counter {
	c := counter{extent: e}
	for _, k := range kinds(e.members) {
		m, size, known := t.Try(k.Member), amounts(k.Least()), map[*cache.Node]int{}
		c.kinds = append(c.kinds, countedKind{k.count, func(n *cache.Node) int {
			copies, asked := known[n]
			if !asked {
				copies = m.count(takes, n, size)
				known[n] = copies
			}
			return copies
		}})
	}
	slices.SortStableFunc(c.kinds, func(a, b countedKind) int { return b.count - a.count })
	return c
}

// slots counts only whole slices in each domain of their level, if that is among those below.
func (c counter) slots(nodes []*cache.Node, below []*level) (slots int) {
	if c.sliceLevel == nil || !slices.Contains(below, c.sliceLevel) || len(c.kinds) > 1 || len(c.placed) > 0 || len(c.members)%c.sliceSize != 0 {
		for _, n := range nodes {
			slots += c.kinds[0].on(n)
		}
		return slots
	}
	for _, p := range divide(nodes, c.sliceLevel) {
		if p.domain != nil {
			slots += c.slots(p.nodes, nil) / c.sliceSize * c.sliceSize
		}
	}
	return slots
}

func (c counter) holds(nodes []*cache.Node, below []*level) bool {
	return c.slots(nodes, below) >= c.kinds[0].count && !slices.ContainsFunc(c.kinds[1:], func(k countedKind) bool {
		return counter{&extent{}, []countedKind{k}}.slots(nodes, nil) < k.count
	})
}

// best returns the tightest part that holds the extent or, within another extent, the first in that one's order.
// Being near its placed pods, off nodes on which it has failed, and having room for its spare pods come first.
func (c counter) best(parts []*part, below []*level, nested bool) (best *part) {
	placed, failedOn := map[*cache.Node]int{}, sets.New[string]()
	for _, n := range c.placed {
		placed[n]++
	}
	for _, m := range c.members {
		failedOn.Insert(m.Avoid...)
	}
	var bestRank []int
	for _, p := range parts {
		near, failures := 0, 0
		for _, n := range p.nodes {
			if near += placed[n]; failedOn.Has(n.Name) {
				failures++
			}
		}
		// Until the last level, only a domain that has some of its placed pods is near enough.
		isLast := p.domain == nil || (c.required != nil && c.required.of[p.nodes[0]] == p.domain)
		if (near == 0 && len(placed) > 0 && !isLast) || !c.holds(p.nodes, below) {
			continue
		}
		p.slots = c.slots(p.nodes, below)
		rank := []int{failures, -near, max(0, c.kinds[0].count+c.spare-p.slots), p.slots}
		if nested {
			if rank = rank[:3]; len(placed) == 0 && failures == 0 && rank[2] == 0 {
				return p
			}
		}
		if order := slices.Compare(rank, bestRank); best == nil || order < 0 || (order == 0 && !nested && p.name < best.name) {
			best, bestRank = p, rank
		}
	}
	return best
}

// arrange returns the nodes that take some members in the fewest domains of each level, and then the others.
// It fills the roomiest domains, and gives what is left to the tightest that holds it.
func (c counter) arrange(nodes []*cache.Node, below []*level, members int) (used, rest []*cache.Node) {
	var by *level
	if len(below) > 0 {
		by = below[0]
	}
	parts := divide(nodes, by)
	for _, p := range parts {
		p.slots = c.slots(p.nodes, below)
	}
	slices.SortFunc(parts, func(a, b *part) int { return cmp.Or(b.slots-a.slots, cmp.Compare(a.name, b.name)) })
	for members > 0 && len(parts) > 0 {
		at := 0
		for i := 1; i < len(parts) && parts[i].slots >= members; i++ {
			if parts[i].slots < parts[at].slots {
				at = i
			}
		}
		p := parts[at]
		copy(parts[1:at+1], parts[:at])
		if parts = parts[1:]; by == nil {
			used = append(used, p.nodes...)
		} else {
			inside, others := c.arrange(p.nodes, below[1:], min(members, p.slots))
			used, rest = append(used, inside...), append(rest, others...)
		}
		members -= p.slots
	}
	for _, p := range parts {
		rest = append(rest, p.nodes...)
	}
	return used, rest
}

// Domains returns those that could hold a unit once they were empty, the one with most room now in
// front. For a unit that has no one domain to search for, it returns one nil.
func (pl *Planner) Domains(request Request) []*Domain {
	t := pl.newTrial(request)
	if t.main == nil {
		return []*Domain{nil}
	}
	empty := t.counter(t.main, t.copiesOnceEmpty)
	return slices.DeleteFunc(t.domainsByRoom(), func(d *Domain) bool { return !empty.holds(d.nodes, t.main.levels) })
}

func (t *Trial) domainsByRoom() (domains []*Domain) {
	count := t.counter(t.main, t.copiesOn)
	parts := slices.DeleteFunc(divide(t.Nodes(), t.main.required), func(p *part) bool { return p.domain == nil })
	for _, p := range parts {
		p.slots = count.slots(p.nodes, t.main.levels)
	}
	slices.SortFunc(parts, func(a, b *part) int { return cmp.Or(b.slots-a.slots, cmp.Compare(a.name, b.name)) })
	for _, p := range parts {
		domains = append(domains, p.domain)
	}
	return domains
}

// domainsWithRoom returns the first few that hold a unit now by count. Like Domains, it may return one nil.
func (pl *Planner) domainsWithRoom(request Request) []*Domain {
	t := pl.newTrial(request)
	if t.main == nil || request.Domain != nil {
		return []*Domain{request.Domain}
	}
	count := t.counter(t.main, t.copiesOn)
	domains := slices.DeleteFunc(t.domainsByRoom(), func(d *Domain) bool { return !count.holds(d.nodes, t.main.levels) })
	return domains[:min(len(domains), maxDomains)]
}

// inBestDomain holds a request to the domain with most room, if it has one to search for.
func (pl *Planner) inBestDomain(request Request) Request {
	if t := pl.newTrial(request); t.main != nil && request.Domain == nil {
		if domains := t.domainsByRoom(); len(domains) > 0 {
			request.Domain = domains[0]
		}
	}
	return request
}

// lackOfDomain says which domain a Trial that has placed all it can has lacked, or nothing if none has.
func (t *Trial) lackOfDomain() string {
	if t.extents == nil {
		return ""
	}
	fit := map[*extent]int{}
	for _, place := range t.Places {
		for _, e := range t.extents.of[place.Member] {
			fit[e]++
		}
	}
	for _, e := range t.extents.all {
		switch members := len(e.members); {
		case e.required == nil || fit[e] == members:
		case len(e.required.of) == 0:
			return e.required.absent
		case e.anchor != nil:
			return fmt.Sprintf("%s %s, where its other members are, has room for %d of %d", e.required.name, e.anchor.name, fit[e], members)
		case e == t.main:
			return fmt.Sprintf("no %s has room for %d; the best, %s, fits %d", e.required.name, members, t.Domain.name, fit[e])
		default:
			return fmt.Sprintf("no %s has room for a further part of %d", e.required.name, members)
		}
	}
	return ""
}
