package predicates

import (
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery"
	"k8s.io/kubernetes/pkg/features"
)

// oldestMinor is the oldest Kubernetes 1.x that the framework can emulate.
const oldestMinor = 34

// MatchServer sets the process's feature gates to what the API server offers.
// The plugins would otherwise wait for informers on resources that it lacks.
// It then applies chosen, the value of --feature-gates. Call it before LoadConfig.
func MatchServer(server discovery.DiscoveryInterface, chosen map[string]bool) error {
	info, err := server.ServerVersion()
	if err != nil {
		return fmt.Errorf("asking the API server for its version: %w", err)
	}
	major, minor := info.Major, info.Minor
	if info.EmulationMinor != "" {
		major, minor = info.EmulationMajor, info.EmulationMinor
	}
	served, err := version.ParseGeneric(major + "." + minor)
	if err != nil {
		return fmt.Errorf("reading the API server's version: %w", err)
	}
	if served.LessThan(version.MajorMinor(1, oldestMinor)) {
		return fmt.Errorf("the API server is Kubernetes %s, and Bridle needs 1.%d or later", served, oldestMinor)
	}
	gates := utilfeature.DefaultMutableFeatureGate
	if served.LessThan(gates.EmulationVersion()) {
		if err := gates.SetEmulationVersion(served); err != nil {
			return fmt.Errorf("emulating Kubernetes %s: %w", served, err)
		}
	}
	if err := gates.SetFromMap(chosen); err != nil {
		return fmt.Errorf("--feature-gates, on Kubernetes %s: %w", served, err)
	}
	// A server that has this gate off stores no taints, so honouring them is always right.
	if !gates.Enabled(features.DRADeviceTaints) && !gates.ExplicitlySet(features.DRADeviceTaints) {
		if err := gates.SetFromMap(map[string]bool{string(features.DRADeviceTaints): true}); err != nil {
			return fmt.Errorf("turning on device taints: %w", err)
		}
	}

	resources, err := server.ServerResourcesForGroupVersion(resourcev1.SchemeGroupVersion.String())
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the API server does not serve %s, which Bridle needs", resourcev1.SchemeGroupVersion)
	} else if err != nil {
		return fmt.Errorf("asking the API server for %s: %w", resourcev1.SchemeGroupVersion, err)
	}
	hasTaintRules := slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Name == "devicetaintrules" })
	if !hasTaintRules && gates.Enabled(features.DRADeviceTaintRules) {
		if chosen[string(features.DRADeviceTaintRules)] {
			return fmt.Errorf("--feature-gates: %s needs devicetaintrules of %s, which Kubernetes %s does not serve",
				features.DRADeviceTaintRules, resourcev1.SchemeGroupVersion, served)
		}
		return gates.SetFromMap(map[string]bool{string(features.DRADeviceTaintRules): false})
	}
	return nil
}
