// Package volume is a simulated external provisioner of volumes that are local
// to a node or a zone. It makes and deletes PersistentVolumes, and must leave
// binding them to the real controller.
package volume

import (
	"cmp"
	"context"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	storagehelper "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/internal/sandbox/reconcile"
)

const (
	// Provisioner is the name by which a StorageClass chooses this provisioner.
	Provisioner = "disk.example.com"
	// ParameterTopology in a StorageClass names the node label that a volume
	// is tied to. The default is the host name.
	ParameterTopology = "topologyKey"
	// AnnotationProvision on a PersistentVolumeClaim holds a Mode.
	AnnotationProvision = "sandbox.bridle/provision"
)

// Mode says how the provisioner treats a claim.
type Mode string

// The modes.
const (
	// Provision makes the volume at once. It is the default.
	Provision Mode = "now"
	// Hold does nothing until the mode changes, which may be never.
	Hold Mode = "hold"
	// Refuse hands the selected node back, as a provisioner without room does.
	Refuse Mode = "refuse"
)

type provisioner struct {
	client  kubernetes.Interface
	claims  corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
}

// Start provisions until ctx ends. The caller starts the factory.
func Start(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory) error {
	claims, volumes := factory.Core().V1().PersistentVolumeClaims(), factory.Core().V1().PersistentVolumes()
	p := provisioner{client, claims.Lister(), volumes.Lister()}
	if err := reconcile.Watch(ctx, claims.Informer(), p.provision); err != nil {
		return err
	}
	return reconcile.Watch(ctx, volumes.Informer(), p.reclaim)
}

// New returns a volume of this driver that any node can use.
func New(name, class string, size v1.ResourceList) *v1.PersistentVolume {
	return &v1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1.PersistentVolumeSpec{
			StorageClassName:       class,
			Capacity:               size,
			AccessModes:            []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce},
			PersistentVolumeSource: v1.PersistentVolumeSource{CSI: &v1.CSIPersistentVolumeSource{Driver: Provisioner, VolumeHandle: name}},
		},
	}
}

// Affinity ties a volume to the nodes that have a label.
func Affinity(key, value string) *v1.VolumeNodeAffinity {
	return &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
		MatchExpressions: []v1.NodeSelectorRequirement{{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{value}}},
	}}}}
}

func (p provisioner) provision(ctx context.Context, name cache.ObjectName) error {
	claim, err := p.claims.PersistentVolumeClaims(name.Namespace).Get(name.Name)
	if err != nil {
		return err
	}
	// The controller writes this annotation when it is the provisioner's turn.
	if claim.Annotations[storagehelper.AnnStorageProvisioner] != Provisioner || claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return nil
	}
	switch Mode(claim.Annotations[AnnotationProvision]) {
	case Hold:
		return nil
	case Refuse:
		return p.handBack(ctx, claim)
	default:
		return p.create(ctx, claim)
	}
}

func (p provisioner) create(ctx context.Context, claim *v1.PersistentVolumeClaim) error {
	class, err := p.client.StorageV1().StorageClasses().Get(ctx, ptr.Deref(claim.Spec.StorageClassName, ""), metav1.GetOptions{})
	if err != nil {
		return err
	}
	volume := New("pvc-"+string(claim.UID), class.Name, claim.Spec.Resources.Requests)
	volume.Annotations = map[string]string{storagehelper.AnnDynamicallyProvisioned: Provisioner}
	volume.Spec.AccessModes, volume.Spec.VolumeMode = claim.Spec.AccessModes, claim.Spec.VolumeMode
	volume.Spec.PersistentVolumeReclaimPolicy = *class.ReclaimPolicy
	volume.Spec.ClaimRef = &v1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}

	if selected := claim.Annotations[storagehelper.AnnSelectedNode]; selected != "" {
		node, err := p.client.CoreV1().Nodes().Get(ctx, selected, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return p.handBack(ctx, claim)
		} else if err != nil {
			return err
		}
		key := cmp.Or(class.Parameters[ParameterTopology], v1.LabelHostname)
		volume.Spec.NodeAffinity = Affinity(key, node.Labels[key])
	} else if waitsForConsumer(class) {
		return nil
	}
	if _, err = p.client.CoreV1().PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func waitsForConsumer(class *storagev1.StorageClass) bool {
	return *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

// handBack asks the scheduler to choose a node again.
func (p provisioner) handBack(ctx context.Context, claim *v1.PersistentVolumeClaim) error {
	if _, selected := claim.Annotations[storagehelper.AnnSelectedNode]; !selected {
		return nil
	}
	claim = claim.DeepCopy()
	delete(claim.Annotations, storagehelper.AnnSelectedNode)
	_, err := p.client.CoreV1().PersistentVolumeClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{})
	return err
}

func (p provisioner) reclaim(ctx context.Context, name cache.ObjectName) error {
	volume, err := p.volumes.Get(name.Name)
	if err != nil {
		return err
	}
	if volume.Annotations[storagehelper.AnnDynamicallyProvisioned] != Provisioner || volume.DeletionTimestamp != nil ||
		volume.Status.Phase != v1.VolumeReleased || volume.Spec.PersistentVolumeReclaimPolicy != v1.PersistentVolumeReclaimDelete {
		return nil
	}
	return p.client.CoreV1().PersistentVolumes().Delete(ctx, volume.Name, metav1.DeleteOptions{})
}
