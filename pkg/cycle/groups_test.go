package cycle_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// This file is the part of the scripts and of the cluster that has PodGroups, racks and blocks.

const (
	rackKey, blockKey = "rack", "block"
	rankKey           = "batch.kubernetes.io/job-completion-index"
	kueue, kai        = "kueue.x-k8s.io/", "kai.scheduler/"
	// quorumGroup is the task group in which the oracle takes all members of a PodGroup to be.
	quorumGroup = "members"
)

// declarations are what the scripts have said of gangs beside their task groups. A PodGroup has its application's name.
type declarations struct {
	podGroups  map[string]*podGroup
	localities map[string]locality
	hyperNodes map[string]*unstructured.Unstructured
	// servesWorkloads is set if the cluster is one of Kubernetes 1.35, and workloadRefs has the Workload that each stem's pods name.
	servesWorkloads bool
	workloadRefs    map[string]string
	// kinds are the present scheduler's callbacks, which stand in for its dynamic informers.
	kinds []kube.OptionalKind
}

func newDeclarations() declarations {
	return declarations{
		podGroups: map[string]*podGroup{}, localities: map[string]locality{},
		hyperNodes: map[string]*unstructured.Unstructured{}, workloadRefs: map[string]string{},
	}
}

type podGroup struct {
	name, apiVersion string
	min              int
	disruptAll       bool
	// reserve is the CPU of its minResources, in thousandths.
	reserve   int64
	deleted   bool
	succeeded []*v1.Pod
	// changedAt is when a pod last came or was deleted, or the scheduler started.
	changedAt time.Time
	// reached is the minimum with which it has started, or that it has met since.
	reached int
}

// locality has the node labels of the domains that a gang asks for.
type locality struct {
	required, preferred string
	sliceLevel          string
	sliceSize           int
}

// declare reads the options by which a `group` is more than a task group.
func (s *simulation) declare(app string, members int, o options) {
	level, count, _ := strings.Cut(o.text("slices"), ":")
	l := locality{o.text("require"), o.text("prefer"), level, options{"": count}.number("", 0)}
	s.localities[app] = cmp.Or(s.localities[app], l)
	if by := o.text("by"); by != "" {
		versions := map[string]string{"native": fixture.Native, "volcano": fixture.Volcano, "coscheduling": fixture.Coscheduling}
		reserve, _ := parseBound(o.text("reserve"))
		s.podGroups[app] = &podGroup{name: app, apiVersion: versions[by], reserve: reserve[cpu], disruptAll: by == "native" && o.flag("whole")}
	}
	if g := s.podGroups[app]; g != nil {
		s.setPodGroup(g, g.min+members, false)
	}
}

func (s *simulation) setPodGroup(g *podGroup, members int, deleted bool) {
	for _, p := range s.pods {
		if p.podGroup == g && p.gated && !deleted {
			p.gated, p.admitted = false, time.Now()
		}
	}
	g.min, g.deleted = members, deleted
	for _, p := range s.pods {
		if p.podGroup == g {
			p.readPodGroup()
		}
	}
	s.showPodGroup(g)
}

// askForDomains gives each way to declare a gang its own spelling, and Kueue's where it has none.
func (c *cluster) askForDomains(b fixture.PodBuilder, app string) {
	l, keys := c.localities[app], [2]string{kueue + "podset-required-topology", kueue + "podset-preferred-topology"}
	switch cmp.Or(c.podGroups[app], &podGroup{}).apiVersion {
	case fixture.Native:
		l.required = ""
	case fixture.Volcano:
		l.required, l.preferred = "", ""
	case fixture.Coscheduling:
		keys = [2]string{kai + "topology-required-placement", kai + "topology-preferred-placement"}
	}
	for i, level := range [2]string{l.required, l.preferred} {
		if level != "" {
			b.Annotation(keys[i], level)
		}
	}
	if l.sliceSize > 0 {
		b.Annotation(kueue+"podset-slice-required-topology", l.sliceLevel).Annotation(kueue+"podset-slice-size", strconv.Itoa(l.sliceSize))
	}
}

func (c *cluster) showPodGroup(g *podGroup) {
	var spec []string
	if g.disruptAll {
		spec = append(spec, "disruptionMode: {all: {}}")
	}
	if g.reserve > 0 {
		spec = append(spec, fmt.Sprintf("minResources: {cpu: %dm}", g.reserve))
	}
	switch l := c.localities[g.name]; {
	case g.apiVersion == fixture.Native && l.required != "":
		spec = append(spec, "schedulingConstraints: {topology: [{key: "+l.required+"}]}")
	case g.apiVersion == fixture.Volcano && l.required != "":
		spec = append(spec, fmt.Sprintf("networkTopology: {mode: hard, highestTierAllowed: %d}", map[string]int{rackKey: 1, blockKey: 2}[l.required]))
	case g.apiVersion == fixture.Volcano && l.preferred != "":
		spec = append(spec, "networkTopology: {mode: soft}")
	}
	object := fixture.PodGroup(g.apiVersion, g.name, g.min, strings.Join(spec, ", "))
	object.SetNamespace("ns")
	for _, kind := range c.kinds {
		switch resource := kind.Versions[0]; {
		case resource.Resource != "podgroups" || resource.GroupVersion().String() != g.apiVersion:
		case g.deleted:
			kind.Remove(object)
		default:
			kind.Set(object)
		}
	}
}

// putInRack takes a text such as b1/r1, and describes the network by labels and by HyperNodes alike.
func (c *cluster) putInRack(b fixture.NodeBuilder, place string) {
	block, rack, found := strings.Cut(place, "/")
	if !found {
		return
	}
	b.Label(blockKey, block).Label(rackKey, rack)
	add := func(name string, tier int, member, key string) {
		c.hyperNodes[name] = fixture.Custom("topology.volcano.sh/v1alpha1", "HyperNode", name,
			fmt.Sprintf("tier: %d, members: [{type: %s, selector: {labelMatch: {matchLabels: {%s: %s}}}}]", tier, member, key, name))
		c.hyperNodes[name].SetLabels(map[string]string{blockKey: block})
		c.showHyperNode(name)
	}
	add(rack, 1, "Node", rackKey)
	add(block, 2, "HyperNode", blockKey)
}

func (c *cluster) showHyperNode(name string) {
	for _, kind := range c.kinds {
		if kind.Versions[0].Resource == "hypernodes" {
			kind.Set(c.hyperNodes[name])
		}
	}
}

// follow shows a new scheduler all that it would list before it watches pods.
func (c *cluster) follow(kinds []kube.OptionalKind) {
	c.kinds = kinds
	c.showJobs()
	for _, name := range slices.Sorted(maps.Keys(c.hyperNodes)) {
		c.showHyperNode(name)
	}
	for _, name := range slices.Sorted(maps.Keys(c.podGroups)) {
		g := c.podGroups[name]
		g.changedAt, g.reached = time.Now().Add(startTime), g.min
		c.showPodGroup(g)
		for _, object := range g.succeeded {
			c.showFinished(object)
		}
	}
	for _, p := range c.pods {
		p.gated, p.admitted = c.gates(p), time.Time{}
		c.showWorkloadRef(p)
	}
	for _, kind := range kinds {
		switch {
		case kind.Changed == nil:
		case watchesWorkloadRefs(kind) && !c.servesWorkloads:
			kind.Changed(kube.Served{}, kube.ErrNotInstalled)
		default:
			kind.Changed(kube.Served{}, nil) // Without a resource, no status is written.
		}
	}
}

func watchesWorkloadRefs(kind kube.OptionalKind) bool { return kind.FieldSelector == "spec.nodeName=" }

func (c *cluster) showWorkloadRef(p *pod) {
	at := slices.IndexFunc(c.kinds, watchesWorkloadRefs)
	if at < 0 || !c.servesWorkloads || p.node != "" {
		return
	}
	object := untyped(p.object)
	if name := c.workloadRefs[p.object.Labels[stemKey]]; name != "" {
		must(unstructured.SetNestedField(object.Object, name, "spec", "workloadRef", "name"))
	}
	c.kinds[at].Trim(object)
	c.kinds[at].Set(object)
}

func (c *cluster) showFinished(pod *v1.Pod) {
	for _, kind := range c.kinds {
		if strings.HasPrefix(kind.FieldSelector, "status.phase") {
			object := untyped(pod)
			kind.Trim(object)
			kind.Set(object)
		}
	}
}

func untyped(pod *v1.Pod) *unstructured.Unstructured {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	must(err)
	return &unstructured.Unstructured{Object: content}
}

// enrol is for a pod that has just been created.
func (c *cluster) enrol(p *pod) {
	name := p.object.Labels[yunikorn+"app-id"]
	p.locality, p.podGroup = c.localities[name], c.podGroups[name]
	if rank, err := strconv.Atoi(p.object.Labels[rankKey]); err == nil && p.locality.sliceSize > 0 {
		p.slice = 1 + rank/p.locality.sliceSize
	}
	if g := p.podGroup; g != nil {
		g.changedAt = time.Now()
		p.readPodGroup()
	}
	p.gated = c.gates(p)
	c.showWorkloadRef(p)
}

// gates reports whether a scheduler that first sees a pod now cannot take it in.
func (c *cluster) gates(p *pod) bool {
	return (p.podGroup != nil && p.podGroup.deleted) || c.workloadRefs[p.object.Labels[stemKey]] != ""
}

// readPodGroup puts a PodGroup in the terms of task groups. One that is deleted asks for nothing.
func (p *pod) readPodGroup() {
	g := p.podGroup
	p.taskGroups, p.disruptAll = []fixture.TaskGroup{{Name: quorumGroup, MinMember: g.min}}, g.disruptAll && !g.deleted
	if g.deleted {
		p.taskGroups[0].MinMember = 0
	}
	if p.object.Annotations[yunikorn+"task-group-name"] == "" {
		p.taskGroup = quorumGroup
	}
}

// finish is for a pod that has ended by itself.
func (c *cluster) finish(p *pod, phase v1.PodPhase) {
	object := p.object.DeepCopy()
	object.Status.Phase, c.finished[object.Name] = phase, object
	if g := p.podGroup; g != nil {
		if phase == v1.PodSucceeded {
			g.succeeded = append(g.succeeded, object)
		}
		c.showFinished(object)
	}
}
