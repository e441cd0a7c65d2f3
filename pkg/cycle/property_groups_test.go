package cycle_test

import (
	"fmt"
	"strings"
)

// This file is the part of the generator that declares gangs in all four ways, and gives them racks and blocks.

// place returns a node's block and rack. A few nodes are in none.
func (g *generator) place() string {
	return g.maybe(percentIf(g.racks, 92), "in=b1/r1", "in=b1/r1", "in=b1/r2", "in=b1/r2", "in=b2/r3")
}

// declaration returns the options that say how a gang is declared, which may have a timeout only if it is by annotations.
func (g *generator) declaration(timeout string) string {
	by, whole := g.pick("", "", "by=native", "by=volcano", "by=coscheduling"), g.maybe(25, "whole")
	if by != "" {
		timeout = ""
	}
	if by != "" && by != "by=native" {
		whole = ""
	}
	return strings.Join([]string{by, whole, timeout, g.domain()}, " ")
}

func (g *generator) domain() string {
	return g.maybe(percentIf(g.racks, 75), "require=rack", "require=rack", "require=rack", "require=block", "prefer=rack", "require=block prefer=rack")
}

// slicedGang adds a gang of which each half needs a rack.
func (g *generator) slicedGang(name, common string) {
	g.write("gang", name, "count=4 slices=rack:2", g.pick("", "by=native", "by=volcano", "by=coscheduling"), g.maybe(30, "require=block"),
		g.size(true), common, g.maybe(15, "apart"))
}

// driver adds a group that has one pod at first, and its real size in minResources.
func (g *generator) driver(name, common string) {
	g.write("group", name, g.pick("by=volcano", "by=coscheduling"), g.pick("reserve=cpu:4", "reserve=cpu:5", "reserve=cpu:7"), g.domain())
	g.write("pod", name+"h", "app="+name, g.pick("cpu=1", "cpu=2"), common)
	g.write("run", g.pick("1s", "2s", "6s"))
	g.write("pod", name, "app="+name, g.pick("count=2", "count=3"), g.pick("cpu=500m", "cpu=1", "cpu=2", "cpu=3"), common)
}

// groupIncident changes the minimum of a PodGroup of equal members, or deletes it for a while.
func (g *generator) groupIncident(job string) {
	for _, line := range g.lines {
		switch {
		case !strings.HasPrefix(line, "gang "+job+" ") || !strings.Contains(line, " by="):
		case g.chance(50) && !strings.Contains(line, " slices="):
			g.write("podgroup", job, fmt.Sprint("min=", 1+g.IntN(3)))
		default:
			g.write("ungroup", job)
			g.write("run", g.pick("1s", "5s"))
			g.write("podgroup", job)
		}
	}
}
