package impact

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// queueWith returns a queue's YAML with further fields.
func queueWith(name string, fields ...string) string {
	return "{" + strings.Join(append([]string{"name: " + name}, fields...), ", ") + "},"
}

func guaranteed(count int) string {
	return fmt.Sprintf("resources: {guaranteed: {%s: %d}}", gpu, count)
}
func maximum(count int) string      { return fmt.Sprintf("resources: {max: {%s: %d}}", gpu, count) }
func children(queues string) string { return "queues: [" + queues + "]" }
func property(text string) string   { return "properties: {" + text + "}" }

func TestWarnings(t *testing.T) {
	const enforce = "preemption: {quotapreemptionenabled: true}"
	q, delay := queueWith, property("quota.preemption.delay: 90s")
	a, b, owed := q("a"), q("b"), q("b", guaranteed(4))
	removed := func(path string) string {
		return "queue " + path + " would be removed while it is in use, and take no new application: it has 1 running and 0 waiting job(s), and uses nvidia.com/gpu=8 pods=1"
	}
	open := func(path string, now, before int) string {
		return fmt.Sprintf("pods of queue %s would become preemptible: nvidia.com/gpu=%d would be open to other queues' guarantees, up from nvidia.com/gpu=%d", path, now, before)
	}
	const evicted = "queue root.a would be above its maximum, and the excess would be preempted after 1m30s: it uses nvidia.com/gpu=8, and may use nvidia.com/gpu=6"

	for name, c := range map[string]struct {
		before, after string
		// used is 8 GPUs in root.a unless it is set.
		used gpus
		want []string
	}{
		"an idle queue goes":       {before: file(a + b), after: file(a)},
		"a queue in use goes":      {before: file(a + b), after: file(b), want: []string{removed("root.a")}},
		"the whole file goes":      {before: file(a + b), want: []string{removed("root.a")}},
		"a name in other capitals": {before: file(a), after: file(q("A"))},
		"a parent goes":            {before: file(q("p", children(a+b))), after: file(b), used: gpus{"root.p.a": 8}, want: []string{removed("root.p.a")}},
		"a dynamic queue stays":    {after: file(b), used: gpus{dynamic: 8}},
		"a leaf becomes a parent": {before: file(a), after: file(q("a", children(b))), want: []string{
			"queue root.a would become a parent while it is in use, and take no new application: it has 1 running and 0 waiting job(s), and uses nvidia.com/gpu=8 pods=1",
		}},

		"a maximum at usage": {before: file(a), after: file(q("a", maximum(8)))},
		"a maximum below usage": {before: file(q("a", maximum(8))), after: file(q("a", maximum(6))), want: []string{
			"queue root.a would be above its maximum, and its new pods would wait: it uses nvidia.com/gpu=8, and may use nvidia.com/gpu=6",
		}},
		"a parent's maximum below its children's sum": {
			before: file(q("p", children(a+b))), after: file(q("p", maximum(6), children(a+b))), used: gpus{"root.p.a": 4, "root.p.b": 4},
			want: []string{"queue root.p would be above its maximum, and its new pods would wait: it uses nvidia.com/gpu=8, and may use nvidia.com/gpu=6"},
		},
		"a maximum of zero": {before: file(a), after: file(q("a", maximum(0))), want: []string{
			"queue root.a would be above its maximum, and its new pods would wait: it uses nvidia.com/gpu=8, and may use nvidia.com/gpu=0",
		}},
		"a dynamic queue gets a maximum": {after: file(q("ns", maximum(6))), used: gpus{dynamic: 8}, want: []string{
			"queue root.ns would be above its maximum, and its new pods would wait: it uses nvidia.com/gpu=8, and may use nvidia.com/gpu=6",
		}},
		"a maximum that was below usage already": {before: file(q("a", maximum(6))), after: file(q("a", maximum(6)) + b)},
		"a maximum that rises towards usage":     {before: file(q("a", maximum(6))), after: file(q("a", maximum(7)))},
		"an enforced maximum":                    {before: file(q("a", delay), enforce), after: file(q("a", delay, maximum(6)), enforce), want: []string{evicted}},
		"enforcement begins":                     {before: file(q("a", delay, maximum(6))), after: file(q("a", delay, maximum(6)), enforce), want: []string{evicted}},

		"guarantees that fill the cluster": {before: file(b), after: file(q("b", guaranteed(16))), used: gpus{}},
		"guarantees above the cluster": {before: file(owed), after: file(owed + q("p", children(q("c", guaranteed(13))))), used: gpus{}, want: []string{
			"the guarantees would be above the cluster's size, so not all could be met: they add up to nvidia.com/gpu=17, and the nodes offer nvidia.com/gpu=16",
		}},
		"a parent's guarantee includes its children's": {after: file(q("p", guaranteed(16), children(q("c", guaranteed(16))))), used: gpus{}},
		"guarantees that were above it already":        {before: file(q("b", guaranteed(20))), after: file(q("b", guaranteed(18))), used: gpus{}},
		"a guarantee of what no node has": {after: file(q("b", "resources: {guaranteed: {nvidia.com/gpus: 1, cpu: 64500m}}")), used: gpus{}, want: []string{
			"the guarantees would be above the cluster's size, so not all could be met: they add up to nvidia.com/gpus=1 cpu=64500m, and the nodes offer nvidia.com/gpus=0 cpu=64",
		}},
		"a model that is not counted yet": {after: file(q("b", "resources: {guaranteed: {nvidia.com/gpu@model=a100: 1}}")), used: gpus{}},

		"a guarantee falls below usage":      {before: file(q("a", guaranteed(8)) + owed), after: file(q("a", guaranteed(2)) + owed), want: []string{open("root.a", 6, 0)}},
		"a guarantee falls to usage":         {before: file(q("a", guaranteed(12)) + owed), after: file(q("a", guaranteed(8)) + owed)},
		"no other queue could claim it":      {before: file(q("a", guaranteed(8)) + b), after: file(a + b)},
		"another queue gets a guarantee":     {before: file(a + b), after: file(a + owed), want: []string{open("root.a", 8, 0)}},
		"the first queue file":               {after: file(owed), used: gpus{dynamic: 8}, want: []string{open(dynamic, 8, 0)}},
		"a guarantee of another resource":    {before: file(a + b), after: file(a + q("b", "resources: {guaranteed: {cpu: 4}}"))},
		"it was borrowing already":           {before: file(a + owed), after: file(a + owed + q("c"))},
		"a shield goes":                      {before: file(q("a", property("preemption.policy: disabled")) + owed), after: file(a + owed), want: []string{open("root.a", 8, 0)}},
		"a fence goes":                       {before: file(a + q("b", guaranteed(4), property("preemption.policy: fence"))), after: file(a + owed), want: []string{open("root.a", 8, 0)}},
		"a priority offset goes":             {before: file(q("a", property("priority.offset: 10")) + owed), after: file(a + owed), want: []string{open("root.a", 8, 0)}},
		"the partition turns preemption on":  {before: file(a+owed, "preemption: {enabled: false}"), after: file(a + owed), want: []string{open("root.a", 8, 0)}},
		"the partition keeps preemption off": {before: file(a+b, "preemption: {enabled: false}"), after: file(a+owed, "preemption: {enabled: false}")},
		"another queue's guarantee grows": {before: file(a + owed), after: file(a + q("b", guaranteed(12))), want: []string{
			"pods of queue root.a would become preemptible: other queues would be owed nvidia.com/gpu=8 of what it borrows, up from nvidia.com/gpu=4",
		}},
		"only urgent pods pass its offset": {before: file(q("a", property("priority.offset: 10")) + b), after: file(q("a", property("priority.offset: 10")) + owed), want: []string{
			"pods of queue root.a would become preemptible by pods of higher priority: nvidia.com/gpu=8 would be open to other queues' guarantees, up from nvidia.com/gpu=0",
		}},
		"a dynamic queue inherits preemption within it": {
			after: "partitions: [{name: default, queues: [{name: root, properties: {preemption.withinqueue: lowerpriority}}]}]", used: gpus{dynamic: 8},
			want: []string{"pods of queue root.ns would become preemptible by its own pods of higher priority: it has 1 running and 0 waiting job(s), and uses nvidia.com/gpu=8 pods=1"},
		},
		"preemption within the queue": {before: file(a), after: file(q("a", property("preemption.withinqueue: lowerpriority"))), want: []string{
			"pods of queue root.a would become preemptible by its own pods of higher priority: it has 1 running and 0 waiting job(s), and uses nvidia.com/gpu=8 pods=1",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			before := load(t, c.before)
			if c.used == nil {
				c.used = gpus{"root.a": 8}
			}
			_, queues := run(t, before, c.used)
			got, err := Warnings(before, load(t, c.after), queues)
			if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
				t.Errorf("error %v, and the warnings differ (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestTheQueuesStandInForAFileThatWasRefused(t *testing.T) {
	inForce := queueWith("a", maximum(6)) + queueWith("b")
	_, queues := run(t, load(t, file(inForce)), gpus{"root.a": 8, "root.b": 1, dynamic: 1})
	queues = append(queues, api.QueueStatus{Path: "root.old", State: api.QueueDraining, WaitingJobs: 1}, api.QueueStatus{Path: "root.lacks.parent", WaitingJobs: 1})
	got, err := Warnings(nil, load(t, file(queueWith("a", maximum(6)))), queues)
	want := []string{"queue root.b would be removed while it is in use, and take no new application: it has 1 running and 0 waiting job(s), and uses nvidia.com/gpu=1 pods=1"}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, and the warnings differ (-want +got):\n%s", err, diff)
	}
}

func BenchmarkWarningsFor5000Queues(b *testing.B) {
	var before, after strings.Builder
	queues := []api.QueueStatus{{Path: api.RootQueue}}
	for i := range 5000 {
		name := fmt.Sprint("q", i)
		before.WriteString(queueWith(name, guaranteed(8)))
		after.WriteString(queueWith(name, guaranteed(4)))
		queues = append(queues, api.QueueStatus{Path: "root." + name, Used: workload.Resources{gpu: 8}.List()})
	}
	stored, next := load(b, file(before.String())), load(b, file(after.String()))
	for b.Loop() {
		if warnings, err := Warnings(stored, next, queues); err != nil || len(warnings) != 5000 {
			b.Fatal(len(warnings), err)
		}
	}
}
