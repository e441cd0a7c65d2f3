package demo

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/bridle-scheduler/bridle/internal/sandbox/kubelet"
)

const pollInterval = 50 * time.Millisecond

// narrator prints a pod's way.
type narrator struct {
	client kubernetes.Interface
	out    io.Writer
	start  time.Time
}

func (n *narrator) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(n.out, format, args...) // Run's last line reports a broken writer.
}

// follow waits until the pod runs and has events with the awaited reasons. It
// prints them only then, because they may be stored out of order.
func (n *narrator) follow(ctx context.Context, name string, awaited []string) error {
	var (
		pod    *v1.Pod
		events []v1.Event
	)
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		latest, err := n.client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		if pod = latest; pod.Status.Phase == v1.PodFailed {
			return false, fmt.Errorf("%s: %s", pod.Status.Reason, pod.Status.Message)
		}
		if events, err = n.events(ctx, "involvedObject.uid", string(pod.UID)); err != nil {
			return false, err
		}
		missing := slices.ContainsFunc(awaited, func(reason string) bool {
			return !slices.ContainsFunc(events, func(e v1.Event) bool { return e.Reason == reason })
		})
		return pod.Status.Phase == v1.PodRunning && !missing, nil
	})
	n.printEvents(events, func(event v1.Event) string { return event.Message })
	if err != nil {
		return err
	}
	return n.describe(ctx, pod)
}

func (n *narrator) events(ctx context.Context, field, value string) ([]v1.Event, error) {
	list, err := n.client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(field, value).String()})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (n *narrator) printEvents(events []v1.Event, text func(v1.Event) string) {
	slices.SortStableFunc(events, func(a, b v1.Event) int { return a.EventTime.Compare(b.EventTime.Time) })
	for _, event := range events {
		n.printf("   %5.2fs  %-18s %s\n", max(0, event.EventTime.Sub(n.start).Seconds()), event.Reason, text(event))
	}
}

// devices returns those in a pod's claims, as pool/device.
func (n *narrator) devices(ctx context.Context, pod *v1.Pod) ([]string, error) {
	claims, err := kubelet.ClaimNames(pod)
	if err != nil {
		return nil, err
	}
	var devices []string
	for _, name := range claims {
		claim, err := n.client.ResourceV1().ResourceClaims(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		if claim.Status.Allocation == nil {
			return nil, fmt.Errorf("claim %s has lost its devices", name)
		}
		for _, device := range claim.Status.Allocation.Devices.Results {
			devices = append(devices, device.Pool+"/"+device.Device)
		}
	}
	return devices, nil
}

// describe prints where the pod runs, and with what.
func (n *narrator) describe(ctx context.Context, pod *v1.Pod) error {
	n.printf("   => %s runs on %s", pod.Name, pod.Spec.NodeName)
	defer n.printf("\n")
	devices, err := n.devices(ctx, pod)
	if err != nil {
		return err
	}
	for _, device := range devices {
		n.printf(", device %s", device)
	}
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			claim, err := n.client.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, source.ClaimName, metav1.GetOptions{})
			if err != nil {
				return err
			}
			n.printf(", volume %s (%s)", claim.Name, claim.Status.Phase)
		}
	}
	return nil
}
