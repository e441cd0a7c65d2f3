package core

import (
	"fmt"
	"testing"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

func TestSupposeAgreesWithCoreAndLeavesNothing(t *testing.T) {
	closed := fixture.Queue("closed")
	closed.SubmitACL = "ada"
	file := fixture.Queues(fixture.Queue("Open"), closed, fixture.Queue("parent", fixture.Queue("child")))
	file.Queues[0].SubmitACL = " staff"
	for _, queue := range []string{"", "root.OPEN", "root.closed", "root.parent", "root.missing"} {
		for _, user := range [][]string{{"ada"}, {"bob", "staff"}} {
			t.Run(user[0]+" in "+queue, func(t *testing.T) {
				r := start(t, file)
				state := func() string {
					return fmt.Sprint(len(r.Tree()), len(r.queues), len(r.apps), len(r.partition.GetRejectedApplications()))
				}
				pod := fixture.Pod("").In("ns").App("app").Queue(queue).User(user[0], user[1:]...)
				app, before, got := r.cache.ApplicationFor(pod.Pod), state(), "no queue"
				if undo, err := r.Suppose(app); err == nil {
					got = r.QueueOf(app).Name
					undo()
				}
				if after := state(); after != before {
					t.Errorf("the counts of queues and applications were %s, and are %s", before, after)
				}
				p, want := r.add(pod, 0), "no queue"
				if r.Enqueue(p.Unit) == nil {
					want = r.QueueOf(p.App).Name
				}
				if got != want {
					t.Errorf("the pod would be in %s, but is in %s", got, want)
				}
			})
		}
	}
}
