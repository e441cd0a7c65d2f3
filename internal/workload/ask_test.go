package workload

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func podTags(labels pairs) pairs {
	tags := pairs{"kubernetes.io/meta/namespace": "team", "kubernetes.io/meta/podName": "driver", "creationTime": "1700000000"}
	for key, value := range labels {
		tags["kubernetes.io/label/"+key] = value
	}
	return tags
}

func pinnedBy(kind string, nodes ...string) func(*v1.Pod) {
	return func(pod *v1.Pod) {
		required := &v1.NodeSelector{}
		for _, node := range nodes {
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, v1.NodeSelectorTerm{
				MatchFields: []v1.NodeSelectorRequirement{{Key: "metadata.name", Operator: v1.NodeSelectorOpIn, Values: []string{node}}},
			})
		}
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind}}
		pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
}

func TestNewAsk(t *testing.T) {
	const (
		marker     = "internal.yunikorn.apache.org/placeholder"
		group      = yk + "task-group-name"
		preemption = yk + "allow-preemption"
	)
	member := func(a *Ask) { a.TaskGroup = "g" }
	placeholder := func(a *Ask) { a.TaskGroup, a.Placeholder = "g", true }
	spared := func(a *Ask) { a.Preemptible = false }

	for name, tc := range map[string]struct {
		labels, annotations, class pairs
		edit                       func(*v1.Pod)
		opts                       Options
		want                       func(*Ask)
		warnings                   []Warning
	}{
		"bare pod":                {},
		"only labels become tags": {labels: pairs{"app": "web"}, annotations: pairs{"note": "secret"}},
		"priority": {
			edit: func(p *v1.Pod) { p.Spec.Priority, p.Spec.PreemptionPolicy = new(int32(-7)), new(v1.PreemptNever) },
			want: func(a *Ask) { a.Priority, a.MayPreempt = -7, false },
		},
		"ids disagree": {
			labels: pairs{yk + "app-id": "a", "applicationId": "a", "spark-app-selector": "c"}, annotations: pairs{yk + "app-id": "b"},
			want:     func(a *Ask) { a.ApplicationID = "a" },
			warnings: warning(`The pod names more than one application id: using "a", ignoring annotation ` + yk + `app-id="b", label spark-app-selector="c"`),
		},
		"queues disagree": {
			labels:   pairs{yk + "queue": "root.a", "queue": "root.b"},
			want:     func(a *Ask) { a.ApplicationID = "yunikorn-team-autogen-fb3906e000b8cf1c" },
			warnings: warning(`The pod names more than one queue: using "root.a", ignoring label queue="root.b"`),
		},

		"pod opts out of preemption": {annotations: pairs{preemption: "false"}, want: spared},
		"class opts out":             {class: pairs{preemption: "false"}, want: spared},
		"pod overrides its class":    {annotations: pairs{preemption: "true"}, class: pairs{preemption: "false"}},
		"inexact value on the pod": {
			annotations: pairs{preemption: "True"}, class: pairs{preemption: "false"}, want: spared,
			warnings: warning(`Annotation ` + preemption + ` is ignored: "True" is not true or false`),
		},
		"inexact value on the class": {
			class:    pairs{preemption: "no"},
			warnings: warning(`Annotation ` + preemption + ` of PriorityClass "low" is ignored: "no" is not true or false`),
		},

		"DaemonSet pod":    {edit: pinnedBy("DaemonSet", "n1", "n2"), want: func(a *Ask) { a.RequiredNode = "n2" }},
		"other pinned pod": {edit: pinnedBy("Job", "n1")},

		"member":                      {annotations: pairs{group: "g"}, want: member},
		"member, gangs disabled":      {annotations: pairs{group: "g"}, opts: Options{DisableGangs: true}},
		"placeholder":                 {annotations: pairs{marker: "true", group: "g"}, want: placeholder},
		"placeholder, gangs disabled": {annotations: pairs{marker: "true", group: "g"}, opts: Options{DisableGangs: true}, want: placeholder},
		"old placeholder annotation":  {annotations: pairs{yk + "placeholder": "1", group: "g"}, want: placeholder},
		"old placeholder label":       {labels: pairs{"placeholder": "True"}, annotations: pairs{group: "g"}, want: placeholder},
		"first marker counts":         {labels: pairs{"placeholder": "true"}, annotations: pairs{marker: "false", group: "g"}, want: member},
		"someone else's label":        {labels: pairs{"placeholder": "logo"}},
		"unreadable marker is passed over": {
			labels: pairs{"placeholder": "true"}, annotations: pairs{marker: "yes", group: "g"}, want: placeholder,
			warnings: gangWarning(`Annotation ` + marker + ` is ignored: "yes" is not true or false`),
		},
		"marker without a group": {
			annotations: pairs{marker: "true"},
			warnings:    gangWarning(`The pod has annotation ` + marker + ` but names no task group, so it is not a placeholder`),
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := &Ask{
				Key: podUID, ApplicationID: "yunikorn-team-autogen", Namespace: "team", Name: "driver", Resources: Resources{"pods": 1},
				Preemptible: true, MayPreempt: true, Created: time.Unix(created, 0),
			}
			if tc.want != nil {
				tc.want(want)
			}
			pod := newPod(tc.labels, tc.annotations)
			if tc.edit != nil {
				tc.edit(pod)
			}
			var class *schedulingv1.PriorityClass
			if tc.class != nil {
				class = &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "low", Annotations: tc.class}}
			}
			got, warnings := NewAsk(pod, class, tc.opts)
			expect(t, "ask", got, want)
			expect(t, "tags", AllocationTags(pod), podTags(tc.labels))
			expect(t, "warnings", warnings, tc.warnings)
		})
	}
}

func TestNewForeign(t *testing.T) {
	for owner, kind := range (pairs{"ReplicaSet": "default", "Node": "static"}) {
		pod := newPod(pairs{"app": "web"}, nil)
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: owner}}
		pod.Spec = v1.PodSpec{NodeName: "n1", Priority: new(int32(3)), Containers: []v1.Container{container("a", "cpu=1")}}
		want := &Ask{
			Key: podUID, Namespace: "team", Name: "driver", Resources: Resources{"vcore": 1000, "pods": 1},
			Priority: 3, Created: time.Unix(created, 0),
		}
		tags := podTags(pod.Labels)
		tags["foreign"] = kind
		expect(t, "tags of a pod of a "+owner, ForeignTags(pod), tags)
		expect(t, "pod of a "+owner, NewForeign(pod), want)
	}
}

func TestFinished(t *testing.T) {
	for phase, want := range map[v1.PodPhase]bool{v1.PodPending: false, v1.PodRunning: false, v1.PodSucceeded: true, v1.PodFailed: true} {
		pod := newPod(nil, nil)
		pod.DeletionTimestamp, pod.Status.Phase = new(metav1.Now()), phase
		expect(t, "terminating in phase "+string(phase), Finished(pod), want)
	}
}
