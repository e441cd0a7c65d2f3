package harness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onsi/gomega/gcustom"
	"github.com/onsi/gomega/types"
	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
)

// BeBound matches a pod that has a node: one of the given ones, if any.
func BeBound(nodes ...string) types.GomegaMatcher {
	return gcustom.MakeMatcher(func(pod *v1.Pod) (bool, error) {
		return pod.Spec.NodeName != "" && (len(nodes) == 0 || slices.Contains(nodes, pod.Spec.NodeName)), nil
	}).WithMessage("be bound " + strings.Join(nodes, " or "))
}

// BeRunning matches a pod that its kubelet has admitted and started: on one of the given nodes, if any.
func BeRunning(nodes ...string) types.GomegaMatcher {
	return gcustom.MakeMatcher(func(pod *v1.Pod) (bool, error) {
		bound, err := BeBound(nodes...).Match(pod)
		return bound && pod.Status.Phase == v1.PodRunning, err
	}).WithMessage("be running " + strings.Join(nodes, " or "))
}

// BeWaiting matches an unbound pod with PodScheduled=False, the reason (any, if
// empty), and a message that contains all the texts.
func BeWaiting(reason string, texts ...string) types.GomegaMatcher {
	return gcustom.MakeMatcher(func(pod *v1.Pod) (bool, error) {
		condition := scheduledCondition(pod)
		return pod.Spec.NodeName == "" && condition.Status == v1.ConditionFalse &&
			(reason == "" || condition.Reason == reason) && containsAll(condition.Message, texts), nil
	}).WithMessage(fmt.Sprintf("wait with reason %q and a message with %q", reason, texts))
}

// BePlaceholder matches a gang's placeholder.
func BePlaceholder() types.GomegaMatcher {
	return gcustom.MakeMatcher(func(pod *v1.Pod) (bool, error) {
		return pod.Annotations["internal.yunikorn.apache.org/placeholder"] == "true", nil
	}).WithMessage("be a placeholder")
}

// HavePods matches a list in which exactly count pods match all the matchers.
func HavePods(count int, matchers ...types.GomegaMatcher) types.GomegaMatcher {
	found := new(int)
	return gcustom.MakeMatcher(func(pods []*v1.Pod) (bool, error) {
		*found = 0
	next:
		for _, pod := range pods {
			for _, matcher := range matchers {
				if matches, err := matcher.Match(pod); err != nil {
					return false, err
				} else if !matches {
					continue next
				}
			}
			*found++
		}
		return *found == count, nil
	}).WithTemplate(fmt.Sprintf("Expected\n{{.FormattedActual}}\n{{.To}} have %d such pods; it has {{.Data}}", count), found)
}

// HaveEvent matches a list with an event of the reason whose message contains all the texts.
func HaveEvent(reason string, texts ...string) types.GomegaMatcher {
	return haveEvent("", reason, texts)
}

// HaveWarning is HaveEvent for an event of type Warning.
func HaveWarning(reason string, texts ...string) types.GomegaMatcher {
	return haveEvent(v1.EventTypeWarning, reason, texts)
}

func haveEvent(kind, reason string, texts []string) types.GomegaMatcher {
	return gcustom.MakeMatcher(func(events []*v1.Event) (bool, error) {
		return slices.ContainsFunc(events, func(e *v1.Event) bool {
			return (kind == "" || e.Type == kind) && e.Reason == reason && containsAll(e.Message, texts)
		}), nil
	}).WithMessage(fmt.Sprintf("have an event %s with %q", strings.TrimSpace(kind+" "+reason), texts))
}

// BeReservedFor matches an allocated claim that is reserved for exactly these pods.
func BeReservedFor(pods ...string) types.GomegaMatcher {
	return gcustom.MakeMatcher(func(claim *resourceapi.ResourceClaim) (bool, error) {
		return claim.Status.Allocation != nil && slices.Equal(consumers(claim), slices.Sorted(slices.Values(pods))), nil
	}).WithMessage(fmt.Sprintf("be allocated, and reserved for %v", pods))
}

// HaveDevices matches a claim with exactly these devices, each given as pool/name.
func HaveDevices(devices ...string) types.GomegaMatcher {
	return gcustom.MakeMatcher(func(claim *resourceapi.ResourceClaim) (bool, error) {
		return slices.Equal(Devices(claim), slices.Sorted(slices.Values(devices))), nil
	}).WithMessage(fmt.Sprintf("have the devices %v", devices))
}

// Devices returns a claim's devices as pool/name, sorted.
func Devices(claim *resourceapi.ResourceClaim) []string {
	var devices []string
	for _, result := range allocationResults(claim) {
		devices = append(devices, result.Pool+"/"+result.Device)
	}
	slices.Sort(devices)
	return devices
}

func allocationResults(claim *resourceapi.ResourceClaim) []resourceapi.DeviceRequestAllocationResult {
	if claim.Status.Allocation == nil {
		return nil
	}
	return claim.Status.Allocation.Devices.Results
}

func consumers(claim *resourceapi.ResourceClaim) []string {
	var names []string
	for _, consumer := range claim.Status.ReservedFor {
		names = append(names, consumer.Name)
	}
	slices.Sort(names)
	return names
}

func scheduledCondition(pod *v1.Pod) v1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == v1.PodScheduled {
			return condition
		}
	}
	return v1.PodCondition{}
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// summarize keeps an API object to one line in a failure message.
func summarize(value any) (string, bool) {
	switch o := value.(type) {
	case *v1.Pod:
		if o != nil {
			return describePod(o), true
		}
	case *v1.Event:
		if o != nil {
			return fmt.Sprintf("%s %s: %s", o.Type, o.Reason, o.Message), true
		}
	case *resourceapi.ResourceClaim:
		if o != nil {
			return fmt.Sprintf("claim %s with devices %v, reserved for %v", o.Name, Devices(o), consumers(o)), true
		}
	}
	return "", false
}

func describePod(pod *v1.Pod) string {
	text := fmt.Sprintf("pod %s: %s", pod.Name, pod.Status.Phase)
	if pod.Spec.NodeName != "" {
		text += " on " + pod.Spec.NodeName
	}
	if pod.DeletionTimestamp != nil {
		text += ", terminating"
	}
	if pod.Status.Reason != "" {
		text += fmt.Sprintf(", %s: %s", pod.Status.Reason, pod.Status.Message)
	}
	if condition := scheduledCondition(pod); condition.Status == v1.ConditionFalse {
		text += fmt.Sprintf(", %s: %s", condition.Reason, condition.Message)
	}
	return text
}
