package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-core/pkg/scheduler/placement"
)

// readByCore takes a queue file through the steps by which core starts on it.
func readByCore(t *testing.T, text string) []configs.PartitionConfig {
	t.Helper()
	file, err := configs.LoadSchedulerConfigFromByteArray([]byte(text))
	if err != nil {
		t.Fatalf("core refuses the file: %v", err)
	}
	var build func(*objects.Queue, []configs.QueueConfig)
	build = func(parent *objects.Queue, children []configs.QueueConfig) {
		for _, child := range children {
			queue, err := objects.NewConfiguredQueue(child, parent, true, nil)
			if err != nil {
				t.Fatalf("core refuses queue %s: %v", child.Name, err)
			}
			build(queue, child.Queues)
		}
	}
	for _, partition := range file.Partitions {
		build(nil, partition.Queues)
		// A manager that fails on one rule keeps none, not even its own for recovery.
		if len(placement.NewPlacementManager(partition.PlacementRules, nil, true).GetRulesDAO()) == 0 {
			t.Fatalf("core refuses the placement rules of partition %s", partition.Name)
		}
	}
	return file.Partitions
}

func TestQueueFileSpellings(t *testing.T) {
	clean := withQueue("parent: true", "maxapplications: 20")
	for name, text := range (pairs{
		"byte-order mark":   "\ufeff" + clean,
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"document markers":  "---\n" + clean + "...\n",
		"an empty document": "---\n# Teams\n---\n" + clean + "---\n",
		"comments":          "# Teams\n" + strings.ReplaceAll(clean, "\n", " # why\n"),
		"Boolean's case":    strings.Replace(clean, "true", "tRUE", 1),
		"quoted Boolean":    strings.Replace(clean, "true", `" True "`, 1),
		"merge key":         withQueue(`<<: {parent: "true"}`, "maxapplications: 20"),
		"quoted count":      strings.Replace(clean, "20", `"20"`, 1),
	}) {
		t.Run(name, func(t *testing.T) {
			got, warnings, err := Load(nil, configMap(pairs{"queues.yaml": text}))
			if found := findings(warnings, err); found != "" {
				t.Fatal(found)
			}
			expect(t, "partitions", readByCore(t, got.Queues), readByCore(t, clean))
		})
	}
}

func TestNoQueueFileSelectsCoresDefault(t *testing.T) {
	expect(t, "only comments", mustLoad(t, pairs{"queues.yaml": "# Later\n"}).Queues, "")
}

// A field that core has and these types lack would be refused as unknown.
func TestQueueFileHasCoresFields(t *testing.T) {
	fieldsOf := func(root reflect.Type) (all []string) {
		byType := map[string][]string{}
		listFields(byType, root)
		for _, fields := range byType {
			all = append(all, strings.Join(slices.Sorted(slices.Values(fields)), " "))
		}
		return slices.Sorted(slices.Values(all))
	}
	expect(t, "fields", fieldsOf(reflect.TypeFor[queueFile]()), fieldsOf(reflect.TypeFor[configs.SchedulerConfig]()))
}

const (
	fence        = "this is a Markdown code fence, not YAML; remove it and its partner"
	noBreakSpace = "has a no-break space (U+00A0), which YAML does not take for a space; replace all of them with ordinary spaces"
)

func refusedQueueFiles() pairs {
	return pairs{
		withQueue("parent: true", "\tparent: true"):  "line 7: broken YAML: found a tab character that violates indentation",
		withQueue("name: b"):                         `line 7: "name" is set twice`,
		withQueue("maxApplications: 1"):              `line 7: unknown field "maxApplications"; the nearest known field is maxapplications`,
		withQueue("maxapplications: -1"):             `line 7: "-1": must be at least 0`,
		withQueue("submitacl: [ann]"):                "line 7: expected a single value, not a list or a mapping",
		"partitions:\n\t- name: default":             "line 2: broken YAML: found character that cannot start any token, such as a tab in the indentation",
		withQueue("parent: maybe"):                   `line 7: "maybe": must be true or false`,
		withQueue("resources: [a]"):                  `line 7: expected a mapping of "name: value" lines`,
		withQueue("submitacl: ann, bob devs"):        `line 7: queue root.a: "ann, bob devs": an ACL has at most one space, between its users and its groups`,
		withQueue("resources: {max: {vcore: 1.5}}"):  `line 7: queue root.a: "1.5" of "vcore": invalid quantity; write a whole number with an optional suffix, such as 8Gi, or 500m for vcore`,
		withQueue("queues: [{name: b.c}]"):           `line 7: queue "root.a.b.c": invalid queue name, max 64 characters consisting of alphanumeric characters and '-', '_', '#', '@', '/', ':' allowed`,
		withQueue("limits:", "- maxapplications: 1"): `line 8: queue root.a: empty user and group lists defined in limit '{ [] [] map[] 1}'`,

		withQueue("resources: {max: {!!binary /w==: 1}}"): `line 7: queue root.a: the resource name "\xff" is not text`,
		withQueue("maxapplications: 1", "queues:", "- {name: b, maxapplications: 1}", "- {name: c, maxapplications: 2}", "- name: d"): "line 10: queue root.a.c: parent maxApplications must be larger than child maxApplications",

		"```yaml\n" + withQueue() + "```\n":           "line 1: " + fence,
		withQueue() + "```\n":                         "line 7: " + fence,
		withQueue("parent:\u00a0true"):                "line 7: " + noBreakSpace,
		withQueue() + "\u00a0     parent: true":       "line 7: " + noBreakSpace,
		withQueue("# a\u00a0comment", "parnet: true"): `line 8: unknown field "parnet"; the nearest known field is parent`,

		withRule("{name: user, create: true, parent: {name: fixed, value: root.a}}"): `line 6: queue root.a: needs "parent: true", because a placement rule has it as the parent of other queues`,
		withRule("name: tags"):                                       `line 8: placement rule "tags": unknown rule; the nearest known rule is tag`,
		withRule("name: tag"):                                        `line 8: placement rule "tag": needs a value`,
		withRule("{name: user, parent: {name: fixed}}"):              `line 8: placement rule "fixed": needs a value`,
		withRule("{name: fixed, value: root.b}"):                     `line 8: partition "default": placement rule no. #0 (fixed) references non-existing queues (root.b) and create is 'false'`,
		withRule("{name: fixed, value: root, parent: {name: user}}"): `line 8: placement rule "fixed": cannot have both a parent rule and a value that starts with root`,

		withQueue() + "  nodesortpolicy: {type: spread}":                   "line 7: nodesortpolicy: undefined policy: spread",
		withQueue() + "  nodesortpolicy: {resourceweights: {vcore: .nan}}": `line 7: partition "default": the weight of "vcore" must be a finite number`,
		"partitions: []":                `line 1: there is no partition "default", which all nodes and pods go to`,
		"partitions: [{name: default}]": `line 1: partition "default": has no queues`,
		"&a [*a]":                       "line 1: is past the limit of 200 levels of nesting",
	}
}

func TestRefusedQueueFiles(t *testing.T) {
	for text, want := range refusedQueueFiles() {
		got, warnings, err := Load(nil, configMap(pairs{"queues.yaml": text}))
		expect(t, text, findings(warnings, err), "queues.yaml: "+want)
		expect(t, text, got, nil)
	}
}

// faultyQueueFiles have no plain meaning, but core can run on them.
func faultyQueueFiles() pairs {
	return pairs{
		withQueue("properties: {preemption.dealy: 1s}"):                                              `line 7: queue root.a: unknown property "preemption.dealy"; the nearest known property is preemption.delay`,
		withQueue("properties: {preemption.withinqueue: yes}"):                                       `line 7: queue root.a: preemption.withinqueue "yes": must be one of lowerpriority, disabled`,
		withQueue("properties: {priority.offset: 1, Priority.Offset: 2}"):                            `line 7: queue root.a: "Priority.Offset" and priority.offset are the same property; give one of them`,
		withQueue("childtemplate: {maxapplications: 1}"):                                             `line 6: queue root.a: childtemplate needs "parent: true"; without it, no queue is made below this one`,
		withQueue("submitacl: ann, bob"):                                                             `line 7: queue root.a: "ann, bob": what follows the space is read as groups; list users without spaces`,
		withQueue("submitacl: ann,*"):                                                                `line 7: queue root.a: "ann,*": * must be the whole list of users or of groups`,
		withQueue("submitacl: ann\u00a0devs"):                                                        `line 7: queue root.a: "ann\u00a0devs": "ann\u00a0devs" has a stray quote, a tab, a no-break space or another hidden character`,
		withQueue("resources: {max: {cpu: 500m, vcore: 2}}"):                                         `line 7: queue root.a: "cpu" and "vcore" are the same resource; give one of them`,
		withQueue("parent: true", "childtemplate: {resources: {max: {cpu: 500m, vcore: 2}}}"):        `line 8: queue root.a: "cpu" and "vcore" are the same resource; give one of them`,
		withQueue("resources: {max: {my gpu: 1}}"):                                                   `line 7: queue root.a: "my gpu" is not a resource name`,
		withQueue("queues: [{name: root, resources: {max: {vcore: 1}}}]"):                            `line 7: queue root.a.root: only the top queue may be named root; core ignores the resources of any other`,
		withQueue("resources: {max: {vcore: 1}}", "queues: [{name: b, resources: {max: {cpu: 2}}}]"): "line 8: queue root.a.b: max resource of parent map[vcore:1000] is smaller than maximum resource map[vcore:2000] for queue b",
		withQueue("queues:", "- {name: b, resources: {guaranteed: {memory: 3Ei}}}", "- {name: c, resources: {guaranteed: {memory: 3Ei}}}"): `line 9: queue root.a.c: the guarantees of "memory" add up to more than 4Ei`,
		withRule("{name: user, filter: {users: [ann, 'dev.*']}}"):                                                                          `line 8: placement rule "user": "dev.*" is no name, and a filter's list is an expression only if it has one item`,
		withQueue() + "  usergroupresolver: {type: active}":                                                                                `line 7: partition "default": usergroupresolver "active" is neither os nor ldap`,
		withQueue() + "---\npartitions: []":                                                                                                "line 8: a second YAML document is not read; merge it into the first",
	}
}

func TestFaultyQueueFilesAreRefusedUnlessStored(t *testing.T) {
	for text, want := range faultyQueueFiles() {
		cm := configMap(pairs{"queues.yaml": text})
		_, warnings, err := Load(nil, cm)
		expect(t, text, findings(warnings, err), "queues.yaml: "+want)
		stored, warnings, err := LoadStored(nil, cm)
		expect(t, text, findings(warnings, err), "warning: queues.yaml: "+want+tolerated)
		if err == nil {
			readByCore(t, stored.Queues)
		}
	}
}

func doubtfulQueueFiles() pairs {
	return pairs{
		withQueue("limits: [{users: ['ann,bob'], maxapplications: 1}]"): `line 7: queue root.a: "ann,bob" is read as one name, exactly as it is written`,
		withQueue() + "- {name: gpu, queues: [{name: a}]}":              `line 7: partition "gpu": gets no nodes or pods; they all go to "default"`,
	}
}

func TestDoubtfulQueueFiles(t *testing.T) {
	for text, want := range doubtfulQueueFiles() {
		got, warnings, err := Load(nil, configMap(pairs{"queues.yaml": text}))
		expect(t, text, findings(warnings, err), "warning: queues.yaml: "+want)
		if err == nil {
			readByCore(t, got.Queues)
		}
	}
}

func TestGoodACLsGetNoWarning(t *testing.T) {
	for _, acl := range []string{"*", " *", "* devs", "ann,bob@example.com devs,ops", " devs", "ann *", "ann ", " ", "*\n"} {
		_, warnings, err := Load(nil, configMap(pairs{"queues.yaml": withQueue(fmt.Sprintf("submitacl: %q", acl))}))
		expect(t, acl, findings(warnings, err), "")
	}
}

func TestQueueFileLimits(t *testing.T) {
	repeat := func(count int, format string) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, format, i, i+1)
		}
		return text.String()
	}
	const tooMany = "is past the limit of 500000 YAML entries, with its aliases expanded"
	for name, tc := range map[string][2]string{
		"many entries":     {"[" + strings.Repeat("a,", 500_000) + "a]", tooMany},
		"doubling aliases": {"- &a0 [x]\n" + repeat(60, "- &a%[2]d [*a%[1]d, *a%[1]d]\n"), tooMany},
		"a long alias":     {"- &a " + strings.Repeat("x", 1<<20) + strings.Repeat("\n- *a", 16), "is past the limit of 16 MiB for a configuration, with its aliases expanded"},
		"a wide mapping":   {repeat(1001, "k%d: %d\n"), "is past the limit of 1000 keys in one mapping"},
		"deep nesting":     {strings.Repeat("[", 202) + strings.Repeat("]", 202), "is past the limit of 200 levels of nesting"},
	} {
		_, warnings, err := Load(nil, configMap(pairs{"queues.yaml": tc[0]}))
		if found := findings(warnings, err); !strings.HasSuffix(found, tc[1]) {
			t.Errorf("%s: got %q, want it to end in %q", name, found, tc[1])
		}
	}

	large := withQueue() + repeat(10_000, "    - {name: q%d, resources: {guaranteed: {vcore: 1, memory: 1Gi}, max: {vcore: %d, memory: 8Gi}}}\n")
	expect(t, "10,000 queues are accepted", strings.Count(mustLoad(t, pairs{"queues.yaml": large}).Queues, "name: q"), 10_000)

	template := "childtemplate: {resources: {max: {" + repeat(1000, "r%d: %d, ") + "}}}"
	_, _, err := Load(nil, configMap(pairs{"queues.yaml": withQueue(template, "queues: ["+repeat(501, "{name: q%d-%d, parent: true}, ")+"]")}))
	expect(t, "inherited templates", findings(nil, err), "queues.yaml: line 8: queue root.a.q500-501: inherited templates are past the limit of 500000 YAML entries")
}
