package review

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// Namespace annotations that override the configured lists.
const (
	annotationProcess = "yunikorn.apache.org/namespace.enableYuniKorn"
	annotationLabel   = "yunikorn.apache.org/namespace.generateAppId"
)

// scope is what the configuration says about one namespace.
type scope struct {
	// processed sends the namespace's pods to the scheduler.
	processed bool
	// labelled gives them application ids too.
	labelled       bool
	schedulerNames []string
}

// scopeOf takes a nil namespace as one without annotations.
func scopeOf(cfg *config.Config, name string, namespace *v1.Namespace) scope {
	choose := func(annotation string, include, exclude config.Patterns) bool {
		if namespace != nil {
			if value, ok := namespace.Annotations[annotation]; ok {
				return value == "true"
			}
		}
		return (len(include) == 0 || include.Match(name)) && !exclude.Match(name)
	}
	a := &cfg.Admission
	return scope{
		processed:      choose(annotationProcess, a.ProcessNamespaces, a.BypassNamespaces),
		labelled:       choose(annotationLabel, a.LabelNamespaces, a.NoLabelNamespaces),
		schedulerNames: cfg.SchedulerNames,
	}
}

// covers reports whether a pod's application is known at admission.
func (s scope) covers(pod *v1.Pod) bool {
	return s.processed && (s.labelled || workload.LabelsApplication(pod))
}

func (s scope) namesScheduler(pod *v1.Pod) bool {
	return slices.Contains(s.schedulerNames, pod.Spec.SchedulerName)
}

// reachesScheduler reports whether a pod is the scheduler's once it is admitted.
func (s scope) reachesScheduler(pod *v1.Pod) bool {
	return s.namesScheduler(pod) || s.processed
}
