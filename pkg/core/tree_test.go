package core

import (
	"testing"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

func TestQueueIfRunningIsWhereARunningPodGoes(t *testing.T) {
	closed := fixture.Queue("closed")
	closed.SubmitACL = "ada"
	file := fixture.Queues(fixture.Queue("Open"), closed, fixture.Queue("parent", fixture.Queue("child")))
	file.Queues[0].SubmitACL = " staff"
	r := start(t, file)
	for i, queue := range []string{"", "root.OPEN", "root.closed", "root.parent", "root.missing", "root.not a name"} {
		for _, user := range [][]string{{"ada"}, {"bob", "staff"}} {
			pod := fixture.Pod("").In("ns").App(user[0]+string(rune('0'+i))).Queue(queue).User(user[0], user[1:]...).On(onlyNode)
			before := len(r.Tree())
			got := r.QueueIfRunning(r.cache.ApplicationFor(pod.Pod).Application)
			if len(r.Tree()) != before {
				t.Errorf("asking about %q has made a queue", queue)
			}
			if want := r.QueueOf(r.add(pod, 0).App).Name; got != want {
				t.Errorf("%s's pod for %q would be in %s, but is in %s", user[0], queue, got, want)
			}
		}
	}
}
