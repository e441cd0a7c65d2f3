package config

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap/zapcore"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func compile(expressions ...string) (p Patterns) {
	for _, expression := range expressions {
		p = append(p, regexp.MustCompile(expression))
	}
	return p
}

// Each value differs from its default and from its neighbours, so a key bound to the wrong field shows.
func TestKeysSetTheirFields(t *testing.T) {
	const filtering, access = "admissionController.filtering.", "admissionController.accessControl."
	for key, tc := range map[string]struct {
		text, normal string
		want         func(*Config)
	}{
		"service.clusterId":                         {" east\n", "east", func(c *Config) { c.ClusterID = "east" }},
		"service.policyGroup":                       {"teams", "teams", func(c *Config) { c.PolicyGroup = "teams" }},
		"service.enableConfigHotRefresh":            {" fAlse\r\n", "false", func(c *Config) { c.HotRefresh = false }},
		"service.schedulerNames":                    {"b, a,,b", "b,a", func(c *Config) { c.SchedulerNames = []string{"b", "a"} }},
		"service.nodeSelector":                      {"pool = batch", "pool=batch", func(c *Config) { c.NodeSelector = labels.Set{"pool": "batch"}.AsSelector() }},
		"service.nodeInstanceTypeNodeLabelKey":      {"type", "type", func(c *Config) { c.InstanceTypeLabel = "type" }},
		"service.volumeBindTimeout":                 {"90s", "1m30s", func(c *Config) { c.VolumeBindTimeout = 90 * time.Second }},
		"service.disableGangScheduling":             {"\ufeffTRUE", "true", func(c *Config) { c.DisableGangScheduling = true }},
		"service.placeholderImage":                  {"pause:1", "pause:1", func(c *Config) { c.Placeholder.Image = "pause:1" }},
		"service.placeholderRunAsUser":              {"010", "10", func(c *Config) { c.Placeholder.RunAsUser = 10 }},
		"service.placeholderRunAsGroup":             {"2", "2", func(c *Config) { c.Placeholder.RunAsGroup = 2 }},
		"service.placeholderFsGroup":                {"3", "3", func(c *Config) { c.Placeholder.FSGroup = 3 }},
		"service.respectDisruptionBudgets":          {"1", "true", func(c *Config) { c.RespectDisruptionBudgets = true }},
		"service.backfill":                          {"0", "false", func(c *Config) { c.Backfill = false }},
		"service.holdTimeout":                       {"300s", "5m0s", func(c *Config) { c.HoldTimeout = 5 * time.Minute }},
		"service.preferences":                       {"F", "false", func(c *Config) { c.Preferences = false }},
		"service.nodePenalty":                       {"0", "0s", func(c *Config) { c.NodePenalty = 0 }},
		"service.leaderElection":                    {"true", "true", func(c *Config) { c.LeaderElection = true }},
		"service.leaseDuration":                     {"2s", "2s", func(c *Config) { c.LeaseDuration = 2 * time.Second }},
		"service.auditInterval":                     {"3s", "3s", func(c *Config) { c.AuditInterval = 3 * time.Second }},
		"service.stallTimeout":                      {"4s", "4s", func(c *Config) { c.StallTimeout = 4 * time.Second }},
		"kubernetes.qps":                            {"-1", "-1", func(c *Config) { c.QPS = -1 }},
		"kubernetes.burst":                          {"5", "5", func(c *Config) { c.Burst = 5 }},
		"event.trackingEnabled":                     {" False ", "false", func(*Config) {}},
		"health.checkInterval":                      {"", "30s", func(*Config) {}},
		"admissionController.webHook.amServiceName": {"hook", "hook", func(c *Config) { c.Admission.ServiceName = "hook" }},
		filtering + "generateUniqueAppId":           {"true", "true", func(c *Config) { c.UniqueAppIDs, c.Admission.UniqueAppIDs = true, true }},
		filtering + "processNamespaces":             {"^a$, b,", "^a$,b", func(c *Config) { c.Admission.ProcessNamespaces = compile("^a$", "b") }},
		filtering + "bypassNamespaces":              {"", "", func(c *Config) { c.Admission.BypassNamespaces = nil }},
		filtering + "labelNamespaces":               {"a", "a", func(c *Config) { c.Admission.LabelNamespaces = compile("a") }},
		filtering + "noLabelNamespaces":             {"a", "a", func(c *Config) { c.Admission.NoLabelNamespaces = compile("a") }},
		access + "bypassAuth":                       {"true", "true", func(c *Config) { c.Admission.BypassAuth = true }},
		access + "trustControllers":                 {"false", "false", func(c *Config) { c.Admission.TrustControllers = false }},
		access + "systemUsers":                      {"a", "a", func(c *Config) { c.Admission.SystemUsers = compile("a") }},
		access + "externalUsers":                    {"a", "a", func(c *Config) { c.Admission.ExternalUsers = compile("a") }},
		access + "externalGroups":                   {"a", "a", func(c *Config) { c.Admission.ExternalGroups = compile("a") }},
	} {
		want := mustLoad(t, nil)
		tc.want(want)
		want.Extra[key] = tc.normal
		got, warnings, err := Load(nil, configMap(pairs{key: tc.text}))
		expect(t, key, findings(warnings, err), "")
		expect(t, key, got, want)
	}
}

func TestPatternsAreUnanchored(t *testing.T) {
	p := compile("^kube-system$", "dev")
	expect(t, "matches", []bool{p.Match("kube-system"), p.Match("my-dev-1"), p.Match("kube-system-2"), Patterns(nil).Match("")}, []bool{true, true, false, false})
}

func TestRefusedValues(t *testing.T) {
	for _, tc := range [][3]string{
		{"service.volumeBindTimeout", "10", "must be a duration with a unit, such as 30s or 10m"},
		{"service.holdTimeout", "0", "must be above zero"},
		{"service.leaseDuration", "1s", "must be at least 2s"},
		{"service.leaderElection", "yes", "must be true or false"},
		{"kubernetes.burst", "1,000", "must be a whole number"},
		{"kubernetes.burst", "0", "must be at least 1"},
		{"service.placeholderRunAsUser", "99999999999999999999", "must be at most 2147483647"},
		{"service.clusterId", "a]b", `must not contain "]"`},
		{"service.schedulerNames", ",", "must list at least one name"},
		{"service.placeholderImage", "pause 3", "must be an image reference, without spaces"},
		{"event.ringBufferCapacity", "100000001", "must be at most 100000000, because core allocates it at once"},
		{"admissionController.filtering.generateUniqueAppId", "maybe", "must be true or false"},
	} {
		got, warnings, err := Load(nil, configMap(pairs{tc[0]: tc[1]}))
		expect(t, tc[0], got, nil)
		expect(t, tc[0], findings(warnings, err), fmt.Sprintf("%s: %q: %s", tc[0], tc[1], tc[2]))
	}
}

func TestKeysThatOnlyWarn(t *testing.T) {
	for _, tc := range [][3]string{
		{"service.volumeBindTimout", "1m", "unknown key; the nearest known key is service.volumeBindTimeout"},
		{"bypassAuth", "true", "unknown key; the nearest known key is admissionController.accessControl.bypassAuth"},
		{"queues.yml", withQueue(), "unknown key; the nearest known key is queues.yaml"},
		{"service.schedulingInterval", "anything", "has no effect in Bridle"},
		{"log.level", "verbose", `"verbose": must be debug, info, warn, error, dpanic, panic, fatal, or -1 to 5; ignored`},
	} {
		got, warnings, err := Load(nil, configMap(pairs{tc[0]: tc[1]}))
		expect(t, tc[0], findings(warnings, err), "warning: "+tc[0]+": "+tc[2])
		want := mustLoad(t, nil)
		got.Extra, want.Extra = nil, nil
		expect(t, tc[0], got, want)
	}
}

// Core shows its extra configuration on the REST API.
func TestCoreGetsNoUnknownKey(t *testing.T) {
	got := mustLoad(t, pairs{"ldap.password": "secret", "other.yaml": "a: b", "event.maxStreams": "7", "log.level": "info"})
	expect(t, "extra configuration", got.Extra, pairs{"event.maxStreams": "7", "log.level": "INFO"})
}

func TestBadValueOfACoreKeyIsRefusedUnlessStored(t *testing.T) {
	const fault = `event.requestCapacity: "many": must be a whole number; the default is "1000"`
	cm := configMap(pairs{"event.requestCapacity": "many"})
	_, warnings, err := Load(nil, cm)
	expect(t, "new", findings(warnings, err), fault)
	stored, warnings, err := LoadStored(nil, cm)
	expect(t, "stored", findings(warnings, err), "warning: "+fault+tolerated)
	expect(t, "value", stored.Extra["event.requestCapacity"], "1000")
}

func TestBadExpressionWidensNothing(t *testing.T) {
	const filtering, access = "admissionController.filtering.", "admissionController.accessControl."
	cm := configMap(pairs{
		filtering + "processNamespaces": "(", filtering + "labelNamespaces": "^a$,(", filtering + "bypassNamespaces": "^a$,(", filtering + "noLabelNamespaces": "(",
		access + "systemUsers": "(", access + "externalUsers": "(,^a$", access + "externalGroups": "^a$,*",
	})
	c, warnings := LoadForAdmission(nil, nil, cm)
	_, _, err := Load(nil, cm)
	expect(t, "what the webhook logs, and what a change is refused for", findings(nil, err), Refusal(warnings).Error())
	expect(t, "faults", len(warnings), 7)

	a := c.Admission
	var got []string
	for _, list := range []Patterns{a.ProcessNamespaces, a.LabelNamespaces, a.BypassNamespaces, a.NoLabelNamespaces, a.SystemUsers, a.ExternalUsers, a.ExternalGroups} {
		got = append(got, fmt.Sprint(list.Match("a"), len(list) == 0 || list.Match("system:serviceaccount:kube-system:b")))
	}
	expect(t, "matches", got, []string{"false false", "true false", "true true", "true true", "false false", "false false", "true false"})
}

func TestFindingsAreBounded(t *testing.T) {
	data := pairs{}
	for i := range 1000 {
		data[fmt.Sprint("key", i)] = ""
	}
	_, warnings, _ := Load(nil, configMap(data))
	expect(t, "warnings past the first 100", warnings[100:], []Warning{{Message: "only the first 100 are listed"}})
}

func TestLogLevels(t *testing.T) {
	type levels = map[string]zapcore.Level
	for name, tc := range map[string]struct {
		data, extra pairs
		levels      levels
		findings    string
	}{
		"core's scheduler is quiet by default": {levels: levels{"core.scheduler": 1}, extra: pairs{"log.core.scheduler.level": "WARN"}},
		"but follows a parent that is set":     {data: pairs{"log.core.level": "0"}, levels: levels{"core": 0}, extra: pairs{"log.core.level": "INFO"}},
		"names in any case, numbers clamped": {
			data:   pairs{"log.level": " Error\n", "log.shim.level": "-9", "log.shim.cache.level": "300", "log.admission.level": ""},
			levels: levels{"": 2, "shim": -1, "shim.cache": 5},
			extra:  pairs{"log.level": "ERROR", "log.shim.level": "DEBUG", "log.shim.cache.level": "FATAL"},
		},
		"misspelt logger": {
			data: pairs{"log.level": "info", "log.shin.level": "debug"}, levels: levels{"": 0, "shin": -1}, extra: pairs{"log.level": "INFO", "log.shin.level": "DEBUG"},
			findings: `warning: log.shin.level: no logger's name starts with "shin"; the nearest is shim`,
		},
	} {
		got, warnings, err := Load(nil, configMap(tc.data))
		expect(t, name, findings(warnings, err), tc.findings)
		expect(t, name, got.LogLevels, tc.levels)
		expect(t, name, got.Extra, tc.extra)
	}
}

func TestMerge(t *testing.T) {
	const id = "service.clusterId"
	type files = map[string][]byte
	half := gzipped(strings.Repeat("#", 8<<20+1))
	for name, tc := range map[string]struct {
		defaults, overrides *v1.ConfigMap
		want                pairs
		findings            string
	}{
		"no ConfigMaps": {},
		"key by key": {
			defaults: configMap(pairs{id: "a", "kubernetes.qps": "5"}), overrides: configMap(pairs{id: "b"}), want: pairs{id: "b", "kubernetes.qps": "5"},
		},
		"gzip beats data of its own map": {
			overrides: &v1.ConfigMap{Data: pairs{"queues.yaml": "broken: ["}, BinaryData: files{"queues.yaml.GZ": gzipped(withQueue())}},
			want:      pairs{"queues.yaml": withQueue()},
		},
		"but not of a later one": {
			defaults: &v1.ConfigMap{BinaryData: files{id + ".gz": []byte("corrupt")}}, overrides: configMap(pairs{id: "b"}), want: pairs{id: "b"},
		},
		"UTF-16, which kubectl stores as binary": {overrides: &v1.ConfigMap{BinaryData: files{id: []byte("\xff\xfea\x00\r\x00\n\x00")}}, want: pairs{id: "a"}},
		"not gzip": {
			overrides: &v1.ConfigMap{BinaryData: files{"queues.yaml.gz": []byte(withQueue())}}, findings: "queues.yaml.gz: is not gzip data: gzip: invalid header",
		},
		"gzip cut short": {
			overrides: &v1.ConfigMap{BinaryData: files{"queues.yaml.gz": gzipped(withQueue())[:30]}}, findings: "queues.yaml.gz: cannot be read: unexpected EOF",
		},
		"the limit is for all keys together": {
			overrides: &v1.ConfigMap{BinaryData: files{"queues.yaml.gz": half, "z.gz": half}}, findings: "z.gz: is past the limit of 16 MiB for a configuration",
		},
	} {
		got, warnings, err := Load(tc.defaults, tc.overrides)
		expect(t, name, findings(warnings, err), tc.findings)
		if tc.findings == "" {
			expect(t, name, got, mustLoad(t, tc.want))
		}
	}
}

func TestReload(t *testing.T) {
	const rootLimit = "partitions: [{queues: [{name: root, maxapplications: 5}]}]"
	const second = "- name: gpu\n  queues: [{name: root}]\n"
	for name, tc := range map[string]struct {
		before, after pairs
		// want loads as the configuration in force afterwards. It is nil if the reload is refused.
		want     pairs
		findings string
	}{
		"keys and queues": {
			after: pairs{"service.nodePenalty": "5s", "queues.yaml": withQueue()}, want: pairs{"service.nodePenalty": "5s", "queues.yaml": withQueue()},
		},
		"deleted ConfigMap": {before: pairs{"log.level": "debug", "queues.yaml": withQueue()}, want: pairs{}},
		"restart-only key": {
			before:   pairs{"service.policyGroup": "a"},
			after:    pairs{"a.yaml": withQueue(), "log.level": "debug"},
			want:     pairs{"service.policyGroup": "a", "a.yaml": withQueue(), "log.level": "debug"},
			findings: `warning: service.policyGroup: needs a restart to become "queues"; it stays "a"`,
		},
		"another spelling is no change": {after: pairs{"service.volumeBindTimeout": "600s"}, want: pairs{"service.volumeBindTimeout": "10m"}},
		"hot refresh off": {
			before: pairs{hotRefreshKey: "false"}, after: pairs{"queues.yaml": "broken: ["}, want: pairs{hotRefreshKey: "false"},
			findings: "warning: service.enableConfigHotRefresh: is false, so changes wait for a restart",
		},
		"hot refresh off, no change": {before: pairs{hotRefreshKey: "false"}, after: pairs{hotRefreshKey: "false"}, want: pairs{hotRefreshKey: "false"}},
		"every bad key is named": {
			after:    pairs{"service.nodePenalty": "-1s", "queues.yaml": "partitions: 1", "log.level": "debug"},
			findings: "service.nodePenalty: \"-1s\": must be at least 0s\nqueues.yaml: line 1: expected a list, with \"- \" before each item",
		},
		"dropped partition": {
			before: pairs{"queues.yaml": withQueue() + second}, after: pairs{"queues.yaml": withQueue()},
			findings: `queues.yaml: the partitions cannot change from ["default" "gpu"] to ["default"] without a restart`,
		},
		"the root's maxapplications": {
			after: pairs{"queues.yaml": rootLimit}, want: pairs{"queues.yaml": rootLimit},
			findings: "warning: queues.yaml: maxapplications of root needs a restart to become 5; it stays 0",
		},
		"another resolver": {
			after: pairs{"queues.yaml": withQueue() + "  usergroupresolver: {type: os}"}, want: pairs{"queues.yaml": withQueue() + "  usergroupresolver: {type: os}"},
			findings: `warning: queues.yaml: usergroupresolver needs a restart to become "os"; it stays ""`,
		},
	} {
		running := mustLoad(t, tc.before)
		got, warnings, err := running.Reload(nil, configMap(tc.after))
		expect(t, name, findings(warnings, err), tc.findings)
		var want *Config
		if tc.want != nil {
			want = mustLoad(t, tc.want)
		}
		expect(t, name, got, want)
		expect(t, name+": the old value", running, mustLoad(t, tc.before))
	}
}

func TestReloadToleratesOnlyTheFaultsInForce(t *testing.T) {
	const fault = `queue root.a: "ann, bob": what follows the space is read as groups; list users without spaces`
	stored := withQueue("submitacl: ann, bob")
	running, _, err := LoadStored(nil, configMap(pairs{"queues.yaml": stored}))
	if err != nil {
		t.Fatal(err)
	}
	next, warnings, err := running.Reload(nil, configMap(pairs{"queues.yaml": "# Moved down\n" + stored}))
	expect(t, "the same fault", findings(warnings, err), "warning: queues.yaml: line 8: "+fault+tolerated)
	mended, _, _ := next.Reload(nil, configMap(pairs{"queues.yaml": withQueue()}))
	_, warnings, err = mended.Reload(nil, configMap(pairs{"queues.yaml": stored}))
	expect(t, "the fault, made again", findings(warnings, err), "queues.yaml: line 7: "+fault)
}

func TestOnlyTheWebhookFollowsUniqueAppIDs(t *testing.T) {
	c := mustLoad(t, nil)
	for range 2 {
		c, _, _ = c.Reload(nil, configMap(pairs{uniqueAppIDsKey: "true"}))
		expect(t, "scheduler and webhook", []bool{c.UniqueAppIDs, c.Admission.UniqueAppIDs}, []bool{false, true})
	}
}
