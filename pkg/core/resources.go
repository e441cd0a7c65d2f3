package core

import (
	"github.com/apache/yunikorn-core/pkg/common/resources"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

func toSI(amounts workload.Resources) *si.Resource {
	resource := &si.Resource{Resources: make(map[string]*si.Quantity, len(amounts))}
	for name, amount := range amounts {
		resource.Resources[name] = &si.Quantity{Value: amount}
	}
	return resource
}

func toCore(amounts workload.Resources) *resources.Resource {
	resource := &resources.Resource{Resources: make(map[string]resources.Quantity, len(amounts))}
	for name, amount := range amounts {
		resource.Resources[name] = resources.Quantity(amount)
	}
	return resource
}

// fromCore keeps zeros, which mean something in a limit.
func fromCore(resource *resources.Resource) workload.Resources {
	if resource == nil {
		return nil
	}
	amounts := make(workload.Resources, len(resource.Resources))
	for name, amount := range resource.Resources {
		amounts[name] = int64(amount)
	}
	return amounts
}
