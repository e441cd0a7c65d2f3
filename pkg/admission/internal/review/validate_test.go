package review

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/config"
)

func TestConfigMaps(t *testing.T) {
	const (
		good   = "partitions: [{name: default, queues: [{name: root}]}]"
		second = "partitions: [{name: default, queues: [{name: root}]}, {name: other, queues: [{name: root}]}]"
		bad    = "partitions: [{name: default, queues: [{name: root, queues: [{name: a}, {name: a}]}]}]"
	)
	badDuration := settings{"service.volumeBindTimeout": "10"}
	for name, c := range map[string]struct {
		namespace, name            string
		defaults, overrides, given settings
		denial, warning            string
	}{
		"good queues":        {given: settings{"queues.yaml": good}},
		"nothing":            {},
		"bad queues":         {given: settings{"queues.yaml": bad}, denial: "queues.yaml: line 1: queue root.a"},
		"a bad value":        {given: badDuration, denial: "service.volumeBindTimeout"},
		"an unknown key":     {given: settings{"service.clusterID": "a"}, warning: "service.clusterId"},
		"a restart-only key": {given: settings{"service.clusterId": "a"}, warning: "needs a restart"},
		"a new partition":    {given: settings{"queues.yaml": second}, warning: "will not reload this: queues.yaml"},
		"another ConfigMap":  {name: "settings", given: badDuration},
		"another namespace":  {namespace: "team", given: badDuration},
		"the other map picks the file": {
			defaults: settings{"service.policyGroup": "night"}, given: settings{"night.yaml": bad}, denial: "night.yaml",
		},
		"a default that is overridden": {name: config.DefaultsName, overrides: settings{"queues.yaml": good}, given: settings{"queues.yaml": bad}},
		"a default that is uncovered":  {defaults: settings{"queues.yaml": bad}, overrides: settings{"queues.yaml": good}, denial: "queues.yaml"},
		"mending one of two bad maps": {
			defaults: badDuration, overrides: settings{"queues.yaml": bad}, given: settings{"queues.yaml": good}, warning: "still has this fault",
		},
		"a second fault": {defaults: badDuration, given: settings{"queues.yaml": bad}, denial: "queues.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(nil)
			w.configMaps = configMaps{config.DefaultsName: {Data: c.defaults}, config.OverridesName: {Data: c.overrides}}
			candidate := v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(c.name, config.OverridesName)}, Data: c.given}
			r := request{kind: "/ConfigMap", namespace: cmp.Or(c.namespace, ownNamespace), object: must(json.Marshal(candidate))(t)}
			expectText(t, w.review(t, ValidatePath, r), c.denial, c.warning)
		})
	}
}

func queuesNamed(names ...string) settings {
	return settings{"queues.yaml": "partitions: [{name: default, queues: [{name: " + strings.Join(names, "}, {name: ") + "}]}]"}
}

// changeOverrides reviews a change to yunikorn-configs, or for nil its deletion.
func (w *world) changeOverrides(t *testing.T, data settings) *admissionv1.AdmissionResponse {
	t.Helper()
	r := request{kind: "/ConfigMap", namespace: ownNamespace}
	r.old = must(json.Marshal(v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: config.OverridesName}, Data: w.configMaps[config.OverridesName].Data}))(t)
	if data != nil {
		r.object = must(json.Marshal(v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: config.OverridesName}, Data: data}))(t)
	}
	return w.review(t, ValidatePath, r)
}

func TestImpactOnRunningWork(t *testing.T) {
	const removed = "queue root.a would be removed"
	unreadable := errors.New("no answer")
	for name, c := range map[string]struct {
		defaults, given settings
		queuesErr       error
		denial, warning string
	}{
		"the queue stays":                     {given: queuesNamed("a")},
		"the queue goes":                      {given: queuesNamed("b"), warning: removed},
		"a refused change":                    {given: queuesNamed("b", "b"), denial: "queue root.b"},
		"a deletion":                          {warning: removed},
		"a deletion that leaves the defaults": {defaults: queuesNamed("a", "b")},
		"a deletion that uncovers a fault":    {defaults: queuesNamed("b", "b"), warning: "would refuse what is left of the configuration: queues.yaml"},
		"unreadable queues":                   {given: queuesNamed("b"), queuesErr: unreadable, warning: "cannot tell what this change would do to running work: no answer"},
		"unreadable queues and the same file": {given: queuesNamed("a", "b"), queuesErr: unreadable},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(nil)
			w.configMaps = configMaps{config.DefaultsName: {Data: c.defaults}, config.OverridesName: {Data: queuesNamed("a", "b")}}
			w.queues, w.queuesErr = []api.QueueStatus{{Path: "root.a", WaitingJobs: 1}}, c.queuesErr
			expectText(t, w.changeOverrides(t, c.given), c.denial, c.warning)
		})
	}
}

func TestWarningsFitTheAPIServersLimit(t *testing.T) {
	const count, limit = 500, 4096
	w := newWorld(nil)
	var names []string
	for i := range count {
		names = append(names, fmt.Sprint("q", i))
		w.queues = append(w.queues, api.QueueStatus{Path: "root." + names[i], WaitingJobs: 1})
	}
	w.configMaps = configMaps{config.OverridesName: {Data: queuesNamed(names...)}}
	warnings := w.changeOverrides(t, nil).Warnings
	shown := len(warnings) - 1
	if length := len(strings.Join(warnings, "")); length > limit || shown < 10 || !strings.HasPrefix(warnings[shown], fmt.Sprint(count-shown, " more")) {
		t.Errorf("the warnings have %d characters: %q", length, warnings)
	}
}
