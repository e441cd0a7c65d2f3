package cycle_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing/synctest"
	"time"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// This file is the language of the scripts, which testdata/README.md describes.

// outputMarker starts the output of a command, which ends at the next empty line.
const outputMarker = "----"

// inputOf returns a script's lines without its output.
func inputOf(script string) (lines []string) {
	output := false
	for line := range strings.SplitSeq(strings.TrimRight(script, "\n"), "\n") {
		if output = line == outputMarker || (output && line != ""); !output {
			lines = append(lines, line)
		}
	}
	return lines
}

// options are the words of a command after its subject. Each is deleted when it is read.
type options map[string]string

func (o options) text(key string) string {
	defer delete(o, key)
	return o[key]
}

func (o options) flag(key string) bool {
	_, set := o[key]
	delete(o, key)
	return set
}

func (o options) number(key string, otherwise int) int {
	number, err := strconv.Atoi(cmp.Or(o.text(key), strconv.Itoa(otherwise)))
	must(err)
	return number
}

func (o options) duration(key string) time.Duration {
	length, err := time.ParseDuration(cmp.Or(o.text(key), "0"))
	must(err)
	return length
}

// quantities returns name, quantity, name, quantity.
func (o options) quantities() (pairs []string) {
	for key, name := range map[string]string{"cpu": "cpu", "memory": "memory", "gpu": gpuName} {
		if quantity := o.text(key); quantity != "" {
			pairs = append(pairs, name, quantity)
		}
	}
	return pairs
}

// parseBound reads a text such as cpu:2,gpu:1, for the oracle and for the queue file.
func parseBound(text string) (b bound, pairs []string) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		key, quantity, _ := strings.Cut(item, ":")
		r := slices.Index([]string{"cpu", "memory", "gpu"}, key)
		if b == nil {
			b = bound{}
		}
		b[r] = sizeOf(fixture.Resources(options{key: quantity}.quantities()...))[r]
		pairs = append(pairs, []string{"vcore", "memory", gpuName}[r], quantity)
	}
	return b, pairs
}

// execute carries out one line, and returns its output.
func (s *simulation) execute(line string) (output string) {
	words := strings.Fields(line)
	if len(words) == 0 || strings.HasPrefix(words[0], "#") {
		return ""
	}
	subject, o := words[min(1, len(words)-1)], options{}
	for _, word := range words[min(2, len(words)):] {
		key, value, _ := strings.Cut(word, "=")
		o[key] = value
	}
	switch words[0] {
	case "run":
		s.run(options{"": subject}.duration(""))
		if output = s.history(); o.flag("briefly") {
			output = ""
		}
		output += s.state()
	case "node":
		s.addNodes(subject, o)
	case "change":
		s.changeNode(s.node(subject), o)
	case "taint":
		s.setTaints(s.node(subject), v1.Taint{Key: taintKey, Effect: v1.TaintEffectNoSchedule})
	case "untaint":
		s.setTaints(s.node(subject))
	case "queue":
		s.setQueue(subject, o)
	case "set":
		s.set(subject)
	case "group":
		s.addGroup(subject, o.number("min", 1), o)
	case "gang":
		s.addGang(subject, o)
	case "podgroup", "ungroup":
		g := s.podGroups[subject]
		s.setPodGroup(g, o.number("min", g.min), words[0] == "ungroup")
	case "pod":
		s.addPods(subject, o)
	case "end", "delete":
		s.endPods(subject, words[0] == "delete", o.number("count", len(s.pods)))
	case "job":
		s.setJob(subject, o)
	case "shorten":
		s.shorten(subject, o.duration("limit"))
	case "budget":
		s.addBudget(subject, o.number("min", 0))
	case "stop", "restart":
		s.prepare()
		s.scheduler.stop()
		s.scheduler, s.stopped = nil, words[0] == "stop"
	case "start":
		s.stopped = false
	default:
		panic("unknown command in: " + line)
	}
	if len(o) > 0 {
		panic(fmt.Sprint("unknown options ", o, " in: ", line))
	}
	if words[0] != "run" {
		s.oracle.disturbed(words[0])
	}
	synctest.Wait() // Each kind of object has its own informer, and the scheduler should see them in the script's order.
	return output
}

func (s *simulation) set(setting string) {
	key, value, _ := strings.Cut(setting, "=")
	switch s.reload = true; key {
	case "preemption":
		s.partition.Preemption.Enabled = new(value == "true")
	case "quotapreemption":
		s.partition.Preemption.QuotaPreemptionEnabled = new(value == "true")
	case "kubernetes":
		s.servesWorkloads = value == "1.35"
	case "jobs":
		s.hidesJobs = value == "forbidden"
	case "nodesortpolicy":
		s.partition = s.partition.NodeSort(value)
	default:
		s.settings[key] = value
	}
}

func (s *simulation) addNodes(stem string, o options) {
	count, quantities, pool, tainted := o.number("count", 1), o.quantities(), o.text("pool"), o.flag("tainted")
	place := o.text("in")
	for range count {
		b := fixture.Node(s.nextName(stem)).Label(poolKey, pool)
		s.putInRack(b, place)
		for pair := range slices.Chunk(quantities, 2) {
			b.Resource(v1.ResourceName(pair[0]), pair[1])
		}
		if tainted {
			b.Taint(taintKey, v1.TaintEffectNoSchedule)
		}
		s.stamp(b.Node)
		s.nodes = append(s.nodes, &node{b.Node, sizeOf(b.Status.Allocatable)})
		must(s.tracker.Add(b.Node))
	}
}

const taintKey = "example.com/new"

func (s *simulation) setTaints(n *node, taints ...v1.Taint) {
	n.object.Spec.Taints = taints
	s.updateNode(n)
}

func (s *simulation) changeNode(n *node, o options) {
	b := fixture.NodeBuilder{Node: n.object}
	s.putInRack(b, o.text("in"))
	for pair := range slices.Chunk(o.quantities(), 2) {
		b.Resource(v1.ResourceName(pair[0]), pair[1])
	}
	*n = node{n.object, sizeOf(n.object.Status.Allocatable)}
	s.updateNode(n)
}

func (s *simulation) updateNode(n *node) {
	s.stamp(n.object)
	must(s.tracker.Update(v1.SchemeGroupVersion.WithResource("nodes"), n.object, ""))
}

// queueAt makes the queue and those above it, unless they exist.
func (s *simulation) queueAt(path string) *queue {
	if s.queues[path] == nil {
		at := strings.LastIndex(path, ".")
		s.queues[path], s.reload = &queue{path: path, parent: s.queueAt(path[:at]), config: fixture.Queue(path[at+1:])}, true
	}
	return s.queues[path]
}

func (s *simulation) setQueue(path string, o options) {
	if path != "root" {
		path = "root." + path
	}
	q := s.queueAt(path)
	b := fixture.Queue(q.config.Name)
	var pairs []string
	q.max, pairs = parseBound(o.text("max"))
	b = b.Max(pairs...)
	q.guaranteed, pairs = parseBound(o.text("guaranteed"))
	b = b.Guaranteed(pairs...)
	b = b.MaxApps(uint64(o.number("apps", 0)))
	if most := o.number("userapps", 0); most > 0 {
		b.Limits = append(b.Limits, configs.Limit{Users: []string{"*"}, MaxApplications: uint64(most)})
	}
	s.oracle.countsApps = s.oracle.countsApps || b.MaxApplications > 0 || len(b.Limits) > 0
	q.users, q.groups, q.properties = map[string]bound{}, map[string]bound{}, map[string]string{}
	if name, limit, found := strings.Cut(o.text("user"), ":"); found {
		q.users[name], pairs = parseBound(limit)
		b = b.UserMax(name, pairs...)
	}
	if name, limit, found := strings.Cut(o.text("group"), ":"); found {
		q.groups[name], pairs = parseBound(limit)
		b = b.GroupMax(name, pairs...)
	}
	for key := range o {
		if strings.Contains(key, ".") {
			q.properties[key] = o.text(key)
		}
	}
	b.QueueConfig.Properties = q.properties
	q.config, s.reload = b, true
}

type gangDefinition struct {
	groups []fixture.TaskGroup
	policy []string
}

func apart(stem string) *v1.Affinity {
	return &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
		TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{stemKey: stem}},
	}}}}
}

func near(stem string) *v1.Affinity {
	return &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
		TopologyKey: "rack", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{stemKey: stem}},
	}}}}
}

// exclusive is what JobSet gives the pods of a Job that has a topology domain to itself.
func exclusive(stem string) *v1.Affinity {
	affinity := near(stem)
	affinity.PodAntiAffinity = &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
		TopologyKey: "rack", LabelSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: stemKey, Operator: metav1.LabelSelectorOpNotIn, Values: []string{stem}},
		}},
	}}}
	return affinity
}

func (s *simulation) addGroup(name string, members int, o options) {
	app := cmp.Or(o.text("app"), name)
	if s.gangs[app] == nil {
		s.gangs[app] = &gangDefinition{}
	}
	g, group := s.gangs[app], fixture.Group(name, members, o.quantities()...)
	if pool := o.text("pool"); pool != "" {
		group.NodeSelector = map[string]string{poolKey: pool}
	}
	if o.flag("apart") {
		group.Labels, group.Affinity = map[string]string{stemKey: name}, apart(name)
	}
	if other := o.text("near"); other != "" {
		group.Affinity = near(other)
	}
	g.groups = append(g.groups, group)
	s.declare(app, members, o)
	if o.flag("hard") {
		g.policy = append(g.policy, "gangSchedulingStyle=Hard")
	}
	if o.flag("whole") {
		g.policy = append(g.policy, "disruptionMode=All")
	}
	if timeout := o.duration("timeout"); timeout > 0 {
		g.policy = append(g.policy, fmt.Sprint("placeholderTimeoutInSeconds=", timeout.Seconds()))
	}
}

// addGang defines a task group and makes its pods, which share some of the options.
func (s *simulation) addGang(name string, o options) {
	shared := options{}
	for _, key := range []string{"count", "app", "cpu", "memory", "gpu", "pool", "apart", "near"} {
		if value, set := o[key]; set {
			shared[key] = value
		}
	}
	s.addGroup(name, o.number("min", o.number("count", 1)), o)
	for key, value := range shared {
		o[key] = value
	}
	s.addPods(name, o)
}

func (s *simulation) addPods(stem string, o options) {
	template, count, age, on := s.podTemplate(stem, o), o.number("count", 1), o.duration("age"), o.text("on")
	b := behaviour{
		runs: o.duration("runs"), finalizer: o.flag("finalizer"), undeletable: o.flag("undeletable"), starting: o.flag("starting"),
		failingBinds: o.number("failbind", 0), failingPreBinds: o.number("failprebind", 0), overruns: o.flag("overruns"),
	}
	if takes := o.duration("prebind"); takes > 0 || b.failingBinds+b.failingPreBinds > 0 {
		fixture.PodBuilder{Pod: template}.Annotation(annotationFaulty, takes.String())
	}
	if o.flag("remade") {
		b.template = template
	}
	if s.prepare(); s.numbers["namespace "+template.Namespace] == 0 {
		s.nextName("namespace " + template.Namespace)
		must(s.tracker.Add(fixture.Namespace(template.Namespace)))
	}
	if s.beforePods != nil {
		defer s.beforePods(template, count)()
	}
	nodes := slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool { return !named(n.object.Name, on) })
	for i := range count {
		object := template.DeepCopy()
		if object.Name = s.nextName(stem); on != "" {
			object.Spec.NodeName = nodes[i%len(nodes)].object.Name
		}
		// A pod that is made again keeps its rank.
		if object.Labels[rankKey] = strconv.Itoa(i); b.template != nil {
			b.template = object.DeepCopy()
		}
		s.add(object, age, b)
	}
}

// named reports whether a name is the given one, or has it for its stem.
func named(name, given string) bool {
	stem, _ := splitName(name)
	return name == given || stem == given
}

func (s *simulation) podTemplate(stem string, o options) *v1.Pod {
	app := cmp.Or(o.text("app"), stem)
	b := fixture.Pod(stem).In(cmp.Or(o.text("namespace"), "ns")).App(app).Label(stemKey, stem).Grace(int64(o.duration("grace").Seconds()))
	b.Spec.Priority = new(int32(o.number("priority", 0)))
	for pair := range slices.Chunk(o.quantities(), 2) {
		b.Request(v1.ResourceName(pair[0]), pair[1])
	}
	if o.flag("foreign") {
		s.oracle.disturbed("foreign")
		b.Scheduler(v1.DefaultSchedulerName).Status.NominatedNodeName = o.text("nominated")
	} else {
		b.Queue(s.queueAt("root." + cmp.Or(o.text("queue"), "default")).path)
	}
	if user := o.text("user"); user != "" {
		b.User(user, strings.Fields(o.text("group"))...)
	}
	if pool := o.text("pool"); pool != "" {
		b.NodeSelector(poolKey, pool)
	}
	if o.flag("protected") {
		b.Annotation(yunikorn+"allow-preemption", "false")
	}
	if o.flag("never") {
		b.Spec.PreemptionPolicy = new(v1.PreemptNever)
	}
	if o.flag("port") {
		b.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	}
	if o.flag("apart") {
		b.Spec.Affinity = apart(stem)
	}
	// The oracle knows no rules between different pods, so it excuses these as it does pods with faults.
	for option, rule := range map[string]func(string) *v1.Affinity{"near": near, "avoids": apart} {
		if other := o.text(option); other != "" {
			b.Annotation(annotationFaulty, "0s").Spec.Affinity = rule(other)
		}
	}
	if o.flag("exclusive") {
		b.Annotation(annotationFaulty, "0s").Spec.Affinity = exclusive(stem)
	}
	s.limitTime(b, stem, o)
	if node := o.text("daemon"); node != "" {
		b.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: stem, UID: "set", Controller: new(true)}}
		b.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{
			NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{node}}}}},
		}}}
	}
	if name := o.text("workload"); name != "" {
		s.workloadRefs[stem] = name
	}
	s.askForDomains(b, app)
	if g := s.podGroups[app]; g != nil {
		b.InGroup(g.apiVersion, app)
	} else if g := s.gangs[app]; g != nil {
		groups, err := json.Marshal(g.groups)
		must(err)
		b.Annotation(yunikorn+"task-groups", string(groups)).Annotation(yunikorn+"schedulingPolicyParameters", strings.Join(g.policy, " "))
		if slices.ContainsFunc(g.groups, func(group fixture.TaskGroup) bool { return group.Name == stem }) {
			b.Member(stem)
		}
	}
	return b.Pod
}

// endPods ends the oldest of the named pods that run, or deletes the oldest of them all.
func (s *simulation) endPods(name string, deleted bool, count int) {
	for _, p := range s.pods {
		if count == 0 || !named(p.name, name) || p.deleted() || (p.node == "" && !deleted) {
			continue
		}
		if count--; deleted {
			s.delete(p)
		} else {
			p.goesAt, p.timesOut = time.Now(), false
		}
	}
}

func (s *simulation) addBudget(stem string, least int) {
	b := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: stem},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{stemKey: stem}}},
		Status:     policyv1.PodDisruptionBudgetStatus{DesiredHealthy: int32(least)},
	}
	s.budgets = append(s.budgets, b)
	must(s.tracker.Add(b))
}
