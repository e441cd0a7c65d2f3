package workload

import (
	"maps"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const kindPod = "Pod"

// PlaceholderOptions are the settings that all placeholders share.
type PlaceholderOptions struct {
	SchedulerName string
	Image         string
	// An id of zero is left unset.
	RunAsUser, RunAsGroup, FSGroup int64
}

// PlaceholderName returns a valid pod name, whatever the arguments hold. Ids
// and groups are cut short, so only the suffix keeps names apart: it should be
// ten characters of a-z and 0-9, with which the name fits a host name too.
func PlaceholderName(appID, group, suffix string) string {
	name := "tg-" + namePart(appID, 28) + "-" + namePart(group, 20) + "-" + namePart(suffix, 63)
	return strings.TrimRight(name, "-")
}

func namePart(text string, length int) string {
	return prefix(strings.Map(func(r rune) rune {
		if ('a' <= r && r <= 'z') || ('0' <= r && r <= '9') {
			return r
		}
		return '-'
	}, strings.ToLower(text)), length)
}

// NewPlaceholder returns a pod that holds the room of one member of a group.
// It carries all that [NewApplication] needs to rebuild app after a restart,
// and shares no memory with its arguments.
func NewPlaceholder(name string, app *Application, group *TaskGroup, owner Owner, opts PlaceholderOptions) *v1.Pod {
	pod := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Namespace:   app.Namespace,
			Labels:      map[string]string{},
			Annotations: map[string]string{},
		},
		Spec: placeholderSpec(group, owner, opts),
	}
	if owner.UID != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: v1.SchemeGroupVersion.Version,
			Kind:       kindPod,
			Name:       owner.Name,
			UID:        owner.UID,
			// Without a controller, kubectl drain would need --force.
			Controller:         new(true),
			BlockOwnerDeletion: new(true),
		}}
	}
	maps.Copy(pod.Labels, group.Labels)
	maps.Copy(pod.Annotations, group.Annotations)
	markPlaceholder(pod, app, group)
	return pod.DeepCopy()
}

// markPlaceholder overrides the group's own labels and annotations. The
// scheduler creates the pod, so they must not choose its user or its queue.
func markPlaceholder(pod *v1.Pod, app *Application, group *TaskGroup) {
	idSources().set(pod, app.ID)
	queueSources().set(pod, app.Queue)
	if app.Queue == "" {
		pod.Labels[KeyQueue] = "" // As Apache's shim writes it.
	}
	writeUser(pod, UserInfo{User: app.User, Groups: app.Groups})
	for _, s := range placeholderSources() {
		s.in(pod)[s.key] = "true"
	}
	pod.Annotations[AnnotationTaskGroupName] = group.Name
	for _, key := range [...]string{AnnotationTaskGroups, annotationPolicyParameters} {
		sources{annotation(key)}.set(pod, app.Tags[key])
	}
}

func placeholderSpec(group *TaskGroup, owner Owner, opts PlaceholderOptions) v1.PodSpec {
	requests := group.requests()
	return v1.PodSpec{
		SchedulerName:                 opts.SchedulerName,
		RestartPolicy:                 v1.RestartPolicyNever,
		TerminationGracePeriodSeconds: new(int64(0)),
		PriorityClassName:             owner.PriorityClassName,
		ImagePullSecrets:              owner.ImagePullSecrets,
		NodeSelector:                  group.NodeSelector,
		Tolerations:                   group.Tolerations,
		Affinity:                      group.Affinity,
		TopologySpreadConstraints:     group.TopologySpreadConstraints,
		SecurityContext: &v1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			RunAsUser:      unlessZero(opts.RunAsUser),
			RunAsGroup:     unlessZero(opts.RunAsGroup),
			FSGroup:        unlessZero(opts.FSGroup),
			SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []v1.Container{{
			Name:            "pause",
			Image:           opts.Image,
			ImagePullPolicy: v1.PullIfNotPresent,
			Resources:       v1.ResourceRequirements{Requests: requests, Limits: requests},
			SecurityContext: &v1.SecurityContext{
				Privileged:               new(false),
				AllowPrivilegeEscalation: new(false),
				ReadOnlyRootFilesystem:   new(true),
				Capabilities:             &v1.Capabilities{Drop: []v1.Capability{"ALL"}},
			},
		}},
	}
}

func unlessZero(id int64) *int64 {
	if id == 0 {
		return nil
	}
	return &id
}
