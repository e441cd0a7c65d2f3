package review

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

// mutation is a request in YAML, and its whole outcome. No want means no change.
type mutation struct {
	settings              settings
	kind, namespace, user string
	old, given, want      string
	denial, warning       string
}

func (m mutation) check(t *testing.T) {
	w := newWorld(m.settings)
	r := request{kind: m.kind, namespace: m.namespace, user: m.user, object: object(t, m.given), old: object(t, m.old)}
	response := w.review(t, MutatePath, r)
	expectText(t, response, m.denial, m.warning)
	r.object = patched(t, r.object, response)
	if want := object(t, cmp.Or(m.want, m.given)); !jsonpatch.Equal(r.object, want) {
		t.Errorf("the object becomes\n%s\nwant\n%s", r.object, want)
	}
	if again := w.review(t, MutatePath, r); again.Allowed != response.Allowed || again.Patch != nil {
		t.Errorf("a second pass gives %v, patch %s", again.Result, again.Patch)
	}
}

func checkAll(t *testing.T, cases map[string]mutation) {
	for name, m := range cases {
		t.Run(name, m.check)
	}
}

func pod(labels, annotations, spec string) string {
	return fmt.Sprintf("{metadata: {labels: {%s}, annotations: {%s}}, spec: {%s}}", labels, annotations, spec)
}

func around(template string) string {
	return "{spec: {template: " + template + "}}"
}

func id(value string) string {
	return "yk/app-id: " + value + ", applicationId: " + value
}

const (
	routed      = "schedulerName: yunikorn"
	preemptible = "yk/allow-preemption: 'true'"
	marked      = "ADA, " + preemptible
	notAllowed  = "is not allowed to set annotation yunikorn.apache.org/user.info"
)

func TestDaemonSetPodsAreRoutedOnlyForTheSchedulersNodes(t *testing.T) {
	daemon := func(node, metadata, spec string) string {
		return fmt.Sprintf(`{metadata: {ownerReferences: [{kind: DaemonSet}], %s}, spec: {affinity: {nodeAffinity: {
			requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%s]}]}]}}}, %s}}`,
			metadata, node, spec)
	}
	cpus, added := settings{"service.nodeSelector": "pool=cpu"}, "labels: {"+id("yunikorn-team-autogen")+"}, annotations: {"+marked+"}"
	checkAll(t, map[string]mutation{
		"its node":     {settings: cpus, given: daemon("cpu", "", ""), want: daemon("cpu", added, routed)},
		"another node": {settings: cpus, given: daemon("gpu", "", "")},
		"any node":     {settings: cpus, given: "{}", want: pod(id("yunikorn-team-autogen"), marked, routed)},
	})
}

func TestPodCreation(t *testing.T) {
	long := strings.Repeat("n", 53)
	checkAll(t, map[string]mutation{
		"a bare pod":        {given: "{}", want: pod(id("yunikorn-team-autogen"), marked, routed)},
		"another scheduler": {given: pod(id("a"), "", "schedulerName: other"), want: pod(id("a"), marked, routed)},
		"a unique id": {
			settings: settings{"filtering.generateUniqueAppId": "true"}, namespace: long,
			given: "{}", want: pod(id(long[:26]+"-uniqueautogen"), marked, routed),
		},
		"an id that is cut at a dash, in which no label may end": {
			namespace: long, given: pod("", "", ""), want: pod(id("yunikorn-"+long), marked, routed),
		},
		"an id in an annotation": {given: pod("", "yk/app-id: a", ""), want: pod("", marked+", yk/app-id: a", routed)},
		"Spark's id":             {given: pod("spark-app-selector: a", "", ""), want: pod("spark-app-selector: a", marked, routed)},
		"labels are copied to the older keys": {
			given: pod("yk/app-id: a, yk/queue: root.a", "", ""), want: pod(id("a")+", yk/queue: root.a, queue: root.a", marked, routed),
		},
		"no label that is set changes": {given: pod("yk/app-id: a, applicationId: b, yk/queue: root.a, queue: mail", marked, routed)},
		"nor does one that is empty":   {given: pod("yk/app-id: '', applicationId: '', yk/queue: root.a, queue: ''", marked, routed)},
		"an empty label hides nothing": {
			given: pod(id("a")+", yk/queue: '', queue: root.b", "", ""), want: pod(id("a")+", yk/queue: '', queue: root.b", marked, routed),
		},
		"the PriorityClass opts out of preemption": {
			given: pod(id("a"), "yk/allow-preemption: maybe", "priorityClassName: precious"),
			want:  pod(id("a"), "ADA, yk/allow-preemption: 'false'", routed+", priorityClassName: precious"),
		},
		"the pod overrules its PriorityClass": {given: pod(id("a"), marked, routed+", priorityClassName: precious")},
		"the first of several scheduler names": {
			settings: settings{"service.schedulerNames": "bridle,batch"}, given: pod(id("a"), marked, routed), want: pod(id("a"), marked, "schedulerName: bridle"),
		},
		"any of them is kept":              {settings: settings{"service.schedulerNames": "bridle,yunikorn"}, given: pod(id("a"), marked, routed)},
		"Bridle's label on a tenant's pod": {given: pod(id("a")+", app: yunikorn", "", ""), want: pod(id("a")+", app: yunikorn", marked, routed)},
		"Bridle's label in its namespace":  {namespace: ownNamespace, given: pod("app: yunikorn", "", "")},
		"Bridle's label on a pod that asks for the scheduler": {
			namespace: ownNamespace, given: pod(id("a")+", app: yunikorn", "", routed), want: pod(id("a")+", app: yunikorn", marked, routed),
		},
	})
}

func TestNamespaces(t *testing.T) {
	bare := pod("", "", "")
	checkAll(t, map[string]mutation{
		"kube-system":    {namespace: "kube-system", given: bare},
		"not listed":     {settings: settings{"filtering.processNamespaces": "^a, ^b"}, given: bare},
		"bypassed":       {settings: settings{"filtering.processNamespaces": "team", "filtering.bypassNamespaces": "ea"}, given: bare},
		"annotated off":  {namespace: "off", given: bare},
		"annotated on":   {settings: settings{"filtering.bypassNamespaces": "."}, namespace: "on", given: bare, want: pod(id("yunikorn-on-autogen"), marked, routed)},
		"not labelled":   {settings: settings{"filtering.labelNamespaces": "^a"}, given: bare, want: pod("", "ADA", routed)},
		"ids turned off": {namespace: "no-ids", given: bare, want: pod("", "ADA", routed)},
		"ids turned on":  {settings: settings{"filtering.noLabelNamespaces": "."}, namespace: "ids", given: bare, want: pod(id("yunikorn-ids-autogen"), marked, routed)},
	})
}

func TestAccess(t *testing.T) {
	forBob := pod(id("a"), "BOB, "+preemptible, routed)
	placeholder := "internal.yk/placeholder: 'true', yk/task-group-name: g"
	distrust := settings{"accessControl.trustControllers": "false"}
	checkAll(t, map[string]mutation{
		"a tenant":                      {given: forBob, denial: `user "ada" ` + notAllowed},
		"in a bypassed namespace":       {namespace: "off", given: forBob, denial: notAllowed},
		"their own name in other group": {given: pod("", `yk/user.info: '{"user":"ada","groups":["staff","admins"]}'`, ""), denial: notAllowed},
		"their own name in no group":    {given: pod("", `yk/user.info: '{"user":"ada"}'`, ""), denial: notAllowed},
		"a controller":                  {user: controller, given: forBob},
		"a distrusted controller":       {settings: distrust, user: controller, given: forBob, denial: notAllowed},
		"an external user":              {settings: settings{"accessControl.externalUsers": "^ada$"}, given: forBob},
		"an external group":             {settings: settings{"accessControl.externalGroups": "^staff$"}, given: forBob},
		"a value of the wrong shape":    {user: controller, given: pod("", `yk/user.info: '{"groups":"g"}'`, ""), denial: `unexpected string in "groups"`},
		"no check":                      {settings: settings{"accessControl.bypassAuth": "true"}, given: forBob},
		"and no stamp":                  {settings: settings{"accessControl.bypassAuth": "true"}, given: pod(id("a"), preemptible, routed)},
		"the scheduler's placeholder":   {settings: distrust, user: schedulerUser, given: pod("", "BOB, "+placeholder, routed)},
		"one for the default user":      {user: schedulerUser, given: pod("", placeholder, routed)},
		"the scheduler's other pod":     {user: schedulerUser, given: forBob, denial: notAllowed},
		"a tenant's placeholder":        {given: pod("", "BOB, "+placeholder, routed), denial: notAllowed},
		"Bridle's own pod":              {settings: distrust, namespace: ownNamespace, user: controller, given: pod("app: yunikorn", "BOB", "")},
	})
}

func TestPodUpdate(t *testing.T) {
	const frozen = "cannot be changed"
	ada, bob, none := pod("", "ADA", routed), pod("", "BOB", routed), pod("", "", routed)
	checkAll(t, map[string]mutation{
		"another change":             {old: bob, given: pod("tier: gold", "BOB", routed)},
		"a new stamp":                {old: ada, given: bob, denial: frozen},
		"a removed stamp":            {old: ada, given: none, denial: frozen},
		"with bypassAuth":            {settings: settings{"accessControl.bypassAuth": "true"}, old: ada, given: bob, denial: frozen},
		"with Bridle's label":        {old: pod("app: yunikorn", "ADA", ""), given: pod("app: yunikorn", "BOB", ""), denial: frozen},
		"dropping the id label":      {namespace: "no-ids", user: controller, old: pod(id("a"), "ADA", routed), given: bob, denial: frozen},
		"another scheduler's pod":    {namespace: "off", old: pod("", "ADA", ""), given: pod("", "BOB", "")},
		"out of scope":               {namespace: "no-ids", old: ada, given: bob, denial: notAllowed},
		"out of scope, removed":      {namespace: "no-ids", old: ada, given: none, denial: frozen},
		"out of scope, by a trustee": {namespace: "no-ids", user: controller, old: ada, given: bob},
	})
}

func TestWorkloads(t *testing.T) {
	const deployment = "apps/Deployment"
	bare, ada, bob := around(pod("", "", "")), around(pod("", "ADA", "")), around(pod("", "BOB", ""))
	cases := map[string]mutation{
		"CronJob":                      {kind: "batch/CronJob", given: "{spec: {jobTemplate: " + bare + "}}", want: "{spec: {jobTemplate: " + ada + "}}"},
		"a template without metadata":  {kind: deployment, given: around("{}"), want: around("{metadata: {annotations: {ADA}}}")},
		"no template":                  {kind: "/ReplicationController", given: "{spec: {}}"},
		"another group's kind":         {kind: "example.org/Job", given: bob},
		"a Deployment's ReplicaSet":    {settings: settings{"accessControl.trustControllers": "false"}, kind: "apps/ReplicaSet", user: controller, given: bare},
		"not processed":                {kind: deployment, namespace: "off", given: bob},
		"not processed, but ours":      {kind: deployment, namespace: "off", given: around(pod("", "BOB", routed)), denial: notAllowed},
		"not labelled":                 {kind: deployment, namespace: "no-ids", given: bare, want: ada},
		"not labelled, but with an id": {kind: deployment, namespace: "no-ids", given: around(pod(id("a"), "", "")), want: around(pod(id("a"), "ADA", ""))},
		"not labelled, and forged":     {kind: deployment, namespace: "no-ids", given: bob, denial: notAllowed},
		"Bridle's own":                 {kind: deployment, namespace: ownNamespace, given: around(pod("app: yunikorn", "", ""))},
		"an update adds no stamp":      {kind: deployment, old: bare, given: bare},
		"an update keeps the stamp":    {kind: deployment, old: bob, given: around(pod("tier: gold", "BOB", ""))},
		"an update leaves it out":      {kind: deployment, old: bob, given: bare, want: bob},
		"where nothing is processed":   {kind: deployment, namespace: "off", old: ada, given: around("{}"), want: around("{metadata: {annotations: {ADA}}}")},
		"and with bypassAuth":          {settings: settings{"accessControl.bypassAuth": "true"}, kind: deployment, old: bob, given: bare},
		"an update forges one":         {kind: deployment, old: ada, given: bob, denial: notAllowed},
		"an update makes it ours":      {kind: deployment, namespace: "off", old: bob, given: around(pod("", "BOB", routed)), denial: notAllowed},
	}
	for _, kind := range []string{deployment, "apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job", "/ReplicationController"} {
		cases[kind] = mutation{kind: kind, given: bare, want: ada}
		cases[kind+", forged"] = mutation{kind: kind, given: bob, denial: notAllowed}
	}
	checkAll(t, cases)
}

func TestGangWarnings(t *testing.T) {
	const groups = `yk/task-groups: '[{"name":"g","minMember":2,"minResource":{"cpu":"1"}}]'`
	with := func(annotations string) string { return pod(id("a"), marked+", "+annotations, routed) }
	broken := with("yk/task-groups: '[{'")
	checkAll(t, map[string]mutation{
		"a good gang":        {given: with(groups + ", yk/task-group-name: g")},
		"a member alone":     {given: with("yk/task-group-name: g")},
		"broken JSON":        {given: broken, warning: "yunikorn.apache.org/task-groups is ignored"},
		"a misspelt group":   {given: with(groups + ", yk/task-group-name: h"), warning: `no task group "h"`},
		"a bad parameter":    {given: with(groups + ", yk/schedulingPolicyParameters: gangSchedulingStyle=hard"), warning: "is not Hard or Soft"},
		"in a Job":           {kind: "batch/Job", given: around(broken), warning: "task-groups"},
		"in an update":       {kind: "apps/Deployment", old: around(with(groups)), given: around(broken), warning: "task-groups"},
		"another's pod":      {namespace: "off", given: pod("", "yk/task-groups: '[{'", "")},
		"gangs are disabled": {settings: settings{"service.disableGangScheduling": "true"}, given: broken},
	})
}
