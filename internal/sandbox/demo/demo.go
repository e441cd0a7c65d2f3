// Package demo submits a few pods, makes some of them fail and some compete, and prints
// what the API server says of each. It must print nothing about a pod that it has not read there.
package demo

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

const namespace = metav1.NamespaceDefault

// A scene follows one pod to its node.
type scene struct {
	title string
	needs []sandbox.Object
	pod   fixture.PodBuilder
	// refuse, if set, selects the one request of the scheduler that fails.
	refuse *faults.Match
}

func scenes() []scene {
	return []scene{{
		title: "A pod claims two GPUs.",
		needs: []sandbox.Object{fixture.Claim("two-gpus").GPUs(2).Template()},
		pod:   fixture.Pod("trainer").CPU("2").ClaimTemplate("two-gpus"),
	}, {
		title: "A pod needs a volume, which is provisioned on the node that it gets.",
		needs: []sandbox.Object{fixture.PVC("data", "local-disk")},
		pod:   fixture.Pod("database").CPU("1").Volume("data"),
	}, {
		title:  "PreBind fails: the API server refuses to record this pod's GPU, once.",
		needs:  []sandbox.Object{fixture.Claim("gpu").GPUs(1)},
		pod:    fixture.Pod("notebook").CPU("1").Claim("gpu"),
		refuse: new(faults.Requests("", "resourceclaims/status").Named("gpu")),
	}, {
		title:  "Bind fails: the API server refuses to bind this pod, once, when it already has a GPU and a volume.",
		needs:  []sandbox.Object{fixture.Claim("one-gpu").GPUs(1).Template(), fixture.PVC("models", "local-disk")},
		pod:    fixture.Pod("inference").CPU("1").ClaimTemplate("one-gpu").Volume("models"),
		refuse: new(faults.Binds().Named("inference")),
	}}
}

// Run plays the scenes on a furnished cluster whose scheduler has Configuration
// and talks through proxy. It fails if a pod is not running when ctx ends.
func Run(ctx context.Context, cluster *sandbox.Cluster, proxy *faults.Proxy, out io.Writer) error {
	number := 0
	begin := func(title string) *narrator {
		number++
		n := &narrator{client: cluster.Client, out: out, start: time.Now()}
		n.printf("\n%d. %s\n", number, title)
		return n
	}
	for _, s := range scenes() {
		if err := s.play(ctx, cluster, proxy, begin(s.title)); err != nil {
			return fmt.Errorf("pod %s did not arrive: %w", s.pod.Name, err)
		}
	}
	if err := playTeams(ctx, cluster, begin(teamsTitle)); err != nil {
		return fmt.Errorf("the teams did not arrive at their shares: %w", err)
	}
	if err := playRacks(ctx, cluster, begin(racksTitle)); err != nil {
		return fmt.Errorf("the gang did not arrive in its rack: %w", err)
	}
	return conclude(ctx, cluster, out)
}

// conclude counts the pods that are left, all of which must run.
func conclude(ctx context.Context, cluster *sandbox.Cluster, out io.Writer) error {
	pods, err := cluster.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if pod.Status.Phase != v1.PodRunning {
			return fmt.Errorf("pod %s is %s", pod.Name, pod.Status.Phase)
		}
	}
	_, err = fmt.Fprintf(out, "\nAll %d pods are running.\n", len(pods.Items))
	return err
}

func (s scene) play(ctx context.Context, cluster *sandbox.Cluster, proxy *faults.Proxy, n *narrator) error {
	awaited := []string{"Scheduled"}
	if s.refuse != nil {
		defer proxy.Inject(s.refuse.Times(1), faults.Refuse(http.StatusForbidden)).Release()
		awaited = append(awaited, "FailedScheduling")
	}
	if err := cluster.Create(ctx, namespace, append(s.needs, s.pod)...); err != nil {
		return err
	}
	return n.follow(ctx, s.pod.Name, awaited)
}
