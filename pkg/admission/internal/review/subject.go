package review

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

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
	sent    podFields
	// exists is false for a workload without a template.
	exists bool
}

type podFields struct {
	Metadata *metadataFields `json:"metadata"`
	Spec     *specFields     `json:"spec"`
}

type metadataFields struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

type specFields struct {
	SchedulerName     string `json:"schedulerName"`
	PriorityClassName string `json:"priorityClassName"`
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
	s.exists = true
	if metadata := s.sent.Metadata; metadata != nil {
		maps.Copy(s.Labels, metadata.Labels)
		maps.Copy(s.Annotations, metadata.Annotations)
	}
	if spec := s.sent.Spec; spec != nil {
		s.Spec.SchedulerName, s.Spec.PriorityClassName = spec.SchedulerName, spec.PriorityClassName
	}
	return s, nil
}

// operation is one step of a JSON Patch. An "add" also replaces.
type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

func add[T string | map[string]string](path string, value T) operation {
	return operation{Op: "add", Path: path, Value: encode(value)}
}

func encode[T string | map[string]string | []operation](value T) []byte {
	data, _ := json.Marshal(value) // Strings always encode.
	return data
}

// patch returns the operations that set what has been set in s.Pod.
func (s *subject) patch() []operation {
	var patch []operation
	metadata, hasMetadata := orEmpty(s.sent.Metadata)
	entries := slices.Concat(
		addEntries(s.pointer+"/metadata/labels", metadata.Labels, s.Labels),
		addEntries(s.pointer+"/metadata/annotations", metadata.Annotations, s.Annotations))
	if len(entries) > 0 && !hasMetadata {
		patch = append(patch, add(s.pointer+"/metadata", map[string]string{}))
	}
	patch = append(patch, entries...)

	if spec, hasSpec := orEmpty(s.sent.Spec); spec.SchedulerName != s.Spec.SchedulerName {
		if !hasSpec {
			patch = append(patch, add(s.pointer+"/spec", map[string]string{}))
		}
		patch = append(patch, add(s.pointer+"/spec/schedulerName", s.Spec.SchedulerName))
	}
	return patch
}

func addEntries(pointer string, sent, wanted map[string]string) []operation {
	if sent == nil && len(wanted) > 0 {
		return []operation{add(pointer, wanted)}
	}
	var patch []operation
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if wanted[key] != sent[key] {
			token := strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
			patch = append(patch, add(pointer+"/"+token, wanted[key]))
		}
	}
	return patch
}

func orEmpty[T metadataFields | specFields](fields *T) (_ *T, sent bool) {
	if fields == nil {
		return new(T), false
	}
	return fields, true
}
