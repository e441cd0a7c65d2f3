package review

import (
	"encoding/json"
	"errors"
	"maps"

	"gomodules.xyz/jsonpatch/v2"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// podPath returns the fields that lead from an object to the pod or pod
// template in it, and false for a kind that has none.
func podPath(kind metav1.GroupVersionKind) ([]string, bool) {
	switch kind.Group + "/" + kind.Kind {
	case "/Pod":
		return nil, true
	case "/ReplicationController", "apps/Deployment", "apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job":
		return []string{"spec", "template"}, true
	case "batch/CronJob":
		return []string{"spec", "jobTemplate", "spec", "template"}, true
	}
	return nil, false
}

// subject is the pod or pod template under review. Only the fields that a
// review needs are decoded, so a patch cannot touch any other.
type subject struct {
	// Pod may be edited; patch then tells the difference.
	*v1.Pod
	pointer string
	raw     []byte
	sent    podFields
	// exists is false for a workload without a template.
	exists bool
}

type podFields struct {
	Metadata *metadataFields `json:"metadata,omitempty"`
	Spec     *specFields     `json:"spec,omitempty"`
}

type metadataFields struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type specFields struct {
	SchedulerName     string `json:"schedulerName,omitempty"`
	PriorityClassName string `json:"priorityClassName,omitempty"`
}

func decodeSubject(raw []byte, namespace string, path []string) (*subject, error) {
	if len(raw) == 0 {
		return nil, errors.New("it is missing")
	}
	s := &subject{Pod: &v1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Labels: map[string]string{}, Annotations: map[string]string{},
	}}}
	for _, field := range path {
		var fields map[string]json.RawMessage
		if err := kubejson.Unmarshal(raw, &fields); err != nil {
			return nil, err
		}
		if raw = fields[field]; raw == nil || string(raw) == "null" {
			return s, nil
		}
		s.pointer += "/" + field
	}
	if err := kubejson.Unmarshal(raw, &s.sent); err != nil {
		return nil, err
	}
	s.raw, s.exists = raw, true
	if metadata := s.sent.Metadata; metadata != nil {
		maps.Copy(s.Labels, metadata.Labels)
		maps.Copy(s.Annotations, metadata.Annotations)
	}
	if spec := s.sent.Spec; spec != nil {
		s.Spec.SchedulerName, s.Spec.PriorityClassName = spec.SchedulerName, spec.PriorityClassName
	}
	return s, nil
}

// patch returns the operations that set what has been set in s.Pod.
func (s *subject) patch() ([]jsonpatch.Operation, error) {
	edited := s.sent
	if len(s.Labels)+len(s.Annotations) > 0 {
		edited.Metadata = &metadataFields{Labels: s.Labels, Annotations: s.Annotations}
	}
	if s.Spec.SchedulerName != "" {
		edited.Spec = &specFields{SchedulerName: s.Spec.SchedulerName, PriorityClassName: s.Spec.PriorityClassName}
	}
	before, beforeErr := json.Marshal(s.sent)
	after, afterErr := json.Marshal(edited)
	patch, err := jsonpatch.CreatePatch(before, after)
	for i := range patch {
		patch[i].Path = s.pointer + patch[i].Path
	}
	return patch, errors.Join(beforeErr, afterErr, err)
}
