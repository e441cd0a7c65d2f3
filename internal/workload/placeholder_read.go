package workload

import (
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Owner is what placeholders take from the pod that started their application.
type Owner struct {
	Name              string
	UID               types.UID
	PriorityClassName string
	ImagePullSecrets  []v1.LocalObjectReference
}

// OwnerOf returns the owner for the placeholders of the application that pod
// creates: the pod itself or, if it is a placeholder, its originator.
func OwnerOf(pod *v1.Pod) Owner {
	owner := Owner{
		Name:              pod.Name,
		UID:               pod.UID,
		PriorityClassName: pod.Spec.PriorityClassName,
		ImagePullSecrets:  pod.Spec.ImagePullSecrets,
	}
	if IsPlaceholder(pod) {
		owner.Name, owner.UID = Originator(pod)
	}
	return owner
}

// Originator returns the pod that a placeholder was made for. Both results are
// empty if the placeholder has been orphaned.
func Originator(placeholder *v1.Pod) (name string, uid types.UID) {
	for _, ref := range placeholder.OwnerReferences {
		if ref.Kind == kindPod {
			return ref.Name, ref.UID
		}
	}
	return "", ""
}

// IsPlaceholder reports whether a pod is marked as a placeholder and names its task group.
func IsPlaceholder(pod *v1.Pod) bool {
	return readPlaceholderMarker(pod, new(warnings))
}

func placeholderSources() sources {
	return sources{annotation(annotationPlaceholder), annotation(annotationOldPlaceholder), label(labelOldPlaceholder)}
}

func readPlaceholderMarker(pod *v1.Pod, w *warnings) bool {
	for _, s := range placeholderSources() {
		text := s.value(pod)
		if text == "" {
			continue
		}
		marked, err := strconv.ParseBool(text)
		switch {
		case err != nil && s.isLabel:
			// The label has no domain, so this one is someone else's.
		case err != nil:
			w.addGangf("Annotation %s is ignored: %s is not true or false", s.key, quote(text))
		case marked && pod.Annotations[AnnotationTaskGroupName] == "":
			// Core would drop the ask without a word.
			w.addGangf("The pod has %s but names no task group, so it is not a placeholder", s)
			return false
		default:
			return marked
		}
	}
	return false
}

// placeholderDevices returns the part of a placeholder's size that its spec leaves out.
func placeholderDevices(pod *v1.Pod, w *warnings) Resources {
	// Most gangs name no device class, and their definition need not be parsed for each placeholder.
	text := pod.Annotations[AnnotationTaskGroups]
	if !strings.Contains(text, "deviceclass") && !strings.Contains(text, `\u`) {
		return nil
	}
	groups, err := parseTaskGroups(text)
	if err != nil {
		w.addGangf("Annotation %s is ignored, so the placeholder holds no devices: %v", AnnotationTaskGroups, err)
		return nil
	}
	group := (&Gang{Groups: groups}).Group(pod.Annotations[AnnotationTaskGroupName])
	if group == nil {
		return nil
	}
	devices := Resources{}
	for name, amount := range group.Resources {
		if _, ok := deviceClass(name); ok {
			devices[name] = amount
		}
	}
	return devices
}
