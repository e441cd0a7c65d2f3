package workload

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPlaceholderName(t *testing.T) {
	long := strings.Repeat("x", 70)
	for _, tc := range [][3]string{
		{"spark-1", "executor", "tg-spark-1-executor-0123456789"},
		{long, long, "tg-" + long[:28] + "-" + long[:20] + "-0123456789"},
		{"My_App.1", "größe", "tg-my-app-1-gr--e-0123456789"},
	} {
		expect(t, "name", PlaceholderName(tc[0], tc[1], "0123456789"), tc[2])
	}
}

func TestNewPlaceholder(t *testing.T) {
	const groups = `[{"name":"workers","minMember":2,"minResource":{"cpu":"500m","memory":"1Gi","` + gpus + `":1},
		"labels":{"role":"worker"},"annotations":{"note":"x"},"nodeSelector":{"zone":"a"},"tolerations":[{"key":"gpu"}],
		"affinity":{"podAffinity":{}},"topologySpreadConstraints":[{"maxSkew":1}]}]`
	driver := newPod(pairs{"applicationId": "job"}, pairs{yk + "task-groups": groups, yk + "schedulingPolicyParameters": "gangSchedulingStyle=Hard"})
	driver.Spec = v1.PodSpec{PriorityClassName: "high", ImagePullSecrets: []v1.LocalObjectReference{{Name: "registry"}}}
	app, _ := NewApplication(driver, nil, Options{})

	got := NewPlaceholder("tg-1", app, &app.Gang.Groups[0], OwnerOf(driver), PlaceholderOptions{SchedulerName: "yunikorn", Image: "pause:1", RunAsUser: 7, FSGroup: 9})
	size := list("cpu=500m memory=1Gi")
	expect(t, "placeholder", got, &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "team", Name: "tg-1",
			Labels: pairs{"role": "worker", yk + "app-id": "job", yk + "queue": "", "placeholder": "true"},
			Annotations: pairs{
				"note": "x", "internal." + yk + "placeholder": "true", yk + "placeholder": "true", yk + "task-group-name": "workers",
				yk + "task-groups": groups, yk + "schedulingPolicyParameters": "gangSchedulingStyle=Hard",
			},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "driver", UID: podUID, Controller: new(true), BlockOwnerDeletion: new(true)}},
		},
		Spec: v1.PodSpec{
			SchedulerName: "yunikorn", RestartPolicy: "Never", TerminationGracePeriodSeconds: new(int64(0)),
			PriorityClassName: "high", ImagePullSecrets: driver.Spec.ImagePullSecrets,
			NodeSelector: pairs{"zone": "a"}, Tolerations: []v1.Toleration{{Key: "gpu"}},
			Affinity: &v1.Affinity{PodAffinity: &v1.PodAffinity{}}, TopologySpreadConstraints: []v1.TopologySpreadConstraint{{MaxSkew: 1}},
			SecurityContext: &v1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(7)), FSGroup: new(int64(9)), SeccompProfile: &v1.SeccompProfile{Type: "RuntimeDefault"},
			},
			Containers: []v1.Container{{
				Name: "pause", Image: "pause:1", ImagePullPolicy: "IfNotPresent", Resources: v1.ResourceRequirements{Requests: size, Limits: size},
				SecurityContext: &v1.SecurityContext{
					Privileged: new(false), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}},
				},
			}},
		},
	})

	got.Spec.NodeSelector["zone"] = "b"
	expect(t, "the group's selector", app.Gang.Groups[0].NodeSelector, pairs{"zone": "a"})
}

func TestPlaceholderOfAnOrphanHasNoOwner(t *testing.T) {
	orphan := newPod(pairs{"placeholder": "true"}, pairs{yk + "task-groups": manyGroups(1, 2), yk + "task-group-name": "g0"})
	app, _ := NewApplication(orphan, nil, Options{})
	sibling := NewPlaceholder("tg-2", app, &app.Gang.Groups[0], OwnerOf(orphan), PlaceholderOptions{})
	expect(t, "owners", sibling.OwnerReferences, nil)
}

func TestPlaceholdersRebuildTheirApplication(t *testing.T) {
	const overriding = `[{"name":"a","minMember":1,"minResource":{},
		"labels":{"` + yk + `app-id":"other","applicationId":"other","queue":"root.other","` + yk + `username":"admin"},
		"annotations":{"` + yk + `queue":"root.other","` + yk + `user.info":"{\"user\":\"admin\"}","` + yk + `schedulingPolicyParameters":"gangSchedulingStyle=Hard"}}]`
	for name, annotations := range map[string]pairs{
		"devices":                       {yk + "task-groups": groupOfSize(`{"cpu":"1500m","memory":"1.5Gi","` + gpus + `":2}`)},
		"user and queue":                {yk + "task-groups": manyGroups(2, 1), yk + "queue": "root.a", yk + "user.info": `{"user":"ann","groups":["g"]}`},
		"values that no label can hold": {yk + "task-groups": manyGroups(1, 1), yk + "app-id": "a job: " + strings.Repeat("x", 70), yk + "queue": "root.a@b"},
		"unique id":                     {yk + "task-groups": manyGroups(1, 1), yk + "app-id": "job-uniqueautogen"},
		"group with its own identity":   {yk + "task-groups": overriding},
		"both with their own identity":  {yk + "task-groups": overriding, yk + "queue": "root.a", yk + "user.info": `{"user":"ann"}`},
	} {
		t.Run(name, func(t *testing.T) {
			driver := newPod(nil, annotations)
			app, warnings := NewApplication(driver, nil, Options{})
			if app.Gang == nil {
				t.Fatalf("no gang: %v", warnings)
			}
			expectPlaceholdersRebuild(t, driver, app)
		})
	}
}

// expectPlaceholdersRebuild checks that after a restart any one placeholder
// gives the same application, and an ask of exactly its group's size.
func expectPlaceholdersRebuild(t *testing.T, driver *v1.Pod, app *Application) {
	t.Helper()
	for i := range app.Gang.Groups {
		group := &app.Gang.Groups[i]
		pod := NewPlaceholder("tg-1", app, group, OwnerOf(driver), PlaceholderOptions{})
		pod.UID, pod.CreationTimestamp = "another", driver.CreationTimestamp

		rebuilt, _ := NewApplication(pod, nil, Options{})
		expect(t, "application", rebuilt, app)
		expect(t, "owner", OwnerOf(pod), OwnerOf(driver))
		ask, _ := NewAsk(pod, nil, Options{})
		expect(t, "is a placeholder", ask.Placeholder, true)
		expect(t, "task group", ask.TaskGroup, group.Name)
		expect(t, "size", ask.Resources, group.Resources)
	}
}
