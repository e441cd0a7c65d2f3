package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/api"
)

const (
	barWidth  = 20
	barLegend = "# used   + borrowed   ~ waiting   _ guaranteed and unused   . free, up to the maximum or the cluster's size"
)

// writeTree gives each queue a row for each resource that matters to it.
func (v queuesView) writeTree(w io.Writer, queues []api.QueueStatus, root api.QueueStatus) error {
	if err := v.checkResources(append(slices.Clone(queues), root)); err != nil {
		return err
	}
	rows := [][]string{{"QUEUE", "RESOURCE", "", "USED", "GUARANTEED", "MAX", "WAITING", "BORROWED", "JOBS"}}
	if v.output.wide() {
		rows[0] = append(rows[0], "OLDEST", "STATE", "SOURCE")
	}
	branches := branchesOf(queues)
	for i, q := range queues {
		for j, name := range v.resourcesOf(q, root) {
			row := []string{
				branches[i].below, api.ShortName(string(name)), bar(q, name, root.Max[name]), cmp.Or(amountIn(q.Used, name), "0"),
				orDash(amountIn(q.Guaranteed, name)), orDash(amountIn(q.Max, name)), orDash(amountIn(q.Waiting, name)), orDash(amountIn(q.Borrowed, name)),
			}
			if j == 0 {
				row[0] = branches[i].label
				row = append(row, v.aboutQueue(q)...)
			}
			rows = append(rows, append(row, make([]string, len(rows[0])-len(row))...))
		}
	}
	var table strings.Builder
	if err := writeTable(&table, rows); err != nil {
		return err
	}
	var text strings.Builder
	for line := range strings.Lines(table.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := fmt.Fprintf(w, "%s\n%s\n", &text, barLegend)
	return err
}

func (v queuesView) aboutQueue(q api.QueueStatus) []string {
	var jobs []string
	if q.RunningJobs > 0 {
		jobs = append(jobs, fmt.Sprint(q.RunningJobs, " running"))
	}
	if q.WaitingJobs > 0 {
		jobs = append(jobs, fmt.Sprint(q.WaitingJobs, " waiting"))
	}
	cells := []string{orDash(strings.Join(jobs, ", "))}
	if !v.output.wide() {
		return cells
	}
	oldest, source := "-", "queue file"
	if q.WaitingSince != nil {
		oldest = duration.HumanDuration(max(time.Since(q.WaitingSince.Time), 0))
	}
	if q.Dynamic {
		source = "placement rule"
	}
	return append(cells, oldest, q.State, source)
}

// branch is the first column of a queue's first row, and of its further ones.
type branch struct{ label, below string }

// branchesOf draws the lines between queues that are in the order of their paths.
func branchesOf(queues []api.QueueStatus) []branch {
	parentOf := func(path string) string { return path[:max(strings.LastIndex(path, "."), 0)] }
	lastChild := map[string]string{}
	for _, q := range queues {
		lastChild[parentOf(q.Path)] = q.Path
	}
	branches, indents := make([]branch, len(queues)), map[string]string{}
	for i, q := range queues {
		b, parent := &branches[i], parentOf(q.Path)
		switch indent, shown := indents[parent]; {
		case !shown:
			b.label, indents[q.Path] = q.Path, ""
		case lastChild[parent] == q.Path:
			b.label, indents[q.Path] = indent+"└─ "+q.Path[len(parent)+1:], indent+"   "
		default:
			b.label, indents[q.Path] = indent+"├─ "+q.Path[len(parent)+1:], indent+"│  "
		}
		if b.below = indents[q.Path]; lastChild[q.Path] != "" {
			b.below += "│"
		}
		if q.State != api.QueueActive {
			b.label += " (" + strings.ToLower(q.State) + ")"
		}
	}
	return branches
}

func namesIn(lists ...v1.ResourceList) sets.Set[v1.ResourceName] {
	names := sets.New[v1.ResourceName]()
	for _, list := range lists {
		names = names.Union(sets.KeySet(list))
	}
	return names
}

// checkResources refuses a misspelt name, which would look like a resource that nobody uses.
func (v queuesView) checkResources(queues []api.QueueStatus) error {
	known := sets.New[string]()
	for _, q := range queues {
		for name := range namesIn(q.Guaranteed, q.Max, q.Used, q.Waiting) {
			known.Insert(api.ShortName(string(name)))
		}
	}
	for _, name := range v.resources {
		if !known.Has(api.ShortName(name)) {
			return fmt.Errorf("no node or queue has the resource %q; there are %s", name, strings.Join(sets.List(known), ", "))
		}
	}
	return nil
}

// resourcesOf returns those that a queue's limits name, and the devices that it has or waits for. With none of these it is CPU.
func (v queuesView) resourcesOf(q, root api.QueueStatus) []v1.ResourceName {
	limited, all := namesIn(q.Guaranteed, q.Max, q.Borrowed), namesIn(q.Guaranteed, q.Max, q.Used, q.Waiting)
	if len(v.resources) > 0 {
		all = all.Union(namesIn(root.Max))
	}
	names := slices.DeleteFunc(all.UnsortedList(), func(name v1.ResourceName) bool {
		switch {
		case len(v.resources) > 0:
			return !slices.ContainsFunc(v.resources, func(chosen string) bool { return api.ShortName(chosen) == api.ShortName(string(name)) })
		case v.output.wide():
			return false
		case q.Path == api.RootQueue:
			return !api.IsMain(string(name))
		default:
			return !limited.Has(name) && !api.IsDevice(string(name))
		}
	})
	if len(names) == 0 {
		return []v1.ResourceName{v1.ResourceName(cmp.Or(append(slices.Clone(v.resources), string(v1.ResourceCPU))...))}
	}
	slices.SortFunc(names, func(a, b v1.ResourceName) int { return api.CompareResources(string(a), string(b)) })
	return names
}

// bar is as long as the queue's maximum or the cluster, whichever is less. No amount above zero is too small for a cell.
func bar(q api.QueueStatus, name v1.ResourceName, cluster resource.Quantity) string {
	number := func(list v1.ResourceList) float64 {
		amount := list[name]
		return amount.AsApproximateFloat64()
	}
	used, borrowed, waiting, whole := number(q.Used), number(q.Borrowed), number(q.Waiting), cluster.AsApproximateFloat64()
	if _, limited := q.Max[name]; limited {
		whole = min(whole, number(q.Max))
	}
	whole = cmp.Or(max(whole, used), waiting, 1)
	drawn, reached := "", 0.0
	for _, part := range []struct {
		cell  string
		until float64
	}{{"#", used - borrowed}, {"+", used}, {"~", used + waiting}, {"_", number(q.Guaranteed)}} {
		if part.until > reached {
			cells := max(int(math.Round(min(part.until/whole, 1)*barWidth))-len(drawn), 1)
			drawn, reached = drawn+strings.Repeat(part.cell, min(cells, barWidth-len(drawn))), part.until
		}
	}
	return "[" + drawn + strings.Repeat(".", barWidth-len(drawn)) + "]"
}

// amountIn returns the empty string for a resource that the list lacks. It rounds a long number of bytes.
func amountIn(list v1.ResourceList, name v1.ResourceName) string {
	const longest, gibibyte = 7, 1 << 30
	amount, listed := list[name]
	switch {
	case !listed:
		return ""
	case name == v1.ResourceCPU:
		return strconv.FormatFloat(float64(amount.MilliValue())/1000, 'f', -1, 64)
	case api.IsDevice(string(name)) || name == v1.ResourcePods:
		return strconv.FormatInt(amount.Value(), 10)
	case len(amount.String()) > longest:
		return fmt.Sprintf("%.1fGi", amount.AsApproximateFloat64()/gibibyte)
	default:
		return amount.String()
	}
}

func orDash(text string) string { return cmp.Or(text, "-") }
