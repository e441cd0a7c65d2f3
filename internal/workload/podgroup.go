package workload

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// GroupKind is one of the kinds of object that declare a gang, by the name of its resource.
type GroupKind string

// The kinds. A CompositeGroup has native groups, or further composites, as its children.
const (
	NativeGroup       GroupKind = "podgroups.scheduling.k8s.io"
	CompositeGroup    GroupKind = "compositepodgroups.scheduling.k8s.io"
	VolcanoGroup      GroupKind = "podgroups.scheduling.volcano.sh"
	CoschedulingGroup GroupKind = "podgroups.scheduling.x-k8s.io"
)

// GroupKinds returns all of them.
func GroupKinds() []GroupKind {
	return []GroupKind{NativeGroup, CompositeGroup, VolcanoGroup, CoschedulingGroup}
}

// GroupKindOf returns the kind of an object, if it is one of them.
func GroupKindOf(object schema.GroupVersionKind) (kind GroupKind, known bool) {
	kind = GroupKind(strings.ToLower(object.Kind) + "s." + object.Group)
	return kind, slices.Contains(GroupKinds(), kind)
}

// Versions returns those of a kind that can be read, the newest first.
func (k GroupKind) Versions() (all []schema.GroupVersionResource) {
	for _, version := range map[GroupKind][]string{
		NativeGroup: {"v1beta1", "v1alpha3", native136}, CompositeGroup: {"v1alpha3"}, VolcanoGroup: {"v1beta1"}, CoschedulingGroup: {"v1alpha1"},
	}[k] {
		all = append(all, schema.ParseGroupResource(string(k)).WithVersion(version))
	}
	return all
}

// GroupKey names a group. The zero value names none.
type GroupKey struct {
	Kind            GroupKind
	Namespace, Name string
}

func (k GroupKey) String() string {
	if k.Kind == CompositeGroup {
		return "CompositePodGroup " + quote(k.Name)
	}
	return fmt.Sprintf("PodGroup %s (%s)", quote(k.Name), schema.ParseGroupResource(string(k.Kind)).Group)
}

// GroupOf returns the group that a pod names. The native kind comes last, since the
// Job controller gives one to every Job, also if its template names another.
func GroupOf(pod *v1.Pod) GroupKey {
	key := GroupKey{Namespace: namespaceOf(pod)}
	switch {
	case pod.Annotations[annotationReserveOf] != "" && IsPlaceholder(pod):
		kind, name, _ := strings.Cut(pod.Annotations[annotationReserveOf], "/")
		key.Kind, key.Name = GroupKind(kind), name
	case pod.Annotations[annotationVolcanoGroup] != "":
		key.Kind, key.Name = VolcanoGroup, pod.Annotations[annotationVolcanoGroup]
	case pod.Labels[labelCoschedulingGroup] != "":
		key.Kind, key.Name = CoschedulingGroup, pod.Labels[labelCoschedulingGroup]
	case pod.Spec.SchedulingGroup != nil:
		key.Kind, key.Name = NativeGroup, ptr.Deref(pod.Spec.SchedulingGroup.PodGroupName, "")
	}
	if key.Name == "" {
		return GroupKey{}
	}
	return key
}

// PodGroup is a group of any kind.
type PodGroup struct {
	GroupKey
	Object *unstructured.Unstructured
	// Parent is its composite, if it has one.
	Parent GroupKey
	// Queue counts for pods that ask for none themselves.
	Queue string
	// PriorityClass is empty if the pods keep their own priority. Priority is set if admission has looked the class up.
	PriorityClass string
	Priority      *int32
	NeverPreempts bool

	Quorum Quorum
	// MinGroups is how many children of a composite must start together.
	MinGroups int
	// MinResources is what the whole gang needs, and quotaUse the same under a ResourceQuota's names.
	MinResources Resources
	quotaUse     v1.ResourceList
	// Unusable is set if the group cannot be read, or is past a limit.
	Unusable error
}

// NewPodGroup reads an object of one of the kinds.
func NewPodGroup(kind GroupKind, object *unstructured.Unstructured) *PodGroup {
	g := &PodGroup{GroupKey: GroupKey{kind, object.GetNamespace(), object.GetName()}, Object: object}
	g.Quorum.Name = g.Name
	var err error
	if kind == NativeGroup || kind == CompositeGroup {
		err = g.readNative()
	} else {
		err = g.readVolcano()
	}
	if err == nil && g.Quorum.Least() > MaxGangMembers {
		err = fmt.Errorf("it has more members than the limit of %d", MaxGangMembers)
	}
	if err != nil {
		g.Unusable = fmt.Errorf("%s cannot be used: %w", g.GroupKey, err)
	}
	return g
}

// FormsGang reports whether the group ties its pods, or its children, to each other in any way.
func (g *PodGroup) FormsGang() bool {
	q := &g.Quorum
	return g.Unusable != nil || g.MinGroups > 0 || q.Pods > 0 || q.DisruptAll || len(q.Splits) > 0 || q.Topology != Topology{} || !g.MinResources.IsZero()
}

// Reference names the group in an event.
func (g *PodGroup) Reference() v1.ObjectReference { return referenceTo(g.Object) }

func referenceTo(o *unstructured.Unstructured) v1.ObjectReference {
	return v1.ObjectReference{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID()}
}

// Gang returns the gang that a group declares, with all groups below it.
func (g *PodGroup) Gang(children func(GroupKey) []*PodGroup) *Gang {
	quorum, _ := g.compose(children)
	return &Gang{Quorum: quorum, MinResources: g.MinResources, Unusable: g.Unusable}
}

// compose returns the quorum of a group, with a part for each child, and the names of the groups below it that pods can join.
func (g *PodGroup) compose(children func(GroupKey) []*PodGroup) (*Quorum, []string) {
	if g.Kind != CompositeGroup {
		return &g.Quorum, []string{g.Name}
	}
	var leaves []string
	branchOf := map[string]string{}
	split := Split{Noun: "group", Min: g.MinGroups, Parts: map[string]*Quorum{}, PartOf: func(pod *v1.Pod) string { return branchOf[GroupOf(pod).Name] }}
	for _, child := range children(g.GroupKey) {
		quorum, below := child.compose(children)
		split.Parts[child.String()], leaves = quorum, append(leaves, below...)
		for _, leaf := range below {
			branchOf[leaf] = child.String()
		}
	}
	quorum := g.Quorum
	quorum.Splits = []Split{split}
	return &quorum, leaves
}

// decodeField reads one top-level field of an object, which may lack it, into a struct.
func decodeField[T any](object *unstructured.Unstructured, field string) (decoded T, err error) {
	content, _ := object.Object[field].(map[string]any)
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &decoded)
	return decoded, err
}

// TrimFinished cuts a finished pod down to what tells its group, its scheduler and its outcome.
func TrimFinished(object *unstructured.Unstructured) {
	pod := FinishedPod(object)
	trimmed := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion},
		Spec:       v1.PodSpec{SchedulerName: pod.Spec.SchedulerName, SchedulingGroup: pod.Spec.SchedulingGroup, NodeName: pod.Spec.NodeName},
		Status:     v1.PodStatus{Phase: pod.Status.Phase, StartTime: pod.Status.StartTime},
	}
	if GroupOf(pod) != (GroupKey{}) && !IsPlaceholder(pod) {
		trimmed.Labels = pod.Labels
		trimmed.Annotations = map[string]string{annotationVolcanoGroup: pod.Annotations[annotationVolcanoGroup], keyVolcanoTask: pod.Annotations[keyVolcanoTask]}
	}
	object.Object, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(trimmed) // A pod always converts.
}

// FinishedPod gives a pod from the dynamic client its type.
func FinishedPod(object *unstructured.Unstructured) *v1.Pod {
	pod := &v1.Pod{}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pod) // The API server sends only valid pods.
	return pod
}

// WithGroupClaims returns a member of a native group that names the claims made from its templates directly.
// A claim that was made for the whole group would otherwise be refused, since the pod does not own it.
func WithGroupClaims(pod *v1.Pod) *v1.Pod {
	if pod.Spec.SchedulingGroup == nil || len(pod.Status.ResourceClaimStatuses) == 0 {
		return pod
	}
	named := *pod
	named.Spec.ResourceClaims = slices.Clone(pod.Spec.ResourceClaims)
	for _, status := range pod.Status.ResourceClaimStatuses {
		at := slices.IndexFunc(pod.Spec.ResourceClaims, func(claim v1.PodResourceClaim) bool { return claim.Name == status.Name })
		if at >= 0 && status.ResourceClaimName != nil {
			named.Spec.ResourceClaims[at] = v1.PodResourceClaim{Name: status.Name, ResourceClaimName: status.ResourceClaimName}
		}
	}
	return &named
}
