package devices

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

const cachedPrograms = 256

func schedulerFeatures() feature.Features {
	return feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
}

func newPrograms(features feature.Features) *cel.Cache {
	return cel.NewCache(cachedPrograms, cel.Features{
		EnableConsumableCapacity: features.EnableDRAConsumableCapacity,
		EnableListTypeAttributes: features.EnableDRAListTypeAttributes,
	})
}

// resourceName returns the resource that a DeviceClass is to core.
func resourceName(class string) string {
	return resourcev1.ResourceDeviceClassPrefix + class
}

// class is a DeviceClass with its selectors compiled.
type class struct {
	*resourcev1.DeviceClass
	selectors []cel.CompilationResult
	// unit is what a device costs for being in this class.
	unit workload.Resources
	// compileErr says why the selectors do not compile. Such a class has no devices.
	compileErr error
}

func newClass(object *resourcev1.DeviceClass, programs *cel.Cache) *class {
	c := &class{DeviceClass: object, unit: workload.Resources{resourceName(object.Name): 1}}
	if name := object.Spec.ExtendedResourceName; name != nil {
		c.unit[*name] = 1
	}
	for i, selector := range object.Spec.Selectors {
		if selector.CEL == nil {
			c.compileErr = fmt.Errorf("device class %s: selector %d is of an unknown kind", object.Name, i)
			break
		}
		program := programs.GetOrCompile(selector.CEL.Expression)
		if program.Error != nil {
			c.compileErr = fmt.Errorf("device class %s: selector %d does not compile as CEL: %w", object.Name, i, program.Error)
			break
		}
		c.selectors = append(c.selectors, program)
	}
	return c
}

// selects is false where a selector fails on the device, since the allocator
// would not hand it out under this class either.
func (c *class) selects(driver string, device *resourcev1.Device) (bool, error) {
	if c.compileErr != nil {
		return false, nil
	}
	input := cel.Device{
		Driver:                   driver,
		AllowMultipleAllocations: device.AllowMultipleAllocations,
		Attributes:               device.Attributes,
		Capacity:                 device.Capacity,
	}
	for i, selector := range c.selectors {
		matches, _, err := selector.DeviceMatches(context.Background(), input)
		if err != nil {
			return false, fmt.Errorf("device class %s: selector %d fails on device %s: CEL runtime error: %w", c.Name, i, device.Name, err)
		}
		if !matches {
			return false, nil
		}
	}
	return true, nil
}

// classes holds the DeviceClasses by name.
type classes map[string]*class

// unit returns the least charge for one device of a class, even if the class has been deleted.
func (cs classes) unit(name string) workload.Resources {
	if c := cs[name]; c != nil {
		return c.unit
	}
	return workload.Resources{resourceName(name): 1}
}

// charge returns the charge for one device that is in all of the named classes.
func (cs classes) charge(names []string) workload.Resources {
	var charge workload.Resources
	for _, name := range names {
		charge = charge.Max(cs.unit(name))
	}
	return charge
}

// selecting returns the names of the classes that a device is in.
func (cs classes) selecting(driver string, device *resourcev1.Device) []string {
	var names []string
	for name, c := range cs {
		if selected, _ := c.selects(driver, device); selected {
			names = append(names, name)
		}
	}
	return names
}

// providing returns the class behind an extended resource, or nil. As in
// Kubernetes, the newest of several wins, and then the first by name.
func (cs classes) providing(resource string) *class {
	if name, implicit := strings.CutPrefix(resource, resourcev1.ResourceDeviceClassPrefix); implicit {
		return cs[name]
	}
	var best *class
	for _, c := range cs {
		if c.unit[resource] == 0 {
			continue
		}
		if best == nil || cmp.Or(c.CreationTimestamp.Compare(best.CreationTimestamp.Time), cmp.Compare(best.Name, c.Name)) > 0 {
			best = c
		}
	}
	return best
}

// allocationCharge returns what the devices allocated to a claim cost. A device
// that deviceCharge does not know still counts in the class it was requested from.
func (cs classes) allocationCharge(claim *resourcev1.ResourceClaim, allocation *resourcev1.AllocationResult,
	deviceCharge func(poolID, string) workload.Resources,
) workload.Resources {
	var sum workload.Resources
	for i := range allocation.Devices.Results {
		result := &allocation.Devices.Results[i]
		if ptr.Deref(result.AdminAccess, false) {
			continue
		}
		charge := deviceCharge(poolID{result.Driver, result.Pool}, result.Device)
		if name := requestedClass(claim, result.Request); name != "" {
			charge = charge.Max(cs.unit(name))
		}
		sum = sum.Add(charge)
	}
	return sum
}

// requestedClass resolves an allocation result's "request" or "request/subrequest".
func requestedClass(claim *resourcev1.ResourceClaim, reference string) string {
	name, subName, _ := strings.Cut(reference, "/")
	for _, request := range claim.Spec.Devices.Requests {
		if request.Name != name {
			continue
		}
		if request.Exactly != nil {
			return request.Exactly.DeviceClassName
		}
		for _, sub := range request.FirstAvailable {
			if sub.Name == subName {
				return sub.DeviceClassName
			}
		}
	}
	return ""
}
