package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"github.com/apache/yunikorn-core/pkg/common/resources"
	"github.com/apache/yunikorn-core/pkg/common/security"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"

	"github.com/bridle-scheduler/bridle/internal/config/forcore"
)

// plainMeanings maps files to the same in the spelling that core reads rightly.
func plainMeanings() pairs {
	const template = "childtemplate: {resources: {max: {vcore: 2}}}"
	return pairs{
		withQueue("resources: {max: {cpu: 500m, Mem: 1 Gi}, guaranteed: {vcores: 1m, vcore: 1m}}"): withQueue("resources: {max: {vcore: 500m, memory: 1Gi}, guaranteed: {vcore: 1m}}"),
		withQueue() + "  nodesortpolicy: {type: BinPacking, resourceweights: {cpu: 2}}":            withQueue() + "  nodesortpolicy: {type: binpacking, resourceweights: {vcore: 2}}",
		withQueue("resources: {max: {vcore: 0}}"):                                                  withQueue("resources: {max: {vcore: 0, pods: 0, maximum-is-zero: 1}}"),
		withQueue("limits: [{users: [ann], maxresources: {cpu: 0}}]"):                              withQueue("limits: [{users: [ann], maxresources: {vcore: 0, pods: 0, maximum-is-zero: 1}}]"),
		withQueue("queues: [{name: B}]"):                                                           withQueue("parent: true", "queues: [{name: b}]"),
		strings.Replace(withQueue(), "root", "Root", 1):                                            withQueue(),
		withQueue("submitacl: |", "  ann devs"):                                                    withQueue("submitacl: ann devs"),
		withRule("{name: User, filter: {type: Deny}}"):                                             withRule("{name: user, filter: {type: deny}}"),
		withRule("{name: fixed, value: rootless, create: true}"):                                   withRule("{name: fixed, value: root.rootless, create: true}"),

		withQueue("properties: {Application.Sort.Policy: FAIR, preemption.withinqueue: ' LowerPriority'}"): withQueue("properties: {application.sort.policy: fair, preemption.withinqueue: lowerpriority}"),
		withQueue("parent: true", template, "queues: [{name: b, parent: true}, {name: leaf}]"):             withQueue("parent: true", template, "queues: [{name: b, parent: true, "+template+"}, {name: leaf}]"),

		withQueue("limits: [{users: ['oidc|7', 'a:b'], groups: [/eng, 'a:b', '*'], maxapplications: 1}]"): withQueue("limits: [{users: [oidc_0x7c_7, 'a:b'], groups: [_0x2f_eng, 'a:b', '*'], maxapplications: 1}]"),
		withRule("{name: user, filter: {users: [7a, b], groups: ['^/eng']}}"):                             withRule("{name: user, filter: {users: [_0x37_a, b], groups: ['^/eng']}}"),
		withRule("{name: user, filter: {users: [kim+gpu]}}"):                                              withRule("{name: user, filter: {users: ['kim+gpu|^kim_0x2b_gpu$']}}"),
	}
}

func TestPlainMeaningsAreGiven(t *testing.T) {
	for written, meant := range plainMeanings() {
		got, warnings, err := Load(nil, configMap(pairs{"queues.yaml": written}))
		if expect(t, written, findings(warnings, err), ""); err == nil {
			expect(t, written, readByCore(t, got.Queues), readByCore(t, meant))
		}
	}
}

// queueInCore returns root and its first child, as core builds them.
func queueInCore(t *testing.T, c *Config) (root, child *objects.Queue) {
	t.Helper()
	top := readByCore(t, c.Queues)[0].Queues[0]
	root, _ = objects.NewConfiguredQueue(top, nil, true, nil) // readByCore has tried both.
	child, _ = objects.NewConfiguredQueue(top.Queues[0], root, true, nil)
	return root, child
}

func TestMaximumOfZero(t *testing.T) {
	pods := []map[string]resources.Quantity{{"pods": 1}, {"pods": 1, "vcore": 1}, {"pods": 1, "nvidia.com/gpu": 1}}
	for maximum, want := range map[string][]bool{
		"{vcore: 0}":              {false, false, false},
		"{memory: 0Gi}":           {false, false, false},
		"{nvidia.com/gpu: 0}":     {true, true, false},
		"{vcore: 0, memory: 1Gi}": {true, false, true},
	} {
		_, queue := queueInCore(t, mustLoad(t, pairs{"queues.yaml": withQueue("resources: {max: " + maximum + "}")}))
		var fits []bool
		for _, pod := range pods {
			fits = append(fits, queue.GetMaxResource().FitInMaxUndef(resources.NewResourceFromMap(pod)))
		}
		expect(t, maximum, fits, want)
	}
}

func TestACLsAdmitEveryName(t *testing.T) {
	names := []string{"ann", "system:serviceaccount:ci:runner", "kim+gpu@example.org", "oidc|77c2", "7f3a-11", "dev.ops", "Jo Smith", "CN=a,OU=b", "*", `a"b`}
	for _, named := range names {
		_, asUser := queueInCore(t, mustLoad(t, pairs{"queues.yaml": withQueue(fmt.Sprintf(`submitacl: 'x,%q y'`, named))}))
		_, asGroup := queueInCore(t, mustLoad(t, pairs{"queues.yaml": withQueue(fmt.Sprintf(`submitacl: ' %q'`, named))}))
		for _, name := range names {
			user := security.UserGroup{User: forcore.User(name), Groups: forcore.Groups(name, nil)}
			member := security.UserGroup{User: "member", Groups: forcore.Groups("member", []string{name})}
			expect(t, "an ACL for "+named+" admits "+name,
				[]bool{asUser.CheckSubmitAccess(user), asGroup.CheckSubmitAccess(member), asUser.CheckSubmitAccess(member), asGroup.CheckSubmitAccess(user)},
				[]bool{name == named, name == named, false, false})
		}
	}
}

func TestReloadUndoesARemovedProperty(t *testing.T) {
	running := mustLoad(t, pairs{"queues.yaml": withQueue("properties: {" + configs.PreemptionDelay + ": 5s}")})
	root, queue := queueInCore(t, running)
	expect(t, "delay before", queue.GetPreemptionDelay(), 5*time.Second)

	next, _, err := running.Reload(nil, configMap(pairs{"queues.yaml": withQueue()}))
	if err != nil {
		t.Fatal(err)
	}
	// These are the steps of core's own reload.
	top := readByCore(t, next.Queues)[0].Queues[0]
	_, _ = root.ApplyConf(top)
	_, _ = queue.ApplyConf(top.Queues[0])
	queue.MergeParentProperties()
	queue.UpdateQueueProperties(nil)
	expect(t, "delay after", queue.GetPreemptionDelay(), 30*time.Second)
}

func TestUnofferedResources(t *testing.T) {
	c := mustLoad(t, pairs{"queues.yaml": withQueue("resources:", "  max: {cpu: 1, nvidia.com/gpus: 48}", "limits: [{users: [ann], maxresources: {memroy: 0}}]")})
	expect(t, "without nodes", findings(c.UnofferedResources(nil), nil), "")
	expect(t, "with nodes", findings(c.UnofferedResources([]string{"pods", "cpu", "memory", "amd.com/gpu", "nvidia.com/gpu"}), nil),
		`warning: queues.yaml: line 9: queue root.a: no node offers the resource "memroy"; the nearest offered resource is memory`+"\n"+
			`warning: queues.yaml: line 8: queue root.a: no node offers the resource "nvidia.com/gpus"; the nearest offered resource is nvidia.com/gpu`)
}
