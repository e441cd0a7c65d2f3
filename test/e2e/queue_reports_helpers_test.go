package e2e_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// ownObjects returns the administrator's client for one of Bridle's resources.
func ownObjects(plural string) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(cluster.Sandbox.Config).Resource(api.Resource(plural)).Namespace(cluster.SchedulerNamespace)
}

func listOwn[T any](plural string) ([]*T, error) {
	list, err := ownObjects(plural).List(cluster.Context(), metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	objects := make([]*T, len(list.Items))
	for i := range list.Items {
		if objects[i], err = api.Decode[T](&list.Items[i]); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// inInstallation returns one of Bridle's objects in the form that the harness takes.
func inInstallation[T any](object *T) *unstructured.Unstructured {
	GinkgoHelper()
	encoded, err := api.Encode(object)
	Expect(err).NotTo(HaveOccurred())
	encoded.SetNamespace(cluster.SchedulerNamespace)
	return encoded
}

// queueLines polls a line for each Queue object, by its name.
func queueLines() (map[string]string, error) {
	queues, err := listOwn[api.Queue](api.Queues)
	lines := map[string]string{}
	for _, q := range queues {
		s := q.Status
		lines[q.Name] = fmt.Sprintf("%s %s dynamic=%t running=%d waiting=%d used:%s asks:%s",
			s.Path, s.State, s.Dynamic, s.RunningJobs, s.WaitingJobs, s.Summary.Used, s.Summary.Waiting)
	}
	return lines, err
}

func writesOf(plural string) faults.Match {
	return faults.Requests("", plural).Where(func(r faults.Request) bool { return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" })
}

// storedUsage is the sum over all days of one kind.
type storedUsage struct {
	until time.Time
	// seconds is by queue, user if there is one, and resource, as in "root.a ada cpu".
	seconds map[string]float64
}

func usageOf(kind api.UsageKind) func() (storedUsage, error) {
	return func() (storedUsage, error) {
		parts, err := listOwn[api.Usage](kind.Plural())
		sum := storedUsage{seconds: map[string]float64{}}
		for _, part := range parts {
			if part.CountedUntil.After(sum.until) {
				sum.until = part.CountedUntil.Time
			}
			for _, total := range part.Totals {
				account := total.Queue
				if total.User != "" {
					account += " " + total.User
				}
				for name, seconds := range total.Seconds {
					sum.seconds[account+" "+name] += seconds
				}
			}
		}
		return sum, err
	}
}

// Until lets a matcher read the field.
func (u storedUsage) Until() time.Time { return u.until }

// setRunTimes has a pod bound at one moment and, if it has finished, ended at another.
func setRunTimes(name string, bound, ended time.Time) {
	GinkgoHelper()
	Expect(sandbox.Update(cluster.Context(), cluster.Sandbox, cluster.Namespace, fixture.Pod(name), "status", func(pod *v1.Pod) error {
		for i := range pod.Status.Conditions {
			pod.Status.Conditions[i].LastTransitionTime.Time = bound
		}
		if state := pod.Status.ContainerStatuses[0].State.Terminated; state != nil {
			state.FinishedAt.Time = ended
		}
		return nil
	})).To(Succeed())
}

func finishAndWait(name string) *v1.Pod {
	GinkgoHelper()
	cluster.Finish(fixture.Pod(name))
	Eventually(cluster.Pod(name)).Should(HaveField("Status.Phase", v1.PodSucceeded))
	return harness.Now(cluster.Pod(name))
}
