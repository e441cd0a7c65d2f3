package e2e_test

import (
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// gangMember returns a pod of a Hard gang that has one group of one-CPU members,
// and never times out within a spec. The pod is named as its application.
func gangMember(app string, members int) fixture.PodBuilder {
	return fixture.Pod(app).App(app).CPU("1").Label("member", app).
		Gang(fixture.Group("workers", members, "cpu", "1")).GangPolicy("Hard", time.Hour)
}

// gangMembers polls the pods made by gangMember.
func gangMembers(app string) func() ([]*v1.Pod, error) {
	return cluster.Pods("member=" + app)
}

// gangPlaceholders polls the placeholders that Bridle has made for an application.
func gangPlaceholders(app string) func() ([]*v1.Pod, error) {
	return func() ([]*v1.Pod, error) {
		pods, err := cluster.Pods("yunikorn.apache.org/app-id=" + app)()
		return slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return !strings.HasPrefix(pod.Name, "tg-") }), err
	}
}

// awaitPlaceholders waits until a gang has just these placeholders, and returns the running ones.
func awaitPlaceholders(app string, running, unschedulable int) []*v1.Pod {
	var pods []*v1.Pod
	EventuallyWithOffset(1, func() (_ []*v1.Pod, err error) {
		pods, err = gangPlaceholders(app)()
		return pods, err
	}).Should(And(HaveLen(running+unschedulable),
		harness.HavePods(running, harness.BeRunning()),
		harness.HavePods(unschedulable, harness.BeWaiting(v1.PodReasonUnschedulable))))
	return slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return pod.Spec.NodeName == "" })
}

// awaitGang waits until a gang's members run, and its placeholders are gone.
func awaitGang(app string, members int) {
	EventuallyWithOffset(1, gangMembers(app)).Should(harness.HavePods(members, harness.BeRunning()))
	EventuallyWithOffset(1, gangPlaceholders(app)).Should(BeEmpty())
}

// placeholderCreations selects the requests for placeholders, the only pods that a scheduler creates.
func placeholderCreations() faults.Match {
	return faults.Requests("create", "pods")
}

// allButTheFirst narrows a match to what comes after some requests.
func allButTheFirst(count int, match faults.Match) faults.Match {
	return match.Where(func(faults.Request) bool {
		count--
		return count < 0
	})
}

func waitForGang(texts ...string) OmegaMatcher {
	return harness.BeWaiting("SchedulingSkipped", append(texts, "gang")...)
}

func beFailedFor(reason, text string) OmegaMatcher {
	return HaveField("Status", And(
		HaveField("Phase", v1.PodFailed), HaveField("Reason", reason), HaveField("Message", ContainSubstring(text))))
}

func nodeWithCPUs(name string, cpus int) fixture.NodeBuilder {
	return fixture.Node(name).CPU(strconv.Itoa(cpus))
}
