package workload

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
)

// manyGroups defines count task groups of the same number of members.
func manyGroups(count, members int) string {
	groups := make([]string, count)
	for i := range groups {
		groups[i] = fmt.Sprintf(`{"name":"g%d","minMember":%d,"minResource":{}}`, i, members)
	}
	return "[" + strings.Join(groups, ",") + "]"
}

func groupOfSize(minResource string) string {
	return `[{"name":"a","minMember":2,"minResource":` + minResource + `}]`
}

func padded(text string, length int) string {
	return text + strings.Repeat(" ", length-len(text))
}

func TestParseGang(t *testing.T) {
	gang, warnings := ParseGang(pairs{yk + "task-groups": "[\r\n" + `
		{"NAME": "driver", "minmember": 1, "minResource": {"cpu": 0.5, "memory": "1Gi", "nvidia.com/gpu": "0"}, "unknown": 1,
		 "labels": {"l": "1"}, "annotations": {"a": "2"}, "nodeSelector": {"zone": "a"}, "tolerations": [{"key": "gpu"}],
		 "affinity": {"podAffinity": {}}, "topologySpreadConstraints": [{"maxSkew": 1}]},
		{"name": "worker", "minMember": 3, "minResource": {"vcore": "250", "` + gpus + `": 2}},
		{"name": "idle", "minMember": 2, "minResource": {}}]`})
	expect(t, "warnings", warnings, nil)
	expect(t, "gang", gang, &Gang{Groups: []TaskGroup{
		{
			Name: "driver", MinMember: 1, Resources: Resources{"vcore": 500, "memory": 1 << 30, "pods": 1},
			Labels: pairs{"l": "1"}, Annotations: pairs{"a": "2"}, NodeSelector: pairs{"zone": "a"}, Tolerations: []v1.Toleration{{Key: "gpu"}},
			Affinity: &v1.Affinity{PodAffinity: &v1.PodAffinity{}}, TopologySpreadConstraints: []v1.TopologySpreadConstraint{{MaxSkew: 1}},
		},
		{Name: "worker", MinMember: 3, Resources: Resources{"vcore": 250, gpus: 2, "pods": 1}},
		{Name: "idle", MinMember: 2, Resources: Resources{"pods": 1}},
	}})
	expect(t, "total", gang.Total(), Resources{"vcore": 1250, "memory": 1 << 30, gpus: 6, "pods": 6})
}

func TestGangsUpToTheLimits(t *testing.T) {
	for name, tc := range map[string]struct {
		text    string
		members int64
	}{
		"no annotation":      {"", 0},
		"no groups":          {"[]", 0},
		"most members":       {padded(manyGroups(2, 25_000), 5000), 50_000},
		"most groups":        {manyGroups(256, 1), 256},
		"longest annotation": {padded(manyGroups(1, 2048), 128<<10), 2048},
	} {
		gang, warnings := ParseGang(pairs{yk + "task-groups": tc.text})
		expect(t, name+": warnings", warnings, nil)
		expect(t, name+": members", gang.Total()["pods"], tc.members)
		expect(t, name+": has a gang", gang != nil, tc.members > 0)
	}
}

func TestBadTaskGroups(t *testing.T) {
	const size = `task group "a": minResource: `
	for text, cause := range (pairs{
		`[{"name":"a",}]`:                    `it is not a JSON array: invalid character '}' looking for beginning of object key string at byte 14`,
		`{"name":"a"}`:                       `it is not a JSON array: unexpected object`,
		`[7]`:                                `task group 1: unexpected number`,
		`[null]`:                             `task group 1: name is required`,
		`[{"name":"a","minResource":{}}]`:    `task group "a": minMember is required`,
		`[{"name":"a\n","minMember":-1}]`:    `task group "a\n": minMember must not be negative`,
		`[{"name":"a","minMember":"2"}]`:     `task group "a": unexpected string in "minMember"`,
		`[{"name":"a","minMember":3e9}]`:     `task group "a": unexpected number 3e9 in "minMember"`,
		`[{"name":"a","minMember":1}]`:       `task group "a": minResource is required`,
		groupOfSize(`{"cpu":"-1"}`):          size + `"-1" of "cpu" is negative`,
		groupOfSize(`{"memory":"1GB"}`):      size + `"1GB" of "memory" is not a quantity`,
		groupOfSize(`{"cpu":"1e17"}`):        size + `"1e17" of "cpu" is out of range`,
		groupOfSize(`{"cpu":1e-999999999}`):  size + `"1e-999999999" of "cpu" is out of range`,
		groupOfSize(`{"a gpu":1}`):           size + `"a gpu" is not a resource name`,
		groupOfSize(`{"pods":1}`):            size + `pods cannot be set; each member counts as one`,
		groupOfSize(`{"cpu":1,"vcore":1}`):   size + `cpu and vcore are the same resource; give one of them`,
		groupOfSize(`{"memory":"5Ei"}`):      size + `"5Ei" of "memory" is out of range`,
		manyGroups(1, 1_000_000_000):         `it has more members than the limit of 50000`,
		manyGroups(3, 16_667):                `it has more members than the limit of 50000`,
		manyGroups(257, 1):                   `it has 257 task groups and the limit is 256`,
		padded(manyGroups(1, 1), 128<<10+1):  `it has 131073 bytes and the limit is 131072`,
		padded(manyGroups(1, 2049), 128<<10): `its 131072 bytes, repeated in each of 2049 placeholders, pass the limit of 256 MiB`,

		strings.ReplaceAll(manyGroups(2, 1), "g1", "g0"): `two task groups are named "g0"`,
	}) {
		gang, warnings := ParseGang(pairs{yk + "task-groups": text})
		hard, hardWarnings := ParseGang(pairs{yk + "task-groups": text, yk + "schedulingPolicyParameters": "gangSchedulingStyle=Hard"})
		waits := gangWarning("Annotation " + yk + "task-groups cannot be used, so the pods wait until it is corrected: " + cause)
		expect(t, cause+": a Hard gang is unusable", hard.Unusable != nil, true)
		expect(t, "a Hard gang's warnings", hardWarnings, waits)
		if strings.Contains(cause, "limit") {
			expect(t, cause+": a Soft gang is unusable", gang.Unusable != nil, true)
			expect(t, "warnings", warnings, waits)
			continue
		}
		expect(t, cause+": gang", gang, nil)
		expect(t, "warnings", warnings, gangWarning("Annotation "+yk+"task-groups is ignored, so the application runs without a gang: "+cause))
	}
}

func TestPolicyParameters(t *testing.T) {
	for text, tc := range map[string]struct {
		hard    bool
		timeout time.Duration
		problem string
	}{
		"": {},
		"gangSchedulingStyle=Soft placeholderTimeoutInSeconds=0":        {},
		" gangSchedulingStyle=Hard\r\n\tplaceholderTimeoutInSeconds=60": {hard: true, timeout: time.Minute},
		"placeholderTimeoutInSeconds=99999999999999999999":              {timeout: 9223372036 * time.Second},

		"gangSchedulingStyle=hard":        {problem: `"gangSchedulingStyle=hard" is not Hard or Soft, so the style is Soft`},
		"disruptionMode=All":              {},
		"disruptionMode=Some":             {problem: `"disruptionMode=Some" is not All or Single, so the mode is Single`},
		"placeholderTimeoutInSeconds=60s": {problem: `"placeholderTimeoutInSeconds=60s" is not a count of seconds, so the default timeout applies`},
		"placeholderTimeoutInSeconds=-1":  {problem: `"placeholderTimeoutInSeconds=-1" is not a count of seconds, so the default timeout applies`},
		"timeout=5 gangSchedulingStyle=Hard gangSchedulingStyle": {
			hard: true, problem: `"timeout=5" is not a known parameter and is ignored; "gangSchedulingStyle" is not of the form key=value and is ignored`,
		},
	} {
		gang, warnings := ParseGang(pairs{yk + "task-groups": manyGroups(1, 1), yk + "schedulingPolicyParameters": text})
		expect(t, text, gang, &Gang{Groups: []TaskGroup{{Name: "g0", MinMember: 1, Resources: Resources{"pods": 1}}}, Policy: Policy{Hard: tc.hard, Timeout: tc.timeout, DisruptAll: strings.Contains(text, "=All")}})
		var want []Warning
		if tc.problem != "" {
			want = gangWarning("Annotation " + yk + "schedulingPolicyParameters: " + tc.problem)
		}
		expect(t, text, warnings, want)
	}
}

func TestMatch(t *testing.T) {
	gang := &Gang{Groups: []TaskGroup{{Name: "a", MinMember: 1, Resources: Resources{"vcore": 2, "memory": 2}}}}
	const alone = `The application has no task group "b", so the pod is scheduled without a placeholder`
	for name, tc := range map[string]struct {
		gang      *Gang
		ask       Ask
		wantGroup string
		warnings  []Warning
	}{
		"not a member":   {gang: gang},
		"member":         {gang: gang, ask: Ask{TaskGroup: "a", Resources: Resources{"vcore": 2}}, wantGroup: "a"},
		"misspelt group": {gang: gang, ask: Ask{TaskGroup: "b"}, warnings: gangWarning(alone)},
		"no gang":        {ask: Ask{TaskGroup: "b"}, warnings: gangWarning(alone)},
		"stray placeholder": {
			gang: gang, ask: Ask{TaskGroup: "b", Placeholder: true}, wantGroup: "b",
			warnings: gangWarning(`The application has no task group "b", so this placeholder holds room for nothing`),
		},
		"larger than its placeholder": {
			gang: gang, ask: Ask{TaskGroup: "a", Resources: Resources{"vcore": 3, "memory": 2, "gpu": 1}}, wantGroup: "a",
			warnings: gangWarning(`The pod requests more than the minResource of task group "a", so the group is placed at the pod's size: gpu, vcore`),
		},
	} {
		given, want := tc.ask, tc.ask
		want.TaskGroup = tc.wantGroup
		got, warnings := tc.gang.Match(&given)
		expect(t, name, *got, want)
		expect(t, name+": warnings", warnings, tc.warnings)
		expect(t, name+": the ask given", given, tc.ask)
	}
}
