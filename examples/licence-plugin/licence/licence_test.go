package licence

import (
	"testing"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
)

func TestSeatsAreTakenWrittenAndGivenBack(t *testing.T) {
	g, ctx, log := NewWithT(t), t.Context(), klog.Background()
	metrics.Register()
	client, view, snapshot := fake.NewClientset(), cache.New(ctx, nil, false, false), cache.NewEmptySnapshot()
	handle, err := frameworkruntime.NewFramework(ctx, nil, nil, frameworkruntime.WithClientSet(client), frameworkruntime.WithSnapshotSharedLister(snapshot))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(New(ctx, &runtime.Unknown{Raw: []byte(`{"seatsPerNode": 0}`)}, handle)).Error().To(MatchError(ContainSubstring("seatsPerNode")))
	made, err := New(ctx, &runtime.Unknown{Raw: []byte(`{"seatsPerNode": 3}`)}, handle)
	g.Expect(err).NotTo(HaveOccurred())
	p := made.(*plugin)

	newPod := func(name string) *st.PodWrapper {
		return st.MakePod().Namespace("ns").Name(name).UID(name).Label(Label, "true").Node("n")
	}
	// place takes a pod as far as Bind. It returns no state if Filter refuses it.
	place := func(pod *v1.Pod) fwk.CycleState {
		g.Expect(client.Tracker().Add(pod)).To(Succeed())
		g.Expect(view.UpdateSnapshot(log, snapshot)).To(Succeed())
		node, err := snapshot.Get("n")
		g.Expect(err).NotTo(HaveOccurred())
		state := framework.NewCycleState()
		if p.Filter(ctx, state, pod, node).IsRejected() {
			return nil
		}
		g.Expect(view.AssumePod(log, pod)).To(Succeed())
		g.Expect(p.Reserve(ctx, state, pod, "n").AsError()).To(Succeed())
		g.Expect(p.PreBind(ctx, state, pod, "n").AsError()).To(Succeed())
		return state
	}
	written := func(name string) string {
		pod, err := client.CoreV1().Pods("ns").Get(ctx, name, metav1.GetOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		return pod.Annotations[SeatAnnotation]
	}

	view.AddNode(log, st.MakeNode().Name("n").Obj())
	g.Expect(view.AddPod(log, newPod("from before a restart").Annotation(SeatAnnotation, "2").Obj())).To(Succeed())
	first := newPod("first").Annotation(SeatAnnotation, "3").Obj()
	state := place(first)
	place(newPod("second").Obj())
	g.Expect([]string{written("first"), written("second")}).To(Equal([]string{"1", "3"}))
	g.Expect(place(newPod("refused").Obj())).To(BeNil())

	p.Unreserve(ctx, state, first, "n")
	g.Expect(view.ForgetPod(log, first)).To(Succeed())
	place(newPod("third").Obj())
	g.Expect([]string{written("first"), written("third")}).To(Equal([]string{"", "1"}))
}
