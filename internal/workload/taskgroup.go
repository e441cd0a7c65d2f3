package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// Limits on a gang. A definition past any of them is refused whole.
const (
	// MaxGangMembers bounds the sum of minMember over all task groups.
	MaxGangMembers = 50_000
	// MaxTaskGroups bounds the number of task groups.
	MaxTaskGroups = 256
	// MaxTaskGroupsBytes bounds the length of AnnotationTaskGroups, which each
	// placeholder repeats. It is half of what a pod's annotations may hold.
	MaxTaskGroupsBytes = 128 << 10
	// MaxGangBytes bounds all those copies together, so that one pod cannot fill etcd.
	MaxGangBytes = 256 << 20
)

// limitError is for a definition that can be read, but is past a limit.
type limitError struct{ error }

// TaskGroup is a set of like members. With a MinMember of zero, it adds nothing to its gang.
type TaskGroup struct {
	Name      string `json:"name"`
	MinMember int32  `json:"-"`
	// Resources is the size of one placeholder's ask.
	Resources Resources `json:"-"`

	Labels                    map[string]string             `json:"labels"`
	Annotations               map[string]string             `json:"annotations"`
	NodeSelector              map[string]string             `json:"nodeSelector"`
	Tolerations               []v1.Toleration               `json:"tolerations"`
	Affinity                  *v1.Affinity                  `json:"affinity"`
	TopologySpreadConstraints []v1.TopologySpreadConstraint `json:"topologySpreadConstraints"`
}

// taskGroupJSON is a task group as a user writes it.
type taskGroupJSON struct {
	TaskGroup
	Members     *int32                  `json:"minMember"`
	MinResource map[string]quantityText `json:"minResource"`
}

// quantityText is a JSON string or number, left for parseQuantity to check.
type quantityText string

// UnmarshalJSON implements json.Unmarshaler.
func (q *quantityText) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(q))
	}
	*q = quantityText(data)
	return nil
}

func parseTaskGroups(text string) ([]TaskGroup, error) {
	items, err := splitTaskGroups(text)
	if err != nil {
		return nil, err
	}
	var gang Gang
	var members int64
	for i, item := range items {
		group, err := parseTaskGroup(item)
		if err != nil {
			if group.Name == "" {
				return nil, fmt.Errorf("task group %d: %w", i+1, err)
			}
			return nil, fmt.Errorf("task group %s: %w", quote(group.Name), err)
		}
		if gang.Group(group.Name) != nil {
			return nil, fmt.Errorf("two task groups are named %s", quote(group.Name))
		}
		if members += int64(group.MinMember); members > MaxGangMembers {
			return nil, limitError{fmt.Errorf("it has more members than the limit of %d", MaxGangMembers)}
		}
		gang.Groups = append(gang.Groups, group)
	}
	if members*int64(len(text)) > MaxGangBytes {
		return nil, limitError{fmt.Errorf("its %d bytes, repeated in each of %d placeholders, pass the limit of %d MiB", len(text), members, MaxGangBytes>>20)}
	}
	return gang.Groups, nil
}

// splitTaskGroups applies the limits that can be checked before any group is decoded.
func splitTaskGroups(text string) ([]json.RawMessage, error) {
	if text == "" {
		return nil, nil
	}
	if len(text) > MaxTaskGroupsBytes {
		return nil, limitError{fmt.Errorf("it has %d bytes and the limit is %d", len(text), MaxTaskGroupsBytes)}
	}
	var items []json.RawMessage
	if err := json.Unmarshal([]byte(text), &items); err != nil {
		return nil, fmt.Errorf("it is not a JSON array: %s", explainJSON(err))
	}
	if len(items) > MaxTaskGroups {
		return nil, limitError{fmt.Errorf("it has %d task groups and the limit is %d", len(items), MaxTaskGroups)}
	}
	return items, nil
}

// parseTaskGroup returns what it could read even with an error, so that the group can be named.
func parseTaskGroup(item json.RawMessage) (TaskGroup, error) {
	var written taskGroupJSON
	err := json.Unmarshal(item, &written)
	group := written.TaskGroup
	switch {
	case err != nil:
		return group, errors.New(explainJSON(err))
	case group.Name == "":
		return group, errors.New("name is required")
	case written.Members == nil:
		return group, errors.New("minMember is required")
	case *written.Members < 0:
		return group, errors.New("minMember must not be negative")
	case written.MinResource == nil && *written.Members > 0:
		return group, errors.New("minResource is required")
	}
	group.MinMember = *written.Members
	if group.Resources, err = placeholderSize(written.MinResource); err != nil {
		return group, fmt.Errorf("minResource: %w", err)
	}
	return group, nil
}

func placeholderSize(minResource map[string]quantityText) (Resources, error) {
	if _, ok := minResource[ResourcePods]; ok {
		return nil, errors.New("pods cannot be set; each member counts as one")
	}
	list, err := parseList(minResource)
	if err != nil {
		return nil, err
	}
	return FromList(list).Add(Resources{ResourcePods: 1}), nil
}

// Steer returns a member with the group's choice of nodes, if it has none of its own and
// tolerates what the group does. In YuniKorn it would get that from the placeholder that it replaces.
func (g *TaskGroup) Steer(pod *v1.Pod) *v1.Pod {
	own, groups := ptr.Deref(pod.Spec.Affinity, v1.Affinity{}), ptr.Deref(g.Affinity, v1.Affinity{})
	lacksToleration := slices.ContainsFunc(g.Tolerations, func(needed v1.Toleration) bool {
		return !slices.ContainsFunc(pod.Spec.Tolerations, func(t v1.Toleration) bool { return t.MatchToleration(&needed) })
	})
	if len(pod.Spec.NodeSelector) > 0 || own.NodeAffinity != nil || lacksToleration || (len(g.NodeSelector) == 0 && groups.NodeAffinity == nil) {
		return pod
	}
	steered := *pod
	own.NodeAffinity = groups.NodeAffinity
	steered.Spec.NodeSelector, steered.Spec.Affinity = g.NodeSelector, &own
	return &steered
}

// requests is the inverse of PodResources for a placeholder of the group. It
// leaves out device classes: in a pod spec they would take a real device.
func (g *TaskGroup) requests() v1.ResourceList {
	list := g.Resources.List()
	maps.DeleteFunc(list, func(name v1.ResourceName, _ resource.Quantity) bool {
		_, isDevice := deviceClass(string(name))
		return isDevice || name == ResourcePods
	})
	return list
}

// deviceClass returns the DeviceClass that a resource name stands for.
func deviceClass(name string) (string, bool) {
	return strings.CutPrefix(name, resourcev1.ResourceDeviceClassPrefix)
}
