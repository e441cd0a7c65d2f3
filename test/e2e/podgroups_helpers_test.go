package e2e_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// byAnnotations stands beside the kinds of PodGroup for YuniKorn's own way to declare a gang.
const byAnnotations = "annotations"

// serveGroups makes sure that the cluster has a kind of PodGroup.
func serveGroups(kind string) {
	GinkgoHelper()
	switch kind {
	case fixture.Volcano:
		cluster.InstallKinds("podgroups.scheduling.volcano.sh")
	case fixture.Coscheduling:
		cluster.InstallKinds("podgroups.scheduling.x-k8s.io")
	case fixture.Native:
		if os.Getenv("BRIDLE_E2E_VERSION") != "" {
			Skip("the sandbox serves native groups only as its own release")
		}
	}
}

// declareGang creates the group, if the kind has one, and returns a member of one CPU that gangMembers finds.
func declareGang(kind, name string, members int, more string) fixture.PodBuilder {
	GinkgoHelper()
	if kind == byAnnotations {
		return gangMember(name, members)
	}
	cluster.Create(fixture.PodGroup(kind, name, members, more))
	return groupMember(kind, name)
}

func groupMember(kind, name string) fixture.PodBuilder {
	return fixture.Pod(name).CPU("1").Label("member", name).InGroup(kind, name)
}

// groupStatus polls the status of a PodGroup.
func groupStatus(kind, name string) func() (map[string]any, error) {
	return func() (map[string]any, error) {
		group, err := harness.Get[*unstructured.Unstructured](cluster, fixture.PodGroup(kind, name, 1, ""))()
		if err != nil {
			return nil, err
		}
		status, _, err := unstructured.NestedMap(group.Object, "status")
		return status, err
	}
}

func haveCondition(kind, status, reason, message string) OmegaMatcher {
	return HaveKeyWithValue("conditions", ContainElement(And(HaveKeyWithValue("type", kind), HaveKeyWithValue("status", status),
		HaveKeyWithValue("reason", ContainSubstring(reason)), Or(HaveKeyWithValue("message", ContainSubstring(message)), Satisfy(func(any) bool { return message == "" })))))
}
