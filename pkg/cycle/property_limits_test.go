package cycle_test

import (
	"fmt"
	"strings"
)

// limitTimes rewrites a finished script. Most of its pods get a time limit, some limits
// change later, and short jobs come in between that could use held room.
func (g *generator) limitTimes() {
	lines, percent := g.lines, []int{70, 100, 100}[g.IntN(3)]
	g.lines = nil
	if g.chance(8) {
		g.write("set", g.pick("service.backfill=false", "jobs=forbidden"))
	}
	var stems, jobs []string
	for _, line := range lines {
		words := strings.Fields(line)
		switch {
		case words[0] == "run":
			g.write(line)
			if len(stems) > 0 && g.chance(15) {
				g.write("shorten", g.pick(stems...), g.pick("limit=5s", "limit=15s"))
			}
			if len(jobs) > 0 && g.chance(50) {
				g.write("job", jobs[len(jobs)-1], g.pick("", "deadline=10m", "deadline=10m", "deadline=8s", "deadline=1m suspended"))
			}
			for range g.IntN(3) {
				g.jobs++
				name, limit := fmt.Sprint("s", g.jobs), g.pick("limit=3s", "limit=8s", "limit=14s", "limit=4s overruns", "deadline=9s", "deadline=15s", "deadline=9s overruns")
				g.write(g.pick("pod "+name, "pod "+name+" count=2", "gang "+name+" count=2", "gang "+name+" count=2 by=native"), g.pick("cpu=500m", "cpu=500m", "cpu=1"),
					"queue="+g.pick(g.leaves...), limit, g.maybe(40, "grace=1s", "grace=4s"), g.maybe(25, "user=ann"), g.maybe(20, "remade"))
				if strings.HasPrefix(limit, "deadline") {
					jobs = append(jobs, name)
				}
			}
		case (words[0] == "pod" || words[0] == "gang") && !strings.Contains(line, "daemon=") && g.chance(percent):
			g.write(line, g.pick("limit=20s", "limit=30s", "limit=50s", "limit=2m", "limit=10m", "deadline=50s", "deadline=2m"), g.maybe(5, "overruns"))
			stems = append(stems, words[1])
		default:
			g.write(line)
		}
	}
	g.write("run 20s")
}
