// Package review decides on admission requests: it routes pods to the
// scheduler, stamps and guards their creator, and checks the configuration.
// What a label, an annotation or a key means is for internal/workload and
// internal/config to say. The package must not write to the API server.
//
// It is not for import from outside Bridle.
package review

import (
	"context"
	"fmt"

	"go.uber.org/zap"
	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/config"
)

// Cluster is what a review reads. An object that does not exist is nil.
type Cluster interface {
	Config() *config.Config
	Namespace(ctx context.Context, name string) (*v1.Namespace, error)
	PriorityClass(ctx context.Context, name string) (*schedulingv1.PriorityClass, error)
	Node(ctx context.Context, name string) (*v1.Node, error)
	// ConfigMap reads from the controller's own namespace.
	ConfigMap(ctx context.Context, name string) (*v1.ConfigMap, error)
	// Queues returns what the scheduler has last written of each queue.
	Queues(ctx context.Context) ([]api.QueueStatus, error)
}

// Reviewer serves the two webhooks.
type Reviewer struct {
	Cluster Cluster
	// Namespace holds the scheduler, the controller and their ConfigMaps.
	Namespace string
	// SchedulerUser is the name under which the scheduler creates placeholders.
	SchedulerUser string
	Log           *zap.Logger
	// Count is called once for each HTTP request.
	Count func(path string, outcome Outcome)
}

// Outcome is how a request ended.
type Outcome string

// Failed means that there was no verdict, so the failure policy decided.
const (
	Admitted Outcome = "admitted"
	Patched  Outcome = "patched"
	Denied   Outcome = "denied"
	Failed   Outcome = "failed"
)

// verdict admits a request unchanged unless it has a denial or a patch.
type verdict struct {
	denial   error
	patch    []jsonpatch.Operation
	warnings []string
}

// A judge returns an error if it cannot tell, which is not the requester's fault.
type judge func(context.Context, *admissionv1.AdmissionRequest) (verdict, error)

func undecodable(what string, err error) verdict {
	return verdict{denial: fmt.Errorf("cannot decode the %s: %.300w", what, err)}
}

func (v verdict) outcome() Outcome {
	switch {
	case v.denial != nil:
		return Denied
	case len(v.patch) > 0:
		return Patched
	}
	return Admitted
}
