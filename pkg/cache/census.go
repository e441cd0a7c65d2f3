package cache

import "slices"

// Census tells whether gangs would stay whole while a search takes pods from them and puts them back.
// It is valid until the Cache changes.
type Census struct {
	taken map[*Group]int
	// parts has the running pods of each gang whose quorum has parts, such as roles or subgroups.
	parts map[*Gang]*part
}

// NewCensus returns one from which no pod has been taken.
func NewCensus() *Census { return &Census{taken: map[*Group]int{}, parts: map[*Gang]*part{}} }

// Take counts a running pod as gone.
func (c *Census) Take(p *Pod) { c.count(p, -1) }

// PutBack undoes Take.
func (c *Census) PutBack(p *Pod) { c.count(p, +1) }

func (c *Census) count(p *Pod, sign int) {
	if p.Group == nil {
		return
	}
	c.taken[p.Group] -= sign
	if root := c.partsOf(p.Gang); root != nil && !p.Placeholder {
		root.count(p, sign)
	}
}

// Whole reports whether a gang has all that it needs.
func (c *Census) Whole(g *Gang) bool {
	root := c.partsOf(g)
	return g.wholeWithout(c.taken) && (root == nil || root.whole())
}

// Alike reports whether the loss of one pod would mean the same to its gang as that of another.
func (c *Census) Alike(a, b *Pod) bool {
	return a.Group == b.Group && (a.Group == nil || c.partsOf(a.Gang).sameParts(a, b))
}

func (c *Census) partsOf(g *Gang) *part {
	if g.definition == nil || len(g.definition.Quorum.Splits) == 0 {
		return nil
	}
	if c.parts[g] == nil {
		c.parts[g] = g.divide(g.running())
		for _, p := range c.parts[g].pods {
			c.parts[g].count(p, +1)
		}
	}
	return c.parts[g]
}

// count adds one of a part's pods to those that are present, or takes it off.
func (pt *part) count(p *Pod, sign int) {
	if pt.present += sign; pt.wholeParts == nil {
		pt.wholeParts = make([]int, len(pt.Splits))
	}
	for _, sub := range pt.partsOf[p] {
		was := sub.whole()
		if sub.count(p, sign); sub.whole() != was {
			pt.wholeParts[sub.split] += sign
		}
	}
}

func (pt *part) whole() bool {
	for i, count := range pt.wholeParts {
		if count < pt.Splits[i].Min {
			return false
		}
	}
	return pt.present >= pt.min
}

func (pt *part) sameParts(a, b *Pod) bool {
	return pt == nil || slices.EqualFunc(pt.partsOf[a], pt.partsOf[b], func(one, other *part) bool { return one == other && one.sameParts(a, b) })
}
