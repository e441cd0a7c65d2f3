package review

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/pkg/admission/internal/impact"
)

// configMaps holds the two ConfigMaps by name.
type configMaps map[string]*v1.ConfigMap

func (m configMaps) inOrder() (defaults, overrides *v1.ConfigMap) {
	return m[config.DefaultsName], m[config.OverridesName]
}

func (r *Reviewer) validate(ctx context.Context, req *admissionv1.AdmissionRequest) (verdict, error) {
	if req.Kind.Kind != "ConfigMap" || req.Namespace != r.Namespace || req.Operation == admissionv1.Connect {
		return verdict{}, nil
	}
	object, deleted := req.Object, req.Operation == admissionv1.Delete
	if deleted {
		object = req.OldObject
	}
	candidate := new(v1.ConfigMap)
	if err := kubejson.Unmarshal(object.Raw, candidate); err != nil {
		return undecodable("object", err), nil
	}
	if !slices.Contains(config.Names(), candidate.Name) {
		return verdict{}, nil
	}
	stored := configMaps{}
	for _, name := range config.Names() {
		var err error
		if stored[name], err = r.Cluster.ConfigMap(ctx, name); err != nil {
			return verdict{}, fmt.Errorf("read ConfigMap %s: %w", name, err)
		}
	}
	next := maps.Clone(stored)
	next[candidate.Name] = candidate
	if deleted {
		delete(next, candidate.Name)
	}
	v := judgeChange(stored, next)
	if deleted && v.denial != nil {
		// Refusing would keep the namespace from being deleted, and the release from being uninstalled.
		v = verdict{warnings: describe("the scheduler would refuse what is left of the configuration: ", reasons(v.denial))}
	}
	if v.denial == nil {
		v.warnings = append(r.warnOfImpact(ctx, stored, next), v.warnings...)
	}
	return v, nil
}

// warnOfImpact says what a change to the queue file would do to running work. If it cannot tell, it says that.
func (r *Reviewer) warnOfImpact(ctx context.Context, stored, next configMaps) []string {
	// Each is nil if a scheduler would not start on it, which judgeChange reports.
	before, _, _ := config.LoadStored(stored.inOrder())
	after, _, _ := config.LoadStored(next.inOrder())
	if after == nil || (before != nil && before.Queues == after.Queues) {
		return nil
	}
	var warnings []string
	queues, err := r.Cluster.Queues(ctx)
	if err == nil {
		warnings, err = impact.Warnings(before, after, queues)
	}
	if err != nil {
		return []string{"cannot tell what this change would do to running work: " + err.Error()}
	}
	return warnings
}

// judgeChange denies a change that adds a fault, and warns of what the
// scheduler would not reload.
func judgeChange(stored, next configMaps) verdict {
	current, _, storedErr := config.Load(stored.inOrder())
	_, warnings, err := config.Load(next.inOrder())
	switch {
	case err != nil && addsFault(storedErr, err):
		return verdict{denial: fmt.Errorf("the scheduler would refuse this configuration: %w", err)}
	case err != nil:
		// Otherwise, with a fault in each ConfigMap, neither could be mended first.
		return verdict{warnings: describe("the configuration still has this fault: ", reasons(err))}
	case current != nil:
		var onReload []config.Warning
		_, onReload, err = current.Reload(next.inOrder())
		onReload = slices.DeleteFunc(onReload, func(w config.Warning) bool { return slices.Contains(warnings, w) })
		warnings = append(warnings, onReload...)
	}
	return verdict{warnings: append(describe("", warnings), describe("a running scheduler will not reload this: ", reasons(err))...)}
}

func addsFault(before, after error) bool {
	known := reasons(before)
	return slices.ContainsFunc(reasons(after), func(f config.Finding) bool { return !slices.ContainsFunc(known, f.Same) })
}

func reasons(err error) config.Refusal {
	refusal, _ := errors.AsType[config.Refusal](err)
	return refusal
}

func describe(prefix string, findings []config.Finding) []string {
	var lines []string
	for _, finding := range findings {
		lines = append(lines, prefix+finding.String())
	}
	return lines
}
