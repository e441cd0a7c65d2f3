package controlplane

import (
	"runtime/debug"

	"k8s.io/apimachinery/pkg/version"
	"k8s.io/component-base/compatibility"
)

// stampedRegistry makes /version name the release of Kubernetes that is linked
// in. Upstream's build sets it with linker flags; without them it is a
// placeholder that kubectl and Helm cannot parse.
type stampedRegistry struct {
	compatibility.ComponentGlobalsRegistry
}

func (r stampedRegistry) EffectiveVersionFor(component string) compatibility.EffectiveVersion {
	if effective := r.ComponentGlobalsRegistry.EffectiveVersionFor(component); effective != nil {
		return stampedVersion{effective}
	}
	return nil
}

type stampedVersion struct{ compatibility.EffectiveVersion }

func (v stampedVersion) Info() *version.Info {
	info := v.EffectiveVersion.Info()
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "k8s.io/kubernetes" {
				info.GitVersion, info.GitCommit = module.Version, ""
			}
		}
	}
	return info
}
