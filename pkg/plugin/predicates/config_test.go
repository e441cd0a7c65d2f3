package predicates

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

const (
	header       = emptyConfig + "\n"
	gatedPlugins = "plugins: {multiPoint: {enabled: [{name: Gate}], disabled: [{name: DefaultPreemption}]}}"
)

func profileOptions(gate string) ProfileOptions {
	return ProfileOptions{Name: "yunikorn", Gate: gate, VolumeBindTimeout: time.Minute, First: []string{"First"}, Last: []schedulerconfig.Plugin{{Name: "Last"}}}
}

func load(t *testing.T, file, gate string) []schedulerconfig.KubeSchedulerProfile {
	t.Helper()
	cfg, err := LoadConfig([]byte(file), profileOptions(gate))
	if err != nil {
		t.Fatalf("%q: %v", file, err)
	}
	return cfg.Profiles
}

// traits are what LoadConfig decides about a profile.
type traits struct {
	name                              string
	first, last, preempts             bool
	scoresFit, scoresImages, balances bool
	bindTimeout                       int64
	spread                            schedulerconfig.PodTopologySpreadConstraintsDefaulting
}

func traitsOf(profile schedulerconfig.KubeSchedulerProfile) traits {
	var enabled []string
	for _, plugin := range profile.Plugins.MultiPoint.Enabled {
		enabled = append(enabled, plugin.Name)
	}
	got := traits{
		name:         profile.SchedulerName,
		first:        enabled[0] == "First",
		last:         enabled[len(enabled)-1] == "Last",
		preempts:     slices.Contains(enabled, names.DefaultPreemption),
		scoresFit:    !slices.Contains(profile.Plugins.Score.Disabled, schedulerconfig.Plugin{Name: names.NodeResourcesFit}),
		scoresImages: slices.Contains(enabled, names.ImageLocality),
		balances:     slices.Contains(enabled, names.NodeResourcesBalancedAllocation),
	}
	for _, c := range profile.PluginConfig {
		switch args := c.Args.(type) {
		case *schedulerconfig.VolumeBindingArgs:
			got.bindTimeout = args.BindTimeoutSeconds
		case *schedulerconfig.PodTopologySpreadArgs:
			got.spread = args.DefaultingType
		}
	}
	return got
}

func defaultTraits() traits {
	return traits{name: "yunikorn", first: true, last: true, bindTimeout: 60, spread: schedulerconfig.ListDefaulting}
}

func TestLoadConfigFitsTheProfile(t *testing.T) {
	for profile, change := range map[string]func(*traits){
		"":                     func(*traits) {},
		"schedulerName: other": func(*traits) {},
		"plugins: {multiPoint: {disabled: [{name: Last}]}}":                                        func(w *traits) { w.last = false },
		"plugins: {score: {enabled: [{name: ImageLocality}]}}":                                     func(w *traits) { w.scoresImages = true },
		"pluginConfig: [{name: VolumeBinding, args: {bindTimeoutSeconds: 5}}]":                     func(w *traits) { w.bindTimeout = 5 },
		"pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]": func(w *traits) { w.scoresFit = true },
	} {
		want := defaultTraits()
		change(&want)
		if got := traitsOf(load(t, header+"profiles: [{"+profile+"}]", "")[0]); got != want {
			t.Errorf("{%s}:\n got %+v\nwant %+v", profile, got, want)
		}
	}
}

func TestLoadConfigReadsFilesAsPeopleSaveThem(t *testing.T) {
	const file = header + "profiles:\n  - pluginConfig:\n      - name: VolumeBinding\n        args:\n          bindTimeoutSeconds: 5\n"
	for saved, clean := range map[string]string{
		"":           header,
		"\ufeff\r\n": header,
		"\ufeff" + strings.ReplaceAll(file, "\n", "\r\n"): file,
	} {
		if !reflect.DeepEqual(load(t, saved, ""), load(t, clean, "")) {
			t.Errorf("%q does not read like %q", saved, clean)
		}
	}
}

func TestLoadConfigInPluginModePutsOursFirstAndLeavesTheOthers(t *testing.T) {
	profiles := load(t, header+"profiles: [{schedulerName: kubeScheduler}, {schedulerName: batch, "+gatedPlugins+"}]", "Gate")
	ours := defaultTraits()
	ours.name = "batch"
	kubeScheduler := traits{name: "kubeScheduler", preempts: true, scoresFit: true, scoresImages: true, balances: true, bindTimeout: 600, spread: schedulerconfig.SystemDefaulting}
	if got, want := []traits{traitsOf(profiles[0]), traitsOf(profiles[1])}, []traits{ours, kubeScheduler}; !slices.Equal(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestLoadConfigRefuses(t *testing.T) {
	for _, test := range []struct{ file, gate, want string }{
		{"profiles: [", "", "yaml: line 1"},
		{"apiVersion: kubescheduler.config.k8s.io/v1\nkind: VolumeBindingArgs", "", "VolumeBindingArgs"},
		{header + "profile: []", "", `unknown field "profile"`},
		{header + "podInitialBackoffSeconds: 0", "", "podInitialBackoffSeconds"},
		{header + "extenders: [{filterVerb: filter}]", "", "extenders are not supported"},
		{header + "profiles: [{schedulerName: a}, {schedulerName: b}]", "", "only one is supported"},
		{header + "profiles: [{plugins: {postFilter: {enabled: [{name: DefaultPreemption}]}}}]", "", "DefaultPreemption is not supported"},
		{header + "profiles: [{plugins: {queueSort: {enabled: [{name: Mine}]}}}]", "", "queueSort plugin Mine is not supported"},
		{header, "Gate", "exactly one must enable Gate"},
		{header + "profiles: [{schedulerName: a, " + gatedPlugins + "}, {schedulerName: b, " + gatedPlugins + "}]", "Gate", "exactly one must enable Gate"},
		{header + "profiles: [{plugins: {multiPoint: {enabled: [{name: Gate}]}}}]", "Gate", "leaves DefaultPreemption on beside Gate"},
	} {
		if _, err := LoadConfig([]byte(test.file), profileOptions(test.gate)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got %v, want an error with %q", test.file, err, test.want)
		}
	}
}
