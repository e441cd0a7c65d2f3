package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/config/forcore"
	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
	"github.com/bridle-scheduler/bridle/pkg/core"
)

// This file has the parts of which the answers to the kubectl plugin are made.

// The bounds of a list within an answer, and of a text that users can make long.
const maxListed, maxText = 20, 500

// some describes the first few of a list.
func some[From, To any](all []From, describe func(From) To) api.Some[To] {
	listed := api.Some[To]{Total: len(all)}
	for _, item := range all[:min(len(all), maxListed)] {
		listed.Items = append(listed.Items, describe(item))
	}
	return listed
}

func brief(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "..."
}

func timeOrNil(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t}
}

// amounts leaves out what a size has none of, and the count of pods.
func amounts(size workload.Resources) v1.ResourceList {
	size = maps.Clone(size)
	maps.DeleteFunc(size, func(name string, amount int64) bool { return amount <= 0 || name == workload.ResourcePods })
	return size.List()
}

// only returns the named part of a size, with any zeros.
func only(names []string, size workload.Resources) workload.Resources {
	part := workload.Resources{}
	for _, name := range names {
		part[name] = size[name]
	}
	return part
}

// queueOf is empty for a pod that is in none.
func queueOf(c *core.Core, p *cache.Pod) string {
	if q := c.QueueOf(p.App); q != nil {
		return q.Name
	}
	return ""
}

func userOf(app *cache.Application) string { return forcore.Original(app.User) }

func (r *Reporter) describePods(pods []*cache.Pod) api.Some[api.Pod] {
	return some(slices.SortedFunc(slices.Values(pods), cache.ByAge), func(p *cache.Pod) api.Pod {
		return api.Pod{
			Namespace: p.Object.Namespace, Name: p.Object.Name, Queue: queueOf(r.cycle.Core(), p),
			Node: p.Node.Name, Uses: amounts(p.Size), LatestEnd: timeOrNil(p.LatestEnd),
		}
	})
}

func describePlaces(places []cache.Place) api.Some[api.Placement] {
	counts := map[string]int{}
	for _, place := range places {
		counts[place.Node.Name]++
	}
	nodes := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	return some(nodes, func(node string) api.Placement { return api.Placement{Node: node, Pods: counts[node]} })
}
