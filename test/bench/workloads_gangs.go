package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

func gangs() []workload {
	schedulers := []contender{bridle, kubeScheduler}
	return []workload{
		{name: "native-gangs", contenders: schedulers, nodes: 500, nativeGroups: true, bound: 5000, objects: nativeGangs(625, 8, "")},
		{name: "annotated-gangs", contenders: []contender{bridle}, nodes: 500, bound: 3000, objects: pods(3000, func(i int) fixture.PodBuilder {
			return plainPod(i).App("gang-" + strconv.Itoa(i/50)).Gang(fixture.Group("workers", 50, "cpu", "100m", "memory", "128Mi"))
		})},
		{name: "one-gang", contenders: schedulers, once: true, nodes: 500, nativeGroups: true, bound: 3000, objects: nativeGangs(1, 3000, "")},
		{
			name: "racks", contenders: schedulers, once: true, nodes: 500, nativeGroups: true, bound: 3000,
			objects: nativeGangs(250, 12, "schedulingConstraints: {topology: [{key: rack}]}"),
			node:    func(i int, node fixture.NodeBuilder) { node.Label("rack", strconv.Itoa(i/2)) }, check: oneRackEach,
		},
	}
}

func nativeGangs(count, members int, spec string) func() [][]fixture.Object {
	name := func(i int) string { return "gang-" + strconv.Itoa(i) }
	return func() [][]fixture.Object {
		return [][]fixture.Object{
			each(count, func(i int) fixture.Object { return fixture.PodGroup(fixture.Native, name(i), members, spec) }),
			each(count*members, func(i int) fixture.PodBuilder { return plainPod(i).App("").InGroup(fixture.Native, name(i/members)) }),
		}
	}
}

// oneRackEach knows that a rack has two nodes.
func oneRackEach(pods []v1.Pod) error {
	racks := map[string]int{}
	for i := range pods {
		gang := *pods[i].Spec.SchedulingGroup.PodGroupName
		node, err := strconv.Atoi(strings.TrimPrefix(pods[i].Spec.NodeName, "node-"))
		if rack, known := racks[gang]; err != nil || (known && rack != node/2) {
			return errors.Join(err, fmt.Errorf("%s is in more than one rack", gang))
		}
		racks[gang] = node / 2
	}
	return nil
}
