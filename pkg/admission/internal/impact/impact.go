// Package impact tells what a change to the queue file would do to running work.
// It compares the old file with the new, under the usage that the Queue objects
// show. Those name no job, so neither can a warning. The package does no I/O,
// and refuses nothing.
//
// It is not for import from outside Bridle.
package impact

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/yunikorn-core/pkg/common/configs"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/devices"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Warnings returns what going from one configuration to another would do, the gravest first.
// What is already so before the change gets no warning. Before is nil if the stored configuration
// is one that the scheduler has refused, and the queues' own limits then stand in for it.
func Warnings(before, after *config.Config, queues []api.QueueStatus) ([]string, error) {
	c, err := newChange(before, after, queues)
	if err != nil {
		return nil, err
	}
	return slices.Concat(c.removed(), c.overMaximum(), c.overCommitted(), c.preemptible()), nil
}

// change has every queue that exists in both trees, since a queue stays for as long as it is in use.
type change struct {
	before, after tree
	// cluster is what all nodes offer, and empty while there are none.
	cluster workload.Resources
}

func newChange(before, after *config.Config, queues []api.QueueStatus) (c change, err error) {
	if c.before, err = newTree(cmp.Or(before, &config.Config{}).Queues); err != nil {
		return c, err
	}
	if c.after, err = newTree(after.Queues); err != nil {
		return c, err
	}
	for _, status := range slices.SortedFunc(slices.Values(queues), func(a, b api.QueueStatus) int { return cmp.Compare(a.Path, b.Path) }) {
		c.addExisting(status, before == nil)
	}
	return c, nil
}

// addExisting must be given a parent before its children.
func (c *change) addExisting(status api.QueueStatus, fileUnknown bool) {
	if status.Path == api.RootQueue {
		c.cluster = workload.FromList(status.Max)
		return
	}
	parent := status.Path[:max(0, strings.LastIndex(status.Path, configs.DOT))]
	if c.before.queues[parent] == nil || c.after.queues[parent] == nil {
		return // Objects are written one by one, and its parent's has yet to come.
	}
	was, is := c.before.queues[status.Path], c.after.queues[status.Path]
	if was == nil {
		was = c.before.add(c.before.queues[parent], status.Path)
		was.draining = status.State == api.QueueDraining
		was.configured = fileUnknown && !status.Dynamic && !was.draining
		was.max, was.guaranteed, was.template = workload.FromList(status.Max), workload.FromList(status.Guaranteed), was.parent.template
		if status.Dynamic {
			was.setProperties(was.template)
		}
	}
	if is == nil {
		// Core changes nothing about a queue that is not in the new file.
		is = c.after.add(c.after.queues[parent], status.Path)
		is.settings, is.draining = was.settings, was.configured || was.draining
	}
	was.usage = usage{used: workload.FromList(status.Used), running: status.RunningJobs, waiting: status.WaitingJobs}
	is.usage = was.usage
}

// removed warns of the queues in use that would take no more applications.
func (c change) removed() (warnings []string) {
	goes := func(q *queue) bool { return !q.configured && c.before.queues[q.path].configured }
	for _, q := range c.after.inOrder() {
		if !q.inUse() {
			continue
		}
		hasOwnWork := !slices.ContainsFunc(c.before.queues[q.path].children, (*queue).inUse)
		// The warning for a child that goes says enough about its parent.
		hasOtherChildren := slices.ContainsFunc(q.children, func(child *queue) bool { return child.inUse() && !goes(child) })
		switch {
		case goes(q) && (hasOwnWork || hasOtherChildren):
			warnings = append(warnings, fmt.Sprintf("queue %s would be removed while it is in use, and take no new application: it has %s", q, q.usage))
		case q.isParent && hasOwnWork && !c.before.queues[q.path].isParent:
			warnings = append(warnings, fmt.Sprintf("queue %s would become a parent while it is in use, and take no new application: it has %s", q, q.usage))
		}
	}
	return warnings
}

// overMaximum warns of a maximum that is lowered below usage, and of one below usage that would begin to be enforced.
func (c change) overMaximum() (warnings []string) {
	for _, q := range c.after.inOrder() {
		if !q.configured || q.used.IsZero() {
			continue
		}
		was, evicts := c.before.queues[q.path], c.after.evicts(q)
		most, mostBefore := c.after.maximum(q), c.before.maximum(was)
		passed := workload.Resources{}
		for _, name := range q.used.Above(most) {
			if before, limited := mostBefore[name]; !limited || most[name] < before || (evicts && !c.before.evicts(was)) {
				passed[name] = q.used[name]
			}
		}
		if len(passed) == 0 {
			continue
		}
		outcome := "its new pods would wait"
		if evicts {
			outcome = fmt.Sprintf("the excess would be preempted after %s", q.quotaDelay)
		}
		warnings = append(warnings, fmt.Sprintf("queue %s would be above its maximum, and %s: it uses %s, and may use %s", q, outcome, amounts(passed), amounts(only(most, passed))))
	}
	return warnings
}

// evicts reports whether quota preemption brings a queue down to its maximum.
func (t tree) evicts(q *queue) bool { return t.quotaPreemption && q.configured && q.quotaDelay > 0 }

// maximum leaves the limits above a queue to the warnings for those queues, unless it alone would lose pods for them.
func (t tree) maximum(q *queue) workload.Resources {
	if !t.evicts(q) || t.evicts(q.parent) {
		return q.max
	}
	least := workload.Resources{}
	for ; q != nil; q = q.parent {
		for name, amount := range q.max {
			if lower, limited := least[name]; !limited || amount < lower {
				least[name] = amount
			}
		}
	}
	return least
}

// overCommitted warns of guarantees that grow beyond what the nodes offer.
func (c change) overCommitted() []string {
	guaranteed := c.after.root.totalGuarantee()
	excess := above(above(guaranteed, c.before.root.totalGuarantee()), c.cluster)
	maps.DeleteFunc(excess, func(name string, _ int64) bool {
		// A model of a device is counted only once the queue file names it.
		_, _, isModel := devices.ParseModel(name)
		return isModel && c.cluster[name] == 0
	})
	if c.cluster.IsZero() || len(excess) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the guarantees would be above the cluster's size, so not all could be met: they add up to %s, and the nodes offer %s",
		amounts(excess), amounts(only(c.cluster, excess)))}
}

// totalGuarantee returns what a queue and those below it are guaranteed. A draining queue's guarantee ends with its pods, and is left out.
func (q *queue) totalGuarantee() (total workload.Resources) {
	if q.draining {
		return nil
	}
	for _, child := range q.children {
		total = total.Add(child.totalGuarantee())
	}
	return total.Max(q.guaranteed)
}
