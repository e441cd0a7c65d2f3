package workload

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/apache/yunikorn-core/pkg/common/resources"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// expectEvents checks that the API server would take each warning as an event.
func expectEvents(t *testing.T, warnings []Warning) {
	t.Helper()
	for _, w := range warnings {
		if len(w.Message) > 1024 || !utf8.ValidString(w.Message) || strings.ContainsFunc(w.Message, unicode.IsControl) {
			t.Errorf("unfit for an event: %q", w.Message)
		}
	}
}

func FuzzGang(f *testing.F) {
	f.Add(manyGroups(2, 3), "gangSchedulingStyle=Hard placeholderTimeoutInSeconds=30")
	f.Add(groupOfSize(`{"cpu":0.5,"memory":"1.5Gi","`+gpus+`":"1e1"}`), "a=b=c")
	f.Add(groupOfSize(`{"memory":"4e18","vcore":"1"}`), strings.Repeat(strings.Repeat("\x00", 200)+" ", 9))
	f.Add(`[{"name":"a","minMember":1,"minResource":{},"labels":{"queue":"q"},"tolerations":[{"tolerationSeconds":1}]}]`, "")
	f.Fuzz(func(t *testing.T, groups, parameters string) {
		driver := newPod(nil, pairs{yk + "task-groups": groups, yk + "schedulingPolicyParameters": parameters})
		app, warnings := NewApplication(driver, nil, Options{})
		expectEvents(t, warnings)
		if app.Gang == nil {
			return
		}
		total := app.Gang.Total()
		for name, amount := range total {
			if amount <= 0 || amount == math.MaxInt64 {
				t.Errorf("the total of %s is %d", name, amount)
			}
		}
		if total["pods"] > MaxGangMembers || app.Gang.Timeout < 0 {
			t.Errorf("the gang has %d members and a timeout of %s", total["pods"], app.Gang.Timeout)
		}
		expectPlaceholdersRebuild(t, driver, app)
	})
}

func FuzzIdentity(f *testing.F) {
	f.Add("job", "root.a", `{"user":"ann","groups":["g"]}`, "true")
	f.Add("A b-uniqueautogen", "root.a@b", `{"groups":[null,""]}`, "1")
	f.Add("", "", `{"user":"oidc:kim+gpu","groups":["a_0x2b_b","a+b","a+b","system:authenticated"]}`, "")
	f.Add("", "", `{"user":`, "\xff")
	f.Fuzz(func(t *testing.T, id, queue, user, flag string) {
		driver := newPod(pairs{"applicationId": "plain"}, pairs{
			yk + "app-id": id, yk + "queue": queue, yk + "user.info": user, yk + "task-groups": manyGroups(1, 1),
			yk + "allow-preemption": flag, yk + "placeholder": flag,
		})
		app, appWarnings := NewApplication(driver, nil, Options{})
		ask, askWarnings := NewAsk(driver, nil, Options{})
		expectEvents(t, append(appWarnings, askWarnings...))
		if app.ID == "" || app.User == "" || ask.ApplicationID != app.ID {
			t.Errorf("application %q of user %q has an ask of application %q", app.ID, app.User, ask.ApplicationID)
		}
		expect(t, "faults of the placeholder's name", validation.IsDNS1123Label(PlaceholderName(app.ID, queue, "0123456789")), nil)
		expectPlaceholdersRebuild(t, driver, app)
	})
}

func FuzzNamespace(f *testing.F) {
	f.Add(`{"cpu":"2","memory":"4Gi"}`, "1", "10")
	f.Add(`{"cpu":"1n","pods":"0"}`, "9e15", "+3")
	f.Add("", "1e-99", "-1")
	f.Fuzz(func(t *testing.T, quota, cpu, maxApps string) {
		app, warnings := NewApplication(newPod(nil, nil), &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Annotations: pairs{
			yk + "namespace.quota": quota, yk + "namespace.max.cpu": cpu, yk + "namespace.maxApps": maxApps,
		}}}, Options{})
		expectEvents(t, warnings)
		if tag, ok := app.Tags["namespace.resourcequota"]; ok {
			if limit, err := resources.NewResourceFromString(tag); err != nil || !resources.StrictlyGreaterThanZero(limit) {
				t.Errorf("core would ignore the quota %s: %v", tag, err)
			}
		}
		if tag, ok := app.Tags["namespace.resourcemaxapps"]; ok {
			if _, err := strconv.ParseUint(tag, 10, 64); err != nil {
				t.Errorf("core would ignore maxApps: %v", err)
			}
		}
	})
}
