package cycle_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	questions "github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// askAfter plays commands that are parted by semicolons, and then asks. The oracle is left out, since it knows no gates or cordons.
func askAfter(t *testing.T, script string, ask func(*simulation)) {
	play(t, "", func(s *simulation) {
		s.unjudged, s.partition.PlacementRules = true, s.partition.PlacementRules[:1]
		for line := range strings.SplitSeq(script, ";") {
			s.execute(line)
		}
		ask(s)
	})
}

func (s *simulation) why(job string) *questions.Explanation {
	return s.scheduler.reporter.Why(questions.WhyQuestion{Namespace: "ns", Name: job})
}

func (s *simulation) fit(b fixture.PodBuilder, replicas int) questions.Fit {
	fits, err := s.scheduler.reporter.Fit(&questions.Submission{Templates: []questions.Template{{Source: b.Name, Replicas: replicas, Pod: *b.Pod}}})
	must(err)
	return fits[0]
}

func barePod(name string) fixture.PodBuilder {
	b := fixture.Pod(name).In("ns").Queue("root.default")
	b.Spec.Priority = new(int32(0))
	return b
}

func (s *simulation) create(pods ...fixture.PodBuilder) {
	for _, b := range pods {
		s.add(b.DeepCopy(), 0, behaviour{})
		synctest.Wait()
	}
	s.execute("run 2s")
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestHolderIsAheadOfThoseItKeepsOut(t *testing.T) {
	askAfter(t, "node n cpu=4; queue default; run 1s", func(s *simulation) {
		s.execute("pod other foreign cpu=1 on=n")
		// Pods without an application of their own share the namespace's, which is older than the holder's.
		s.create(barePod("first").CPU("3"))
		s.execute("pod big cpu=4")
		s.execute("run 2s")
		s.create(barePod("a").CPU("1"), barePod("b").CPU("1"))
		var line []string
		for job := range s.scheduler.reporter.Jobs("") {
			e := s.why(job.Name)
			line = append(line, fmt.Sprint(job.Name, " ", job.Place, " ", e.Job.Place))
		}
		expect(t, "the places in jobs and why", line, []string{"first 0 0", "big 1 1", "a 2 2", "b 3 3"})
		expect(t, "the help for the holder", s.why("big").Wait.Help,
			[]string{"Wait for, or end, the pods in its way. The room that they free is kept for it.", "Add nodes that suit it."})
		expect(t, "the jobs ahead of a new pod", s.fit(barePod("c").CPU("1"), 1).Wait.Ahead.Total, 3)
	})
}

func TestRoomIsToBeFreedOnlyForWhoWouldGetIt(t *testing.T) {
	askAfter(t, "node n count=2 cpu=4; queue other; pod full count=2 cpu=4; run 2s; pod big cpu=4; run 2s", func(s *simulation) {
		onRoom := func(b fixture.PodBuilder) string {
			help := s.fit(b.CPU("1"), 1).Wait.Help
			return help[slices.IndexFunc(help, func(text string) bool { return strings.HasPrefix(text, "Free ") || strings.HasPrefix(text, "Add ") })]
		}
		held := s.why("big").Wait.Hold.Nodes.Items[0].Node
		unheld := map[string]string{"n-1": "n-2", "n-2": "n-1"}[held]
		expect(t, "behind another job", onRoom(barePod("p")), "Add nodes that suit it.")
		urgent := barePod("p").With(func(p *v1.Pod) { p.Spec.Priority = new(int32(1)) }).NodeSelector(v1.LabelHostname, held)
		expect(t, "ahead of the holder", onRoom(urgent), "Free 1 cpu on "+held+", or add a node.")
		humble := barePod("p").Queue("root.other").With(func(p *v1.Pod) { p.Spec.Priority = new(int32(-1)) })
		expect(t, "first in a queue behind the holder's", onRoom(humble), "Free 1 cpu on "+unheld+", or add a node.")
	})
}

func TestHoldInAnotherPoolIsNotBlamed(t *testing.T) {
	script := "node x pool=x; node y pool=y; queue a; pod some cpu=1 on=x queue=a; pod full cpu=4 on=y queue=a; pod big cpu=4 pool=x queue=a; run 3s"
	askAfter(t, script+"; pod near cpu=1 pool=x queue=a; gang far count=2 cpu=1 pool=y queue=a; run 1s", func(s *simulation) {
		expect(t, "the holders in its own pool", s.why("near").Wait.HeldFor.Total, 1)
		expect(t, "the holders in another", s.why("far").Wait.HeldFor.Total, 0)
	})
}

func TestAdviceWouldWork(t *testing.T) {
	askAfter(t, "node n count=2 gpu=8; queue small max=gpu:8; pod web; run 2s", func(s *simulation) {
		n := s.node("n-1").object
		n.Spec.Unschedulable, n.Spec.Taints = true, []v1.Taint{{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}}
		s.stamp(n)
		must(s.tracker.Update(v1.SchemeGroupVersion.WithResource("nodes"), n, ""))
		synctest.Wait()
		s.execute("run 1s")
		for want, b := range map[string]fixture.PodBuilder{
			"Ask for 1 nvidia.com/gpu less for a pod, or add a larger node. It must then also fit under the maximum of queue root.small.": barePod("p").Queue("root.small").Request(gpuName, "9"),
			"No node has nvidia.com/gpus. Correct the name, or add nodes that have it.":                                                   barePod("p").Request("nvidia.com/gpus", "1"),
			`Create the PersistentVolumeClaim "data", or correct its name.`:                                                               barePod("p").Volume("data"),
			"Uncordon n-1.": barePod("p").NodeSelector(v1.LabelHostname, "n-1"),
			"Change its node selector, affinity or tolerations, or add nodes that match them.": barePod("p").NodeSelector(poolKey, "none"),
		} {
			expect(t, "the help", strings.Join(s.fit(b, 1).Wait.Help, " "), want)
		}
	})
}

func TestMistypedQueueIsNamed(t *testing.T) {
	// Core would fall back on root.default, so there is none.
	askAfter(t, "node n; pod web queue=small; run 1s", func(s *simulation) {
		expect(t, "a mistyped queue", s.fit(barePod("p").Queue("root.smal"), 1).Rejection,
			"application rejected: no placement rule matched. It asks for the queue root.smal, which does not exist")
		expect(t, "the queues", []bool{s.scheduler.reporter.HasQueue("root.small"), s.scheduler.reporter.HasQueue("root.smal")}, []bool{true, false})
	})
}

func TestFitCountsNoMembersOfWhatIsNoGang(t *testing.T) {
	askAfter(t, "node n count=4 cpu=4; queue owed guaranteed=cpu:8; queue default guaranteed=cpu:1; pod full count=4 cpu=4; run 2s", func(s *simulation) {
		fit := s.fit(barePod("p").Queue("root.owed").CPU("4"), 4)
		expect(t, "the pods that would preempt", fit.Later, 2)
		expect(t, "the cause of the rest", fit.Wait.Message, "No node would be left for the next pod: Insufficient cpu")
	})
}

func TestWhyKeepsNamesakesApartAndNamesGates(t *testing.T) {
	askAfter(t, "node n; pod web; job twin; run 1s", func(s *simulation) {
		member := barePod("twin-0").Label(stemKey, "twin").Gate("example.com/approval")
		member.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "twin", UID: "job", Controller: new(true)}}
		s.create(barePod("twin"), member)
		e := s.why("twin")
		expect(t, "the job", fmt.Sprint(e.Job.Kind, " ", e.Job.Running, " ", e.Job.Waiting), "Job 0 1")
		expect(t, "the cause", e.Wait.Message, `Waiting for its scheduling gates: "example.com/approval"`)
		if !slices.Contains(e.Wait.Help, "Remove its spec.schedulingGates, or have their controller do so.") {
			t.Errorf("the help is %q", e.Wait.Help)
		}
	})
}
