package harness

import (
	"encoding/json"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/sandbox/kubelet"
)

// Create creates the objects in order.
func (c *Cluster) Create(objects ...fixture.Object) {
	GinkgoHelper()
	for _, object := range objects {
		Expect(c.Sandbox.Create(c.ctx, c.Namespace, object)).To(Succeed())
		switch object := object.(type) {
		case *schedulingv1.PriorityClass:
			c.awaitAdmission(object)
		case *v1.Namespace:
			if !c.Sandbox.NoControllers {
				c.awaitAccount(object.Name)
			}
		}
	}
}

// awaitAccount waits for the service account without which a namespace admits no pod.
func (c *Cluster) awaitAccount(namespace string) {
	GinkgoHelper()
	account := &v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}}
	Eventually(c.Exists(account)).WithPolling(5 * time.Millisecond).Should(BeTrue())
}

// awaitAdmission waits for the cache from which the API server gives pods their priority.
func (c *Cluster) awaitAdmission(class *schedulingv1.PriorityClass) {
	GinkgoHelper()
	Eventually(func() (*v1.Pod, error) {
		trial := fixture.Pod("trial").Priority(class.Name).Pod
		return c.Client.CoreV1().Pods(c.Namespace).Create(c.ctx, trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}).Should(HaveField("Spec.Priority", HaveValue(Equal(class.Value))))
}

// CreateAtOnce creates the objects side by side, in no order.
func (c *Cluster) CreateAtOnce(objects ...fixture.Object) {
	GinkgoHelper()
	var group errgroup.Group
	group.SetLimit(16)
	for _, object := range objects {
		group.Go(func() error { return c.Sandbox.Create(c.ctx, c.Namespace, object) })
	}
	Expect(group.Wait()).To(Succeed())
}

// Apply creates the objects of a manifest, such as "examples/gpu.yaml".
func (c *Cluster) Apply(file string) {
	GinkgoHelper()
	objects, err := sandbox.ReadManifest(RepoPath(file))
	Expect(err).NotTo(HaveOccurred())
	for _, object := range objects {
		// Definitions outlast a spec, and the sandbox starts with Bridle's.
		if err := c.Sandbox.Create(c.ctx, c.Namespace, object); !sandbox.IsDefinition(object) || !apierrors.IsAlreadyExists(err) {
			Expect(err).NotTo(HaveOccurred())
		}
	}
}

// Delete deletes the objects with the kinds and names of the given ones, and does not wait.
func (c *Cluster) Delete(objects ...fixture.Object) {
	GinkgoHelper()
	Expect(c.Sandbox.Delete(c.ctx, c.Namespace, objects...)).To(Succeed())
}

// Patch applies a JSON merge patch.
func (c *Cluster) Patch(object fixture.Object, patch string) {
	GinkgoHelper()
	Expect(c.Sandbox.Patch(c.ctx, c.Namespace, object, []byte(patch))).To(Succeed())
}

// Label sets a label.
func (c *Cluster) Label(object fixture.Object, key, value string) {
	GinkgoHelper()
	c.patchMetadata(object, metav1.ObjectMeta{Labels: map[string]string{key: value}})
}

// Annotate sets an annotation.
func (c *Cluster) Annotate(object fixture.Object, key, value string) {
	GinkgoHelper()
	c.patchMetadata(object, metav1.ObjectMeta{Annotations: map[string]string{key: value}})
}

func (c *Cluster) patchMetadata(object fixture.Object, metadata metav1.ObjectMeta) {
	GinkgoHelper()
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metadata})
	Expect(err).NotTo(HaveOccurred())
	c.Patch(object, string(patch))
}

// Update changes a stored object, through a subresource such as "status" or "resize" if one is given.
func Update[T fixture.Object](c *Cluster, object fixture.Object, change func(T), subresource ...string) {
	GinkgoHelper()
	Expect(sandbox.Update(c.ctx, c.Sandbox, c.Namespace, object, strings.Join(subresource, "/"), func(stored T) error {
		change(stored)
		return nil
	})).To(Succeed())
}

// Finish makes bound pods succeed, and waits until they have.
func (c *Cluster) Finish(pods ...fixture.Object) {
	GinkgoHelper()
	for _, pod := range pods {
		c.Annotate(pod, kubelet.AnnotationRunFor, "0s")
	}
	for _, pod := range pods {
		Eventually(Get[*v1.Pod](c, pod)).Should(HaveField("Status.Phase", BeElementOf(v1.PodSucceeded, v1.PodFailed)))
	}
}

// TakeRejections returns the pods that kubelets have rejected. One that is left fails the spec.
func (c *Cluster) TakeRejections() []kubelet.Rejection {
	if c.Sandbox.Kubelets == nil {
		return nil
	}
	return c.Sandbox.Kubelets.TakeRejections()
}

// Get polls the stored object with the kind and name of the given one.
func Get[T fixture.Object](c *Cluster, object fixture.Object) func() (T, error) {
	return func() (T, error) {
		stored, err := c.Sandbox.Get(c.ctx, c.Namespace, object)
		typed, _ := stored.(T)
		return typed, err
	}
}

// Now returns what a poll gives at this moment.
func Now[T any](poll func() (T, error)) T {
	GinkgoHelper()
	value, err := poll()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// Exists polls whether an object exists.
func (c *Cluster) Exists(object fixture.Object) func() (bool, error) {
	return func() (bool, error) {
		_, err := c.Sandbox.Get(c.ctx, c.Namespace, object)
		if apierrors.IsNotFound(err) {
			return false, nil
		}
		return err == nil, err
	}
}

// Pod polls a pod in the spec's namespace.
func (c *Cluster) Pod(name string) func() (*v1.Pod, error) {
	return Get[*v1.Pod](c, fixture.Pod(name))
}

// Claim polls a ResourceClaim in the spec's namespace.
func (c *Cluster) Claim(name string) func() (*resourceapi.ResourceClaim, error) {
	return Get[*resourceapi.ResourceClaim](c, fixture.Claim(name))
}

// PVC polls a PersistentVolumeClaim in the spec's namespace.
func (c *Cluster) PVC(name string) func() (*v1.PersistentVolumeClaim, error) {
	return Get[*v1.PersistentVolumeClaim](c, fixture.PVC(name, ""))
}

// Pods polls the pods that match all label selectors. On the sandbox it looks
// in every namespace, on a real cluster in the spec's.
func (c *Cluster) Pods(selectors ...string) func() ([]*v1.Pod, error) {
	return func() ([]*v1.Pod, error) {
		list, err := c.Client.CoreV1().Pods(c.scope()).List(c.ctx, metav1.ListOptions{LabelSelector: strings.Join(selectors, ",")})
		return pointers(list.Items), err
	}
}

// Claims polls the ResourceClaims, wherever Pods looks.
func (c *Cluster) Claims() func() ([]*resourceapi.ResourceClaim, error) {
	return func() ([]*resourceapi.ResourceClaim, error) {
		list, err := c.Client.ResourceV1().ResourceClaims(c.scope()).List(c.ctx, metav1.ListOptions{})
		return pointers(list.Items), err
	}
}

// Events polls the events about an object, which must exist at the first poll.
func (c *Cluster) Events(object fixture.Object) func() ([]*v1.Event, error) {
	var stored fixture.Object
	return func() (events []*v1.Event, err error) {
		if stored == nil {
			if stored, err = c.Sandbox.Get(c.ctx, c.Namespace, object); err != nil {
				return nil, err
			}
		}
		list, err := c.Client.CoreV1().Events(stored.GetNamespace()).List(c.ctx, metav1.ListOptions{
			FieldSelector: fields.OneTermEqualSelector("involvedObject.uid", string(stored.GetUID())).String(),
		})
		return pointers(list.Items), err
	}
}

func (c *Cluster) scope() string {
	if c.Sandbox.Attached() {
		return c.Namespace
	}
	return metav1.NamespaceAll
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}

// InstallKinds adds other projects' kinds, such as "podgroups.scheduling.volcano.sh". They outlast the spec.
func (c *Cluster) InstallKinds(names ...string) {
	GinkgoHelper()
	Expect(c.Sandbox.InstallKinds(c.ctx, names...)).To(Succeed())
}
