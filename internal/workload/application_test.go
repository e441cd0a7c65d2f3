package workload

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestApplicationID(t *testing.T) {
	long := strings.Repeat("n", 63)
	for name, tc := range map[string]struct {
		namespace           string
		labels, annotations pairs
		unique, noUID       bool
		want                string
	}{
		"label first":             {labels: pairs{yk + "app-id": "a", "applicationId": "c"}, annotations: pairs{yk + "app-id": "b"}, want: "a"},
		"then annotation":         {labels: pairs{yk + "app-id": "", "applicationId": "c"}, annotations: pairs{yk + "app-id": "b"}, want: "b"},
		"then applicationId":      {labels: pairs{"applicationId": "c", "spark-app-selector": "d"}, want: "c"},
		"then Spark's label":      {labels: pairs{"spark-app-selector": "d"}, unique: true, want: "d"},
		"generated":               {namespace: "team", want: "yunikorn-team-autogen"},
		"no namespace":            {want: "yunikorn-default-autogen"},
		"generated and cut":       {namespace: long, want: "yunikorn-" + long[:54]},
		"unique":                  {namespace: long, unique: true, want: long[:26] + "-" + podUID},
		"unique, before its UID":  {namespace: "team", unique: true, noUID: true, want: "team-uniqueautogen"},
		"suffix, in any setting":  {annotations: pairs{yk + "app-id": "job-uniqueautogen"}, want: "job-" + podUID},
		"suffix, only at the end": {labels: pairs{"applicationId": "a-uniqueautogen-b"}, want: "a-uniqueautogen-b"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := newPod(tc.labels, tc.annotations)
			if pod.Namespace = tc.namespace; tc.noUID {
				pod.UID = ""
			}
			expect(t, "id", ApplicationID(pod, Options{UniqueAppIDs: tc.unique}), tc.want)
		})
	}
}

func TestPodsWithoutAnIDShareOneByUserAndQueue(t *testing.T) {
	id := func(user, queue, label string) string {
		return ApplicationID(newPod(pairs{yk + "app-id": label, "queue": queue}, pairs{yk + "user.info": user}), Options{})
	}
	const ann = `{"user":"ann","groups":["g","h"]}`
	first := id(ann, "root.a", "")
	expect(t, "the id, which must outlast a restart", first, "yunikorn-team-autogen-b1735ef84f163bea")
	expect(t, "with the webhook's label", id(ann, "root.a", "yunikorn-team-autogen"), first)
	expect(t, "in another spelling", id(`{"groups":["h","g"], "user":"ann"}`, "root.A", ""), first)
	expect(t, "with the id itself, as a placeholder has it", id(ann, "root.a", first), first)

	ids := sets.New(first, id(ann, "root.b", ""), id(ann, "", ""), id(`{"user":"bob","groups":["g","h"]}`, "root.a", ""),
		id(`{"user":"ann","groups":["g"]}`, "root.a", ""), id("", "root.a", ""), id("", "", ""))
	expect(t, "distinct ids", ids.Len(), 7)

	admitted := newPod(pairs{"queue": "root.a"}, pairs{yk + "user.info": ann})
	admitted.UID = ""
	expect(t, "the webhook's label", ApplicationID(admitted, Options{}), "yunikorn-team-autogen")
}

// The webhook writes a generated id into a label, and a bad one would get the pod refused.
func TestGeneratedIDIsALabelValue(t *testing.T) {
	for length := 1; length <= validation.DNS1123LabelMaxLength; length++ {
		for _, unique := range []bool{false, true} {
			pod := newPod(nil, nil)
			pod.Namespace, pod.UID = strings.Repeat("n", length), ""
			id := ApplicationID(pod, Options{UniqueAppIDs: unique})
			expect(t, id, validation.IsValidLabelValue(id), nil)
		}
	}
}

func TestNewApplication(t *testing.T) {
	const (
		groups     = `[{"name":"a","minMember":2,"minResource":{"cpu":"1"}}]`
		parameters = "gangSchedulingStyle=Hard placeholderTimeoutInSeconds=30"
		quota      = "namespace.resourcequota"
	)
	for name, tc := range map[string]struct {
		labels, annotations, namespace pairs
		secrets                        []v1.LocalObjectReference
		opts                           Options
		want                           func(*Application)
		warnings                       []Warning
		unusable                       string
	}{
		"bare pod": {},
		"queue label first": {
			labels: pairs{yk + "queue": "root.a", "queue": "root.c"}, annotations: pairs{yk + "queue": "root.b"},
			want: func(a *Application) { a.Queue = "root.a" },
		},
		"then the queue annotation": {
			labels: pairs{"queue": "root.c"}, annotations: pairs{yk + "queue": "root.b"},
			want: func(a *Application) { a.Queue = "root.b" },
		},
		"then the plain queue label": {labels: pairs{"queue": "root.c"}, want: func(a *Application) { a.Queue = "root.c" }},
		"user.info first": {
			labels: pairs{yk + "username": "bob"}, annotations: pairs{yk + "user.info": `{"user":"ann","groups":["g","h"]}`},
			want: func(a *Application) { a.User, a.Groups = "ann", []string{"g", "h"} },
		},
		"names that core refuses": {
			annotations: pairs{yk + "user.info": `{"user":"oidc|77c2","groups":["/eng","staff"]}`},
			want:        func(a *Application) { a.User, a.Groups = "oidc_0x7c_77c2", []string{"/eng", "staff", "_0x2f_eng"} },
		},
		"then the user label": {labels: pairs{yk + "username": "bob"}, want: func(a *Application) { a.User = "bob" }},
		"broken user.info": {
			labels: pairs{yk + "username": "bob"}, annotations: pairs{yk + "user.info": `{"user":"ann","groups":"g"}`},
			warnings: warning(`Annotation ` + yk + `user.info is malformed, so the user is "nobody" with no groups: unexpected string in "groups"`),
		},
		"groups without a user": {
			annotations: pairs{yk + "user.info": `{"groups":["g"]}`},
			want:        func(a *Application) { a.Groups = []string{"g"} },
			warnings:    warning(`Annotation ` + yk + `user.info names no user, so the user is "nobody"`),
		},
		"pull secrets": {
			secrets: []v1.LocalObjectReference{{Name: "a"}, {Name: "b"}},
			want:    func(a *Application) { a.Tags["imagePullSecrets"] = "a,b" },
		},
		"gang": {
			annotations: pairs{yk + "task-groups": groups, yk + "schedulingPolicyParameters": parameters},
			want: func(a *Application) {
				a.Tags[yk+"task-groups"], a.Tags[yk+"schedulingPolicyParameters"] = groups, parameters
				a.Gang = &Gang{Groups: []TaskGroup{{Name: "a", MinMember: 2, Resources: Resources{"vcore": 1000, "pods": 1}}}, Policy: Policy{Hard: true, Timeout: 30 * time.Second}}
			},
		},
		"gangs disabled": {
			annotations: pairs{yk + "task-groups": groups}, opts: Options{DisableGangs: true},
			want: func(a *Application) { delete(a.Tags, yk+"task-groups") },
		},
		"namespace settings": {
			namespace: pairs{
				yk + "namespace.quota": `{"cpu":"2","nvidia.com/gpu":"0"}`, yk + "namespace.max.memory": "1Gi",
				yk + "namespace.guaranteed": `{"memory":" 1Ki "}`, yk + "namespace.maxApps": " 5", yk + "parentqueue": "root.teams",
			},
			want: func(a *Application) {
				a.Tags[quota] = `{"resources":{"nvidia.com/gpu":{"value":0},"vcore":{"value":2000}}}`
				a.Tags["namespace.resourceguaranteed"] = `{"resources":{"memory":{"value":1024}}}`
				a.Tags["namespace.resourcemaxapps"], a.Tags["namespace.parentqueue"] = "5", "root.teams"
			},
		},
		"deprecated quota": {
			namespace: pairs{yk + "namespace.max.cpu": "500m", yk + "namespace.max.memory": "1M"},
			want: func(a *Application) {
				a.Tags[quota] = `{"resources":{"memory":{"value":1000000},"vcore":{"value":500}}}`
			},
		},
		"bad deprecated quota": {
			namespace: pairs{yk + "namespace.max.cpu": "1", yk + "namespace.max.memory": "1GB"},
			unusable:  yk + `namespace.max.memory of namespace "team" cannot be read: "1GB" of "memory" is not a quantity`,
		},
		"bad quota hides the deprecated one": {
			namespace: pairs{yk + "namespace.quota": `{"cpu":"2","memory":"lots"}`, yk + "namespace.max.cpu": "1"},
			unusable:  yk + `namespace.quota of namespace "team" cannot be read: "lots" of "memory" is not a quantity`,
		},
		"quota in numbers": {
			namespace: pairs{yk + "namespace.quota": `{"cpu":1.5,"memory":"1Pi"}`},
			want: func(a *Application) {
				a.Tags[quota] = `{"resources":{"memory":{"value":1125899906842624},"vcore":{"value":1500}}}`
			},
		},
		"quota of no CPU": {
			namespace: pairs{yk + "namespace.quota": `{"cpu":"0"}`, yk + "namespace.guaranteed": `{"cpu":"0"}`},
			want: func(a *Application) {
				a.Tags[quota] = `{"resources":{"maximum-is-zero":{"value":1},"pods":{"value":0},"vcore":{"value":0}}}`
			},
		},
		"quota of no GPU": {
			namespace: pairs{yk + "namespace.quota": `{"nvidia.com/gpu":"0"}`},
			want: func(a *Application) {
				a.Tags[quota] = `{"resources":{"maximum-is-zero":{"value":1},"nvidia.com/gpu":{"value":0}}}`
			},
		},
		"guarantee that is no object": {
			namespace: pairs{yk + "namespace.guaranteed": `["cpu"]`},
			warnings:  warning(`Annotation ` + yk + `namespace.guaranteed of namespace "team" cannot be read: it is not a JSON object of quantities: unexpected array`),
		},
		"negative maxApps": {
			namespace: pairs{yk + "namespace.maxApps": "-1"},
			unusable:  yk + `namespace.maxApps of namespace "team" cannot be read: "-1" is not a count of applications`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := &Application{
				Namespace: "team", User: "nobody", Created: time.Unix(created, 0),
				Tags: pairs{"namespace": "team", yk + "task-groups": "", yk + "schedulingPolicyParameters": ""},
			}
			if tc.want != nil {
				tc.want(want)
			}
			pod := newPod(tc.labels, tc.annotations)
			want.ID = ApplicationID(pod, tc.opts)
			pod.Spec.ImagePullSecrets = tc.secrets
			var ns *v1.Namespace
			if tc.namespace != nil {
				ns = &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Annotations: tc.namespace}}
			}
			got, warnings := NewApplication(pod, ns, tc.opts)
			if tc.unusable != "" {
				expect(t, "why it is unusable", fmt.Sprint(CheckNamespace(ns)), "annotation "+tc.unusable)
				tc.warnings = warning("Annotation " + tc.unusable)
			}
			expect(t, "application", got, want)
			expect(t, "warnings", warnings, tc.warnings)
		})
	}
}
