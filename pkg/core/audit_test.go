package core

import (
	"testing"

	"github.com/apache/yunikorn-core/pkg/scheduler/ugm"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

func TestMendSumsCorrectsQueuesAndUsersInBothDirections(t *testing.T) {
	g, r := NewWithT(t), start(t, fixture.Queues(fixture.Queue("team", fixture.Queue("a"), fixture.Queue("b")).Max("vcore", "10").UserMax("ann", "vcore", "4")))
	ann := r.apps[r.add(fixture.Pod("").Queue("root.team.a").User("ann").CPU("2").On(onlyNode), 0).App]
	bob := r.apps[r.add(fixture.Pod("").Queue("root.team.b").User("bob").CPU("3").On(onlyNode), 0).App]
	r.add(fixture.Pod("").Queue("root.team.b").User("bob").CPU("5"), 0)
	g.Expect(r.MendSums()).To(BeEmpty(), "an ask is in no sum")

	cpus := func(count int64) workload.Resources { return workload.Resources{workload.ResourceCPU: count * 1000} }
	users, team := ugm.GetUserManager(), ann.queue.Parent
	ann.queue.object.IncAllocatedResource(toCore(cpus(4)), false)
	g.Expect(bob.queue.object.DecAllocatedResource(toCore(cpus(1)))).To(Succeed())
	team.object.IncAllocatedResource(toCore(cpus(1)), false)
	users.IncreaseTrackedResource(ann.queue.Name, ann.id, toCore(cpus(2)), ann.object.GetUser())
	users.DecreaseTrackedResource(bob.queue.Name, bob.id, toCore(cpus(1)), bob.object.GetUser(), false)
	r.usageChanged(ann)
	refusal := func(more int64) *Refusal {
		return r.Refuses(ann.Application, cpus(more), true, func(Limit) workload.Resources { return nil })
	}
	g.Expect(refusal(1)).NotTo(BeNil())

	g.Expect(r.MendSums()).To(ConsistOf("queue root.team.a", "queue root.team.b", "queue root.team", "user ann", "user bob"))
	for q, want := range map[*Queue]int64{ann.queue: 2000, bob.queue: 3000, team: 5000, r.root: 5000} {
		g.Expect(q.Used()).To(HaveKeyWithValue(workload.ResourceCPU, want), q.Name)
	}
	g.Expect(usageByQueue(Limit{User: "bob"})[bob.queue.Name].ResourceUsage).To(HaveKeyWithValue(workload.ResourceCPU, int64(3000)))
	g.Expect(refusal(2)).To(BeNil())
	g.Expect(refusal(3)).NotTo(BeNil())
	g.Expect(r.MendSums()).To(BeEmpty())
}
