package review

import (
	"cmp"
	"encoding/json"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
