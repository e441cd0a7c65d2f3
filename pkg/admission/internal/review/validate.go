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
)

// configMaps holds the two ConfigMaps by name.
type configMaps map[string]*v1.ConfigMap

func (m configMaps) inOrder() (defaults, overrides *v1.ConfigMap) {
	return m[config.DefaultsName], m[config.OverridesName]
}

func (r *Reviewer) validate(ctx context.Context, req *admissionv1.AdmissionRequest) (verdict, error) {
	if req.Kind.Kind != "ConfigMap" || req.Namespace != r.Namespace ||
		req.Operation != admissionv1.Create && req.Operation != admissionv1.Update {
		return verdict{}, nil
	}
	candidate := new(v1.ConfigMap)
	if err := kubejson.Unmarshal(req.Object.Raw, candidate); err != nil {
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
	return judgeChange(stored, next), nil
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
