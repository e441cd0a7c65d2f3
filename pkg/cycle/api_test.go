package cycle_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// api is the scheduler's client. A request about a pod waits until the test's own goroutine
// serves it, in an order that does not depend on how goroutines happen to be scheduled.
type api struct {
	*fake.Clientset
	cluster *cluster
	// arrived has a token once there is a request or posted work.
	arrived chan struct{}

	mu       sync.Mutex
	requests []request
}

type request struct {
	key    string
	handle func() error
	answer chan error
}

func (a *api) CoreV1() corev1.CoreV1Interface { return coreAPI{a.Clientset.CoreV1(), a} }

func (a *api) wake() {
	select {
	case a.arrived <- struct{}{}:
	default:
	}
}

func (a *api) call(ctx context.Context, key string, handle func() error) error {
	r := request{key, handle, make(chan error, 1)}
	a.mu.Lock()
	a.requests = append(a.requests, r)
	a.mu.Unlock()
	a.wake()
	select {
	case err := <-r.answer:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// serve answers requests until every other goroutine is idle.
func (a *api) serve() {
	for {
		synctest.Wait()
		a.mu.Lock()
		batch := a.requests
		a.requests = nil
		a.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		slices.SortFunc(batch, func(a, b request) int { return cmp.Compare(a.key, b.key) })
		for _, r := range batch {
			r.answer <- r.handle()
		}
	}
}

type coreAPI struct {
	corev1.CoreV1Interface
	api *api
}

func (c coreAPI) Pods(namespace string) corev1.PodInterface {
	return podAPI{c.CoreV1Interface.Pods(namespace), c.api}
}

// podAPI goes by a pod's name alone, which the scripts keep unique across namespaces.
type podAPI struct {
	corev1.PodInterface
	api *api
}

func (p podAPI) on(ctx context.Context, name, verb string, handle func(*pod) error) (*v1.Pod, error) {
	var object *v1.Pod
	err := p.api.call(ctx, name+" "+verb, func() error {
		found := p.api.cluster.byName[name]
		if found == nil {
			return apierrors.NewNotFound(v1.Resource("pods"), name)
		}
		defer func() { object = found.object.DeepCopy() }()
		return handle(found)
	})
	if err != nil {
		return nil, err
	}
	return object, nil
}

func (p podAPI) Get(ctx context.Context, name string, _ metav1.GetOptions) (*v1.Pod, error) {
	object, err := p.on(ctx, name, "get", func(*pod) error { return nil })
	if !apierrors.IsNotFound(err) {
		return object, err
	}
	err = p.api.call(ctx, name+" get finished", func() error {
		if object = p.api.cluster.finished[name]; object == nil {
			return apierrors.NewNotFound(v1.Resource("pods"), name)
		}
		return nil
	})
	return object, err
}

func (p podAPI) Create(ctx context.Context, object *v1.Pod, _ metav1.CreateOptions) (*v1.Pod, error) {
	return object, p.api.call(ctx, object.Name+" create", func() error {
		p.api.cluster.addPlaceholder(object.DeepCopy())
		return nil
	})
}

func (p podAPI) Bind(ctx context.Context, binding *v1.Binding, _ metav1.CreateOptions) error {
	_, err := p.on(ctx, binding.Name, "bind", func(found *pod) error {
		if found.node != "" {
			return apierrors.NewConflict(v1.Resource("pods"), binding.Name, errors.New("it has a node"))
		}
		if found.failingBinds > 0 {
			found.failingBinds, found.bindRefused = found.failingBinds-1, true
			p.api.cluster.note(found, "refused at Bind", "on "+binding.Target.Name)
			return apierrors.NewForbidden(v1.Resource("pods"), binding.Name, errors.New("a webhook says no"))
		}
		p.api.cluster.bind(found, binding.Target.Name)
		return nil
	})
	return err
}

func (p podAPI) Delete(ctx context.Context, name string, _ metav1.DeleteOptions) error {
	_, err := p.on(ctx, name, "delete", func(found *pod) error {
		if found.undeletable {
			p.api.cluster.note(found, "not deleted", "")
			return apierrors.NewForbidden(v1.Resource("pods"), name, errors.New("a webhook says no"))
		}
		p.api.cluster.delete(found)
		return nil
	})
	return err
}

func (p podAPI) Patch(ctx context.Context, name string, _ types.PatchType, body []byte, _ metav1.PatchOptions, _ ...string) (*v1.Pod, error) {
	var patch struct {
		Metadata metav1.ObjectMeta
		Status   struct {
			Phase             v1.PodPhase
			Conditions        []v1.PodCondition
			NominatedNodeName *string
		}
	}
	if err := json.Unmarshal(body, &patch); err != nil {
		return nil, err
	}
	return p.on(ctx, name, "patch", func(found *pod) error {
		if version := patch.Metadata.ResourceVersion; version != "" && version != found.object.ResourceVersion {
			return apierrors.NewConflict(v1.Resource("pods"), name, errors.New("it has changed"))
		}
		if node := patch.Status.NominatedNodeName; node != nil {
			found.object.Status.NominatedNodeName = *node
		}
		p.api.cluster.patch(found, patch.Status.Phase, patch.Status.Conditions)
		return nil
	})
}

// preBindFaults is a plugin that is slow or fails for the pods for which a script asks that.
type preBindFaults struct{ api *api }

const annotationFaulty = "example.com/faulty"

func (preBindFaults) Name() string { return "Faults" }

func (preBindFaults) PreBindPreFlight(_ context.Context, _ fwk.CycleState, object *v1.Pod, _ string) (*fwk.PreBindPreFlightResult, *fwk.Status) {
	if object.Annotations[annotationFaulty] == "" {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	return &fwk.PreBindPreFlightResult{}, nil
}

func (f preBindFaults) PreBind(ctx context.Context, _ fwk.CycleState, object *v1.Pod, node string) *fwk.Status {
	takes, _ := time.ParseDuration(object.Annotations[annotationFaulty]) // The script has checked it.
	select {
	case <-time.After(takes):
	case <-ctx.Done():
		return fwk.AsStatus(context.Cause(ctx))
	}
	_, err := podAPI{api: f.api}.on(ctx, object.Name, "prebind", func(found *pod) error {
		if found.failingPreBinds == 0 {
			return nil
		}
		found.failingPreBinds, found.preBindRefused = found.failingPreBinds-1, true
		f.api.cluster.note(found, "refused at PreBind", "on "+node)
		return errors.New("the volume is not ready")
	})
	return fwk.AsStatus(err)
}
