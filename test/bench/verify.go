package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
)

// verify fails a run that has broken a constraint.
func verify(ctx context.Context, cluster *sandbox.Cluster, w workload) error {
	pods, err := cluster.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	if err != nil {
		return err
	}
	claims, err := cluster.Client.ResourceV1().ResourceClaims(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	devices := sets.New[string]()
	for i := range claims.Items {
		if allocation := claims.Items[i].Status.Allocation; allocation != nil {
			devices.Insert(allocation.Devices.Results[0].Pool + "/" + allocation.Devices.Results[0].Device)
		}
	}
	if len(devices) != len(claims.Items) {
		return fmt.Errorf("%d claims have %d different devices", len(claims.Items), len(devices))
	}
	bound := slices.DeleteFunc(pods.Items, func(pod v1.Pod) bool { return isPlaceholder(&pod) })
	if w.bound > 0 && w.change == nil && len(bound) != w.bound {
		return fmt.Errorf("%d pods are bound, not %d", len(bound), w.bound)
	}
	if w.check != nil {
		err = w.check(bound)
	}
	return errors.Join(err, noNodeOverfilled(ctx, cluster, bound))
}

func noNodeOverfilled(ctx context.Context, cluster *sandbox.Cluster, pods []v1.Pod) error {
	nodes, err := cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	free := map[string]int64{}
	for i := range nodes.Items {
		free[nodes.Items[i].Name] = nodes.Items[i].Status.Allocatable.Cpu().MilliValue()
	}
	for i := range pods {
		spec := &pods[i].Spec
		if free[spec.NodeName] -= spec.Containers[0].Resources.Requests.Cpu().MilliValue(); free[spec.NodeName] < 0 {
			return errors.New("node " + spec.NodeName + " is overfilled")
		}
		if len(spec.NodeSelector) > 0 {
			return errors.New("pod " + pods[i].Name + " is on a node that it does not select")
		}
	}
	return nil
}
