package review

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

var errStampChanged = errors.New("annotation " + workload.AnnotationUserInfo + " cannot be changed on an existing pod")

// submission is one request to create or update a pod or a workload.
type submission struct {
	// old is nil on creation.
	pod, old *subject
	by       requester
	scope    scope
	config   *config.Config
}

func (r *Reviewer) mutate(ctx context.Context, req *admissionv1.AdmissionRequest) (verdict, error) {
	path, known := podPath(req.Kind)
	creating := req.Operation == admissionv1.Create
	if !known || !creating && req.Operation != admissionv1.Update {
		return verdict{}, nil
	}
	s := submission{config: r.Cluster.Config()}
	s.by = requester{req.UserInfo, &s.config.Admission}
	var err error
	if s.pod, err = decodeSubject(req.Object.Raw, req.Namespace, path); err != nil {
		return undecodable("object", err), nil
	}
	if !creating {
		if s.old, err = decodeSubject(req.OldObject.Raw, req.Namespace, path); err != nil {
			return undecodable("old object", err), nil
		}
	}
	namespace, err := r.Cluster.Namespace(ctx, req.Namespace)
	if err != nil {
		return verdict{}, fmt.Errorf("read namespace %q: %w", req.Namespace, err)
	}
	s.scope = scopeOf(s.config, req.Namespace, namespace)

	switch isPod := len(path) == 0; {
	case !s.pod.exists, req.Namespace == r.Namespace && s.scope.exempt(s.pod.Pod):
		// No setting may keep Bridle from replacing its own pods.
		return verdict{}, nil
	case isPod && creating && s.by.Username == r.SchedulerUser && workload.IsPlaceholder(s.pod.Pod):
		// It carries its application's user, and is complete as it is.
		return verdict{}, nil
	case isPod && creating:
		return s.createPod(ctx, r.Cluster)
	case isPod:
		return verdict{denial: s.checkPodUpdate()}, nil
	case req.Kind.Kind == "ReplicaSet" && s.by.isController():
		// A Deployment whose ReplicaSet differs from it makes new ones for ever.
		return verdict{}, nil
	}
	return s.submitWorkload(), nil
}

func (s submission) createPod(ctx context.Context, cluster Cluster) (verdict, error) {
	pod := s.pod.Pod
	if err := s.by.checkStamp(pod); err != nil {
		return verdict{denial: err}, nil
	}
	warnings := s.gangWarnings()
	if !s.scope.processed || s.scope.exempt(pod) {
		return verdict{warnings: warnings}, nil
	}

	s.by.stamp(pod)
	if !s.scope.namesScheduler(pod) {
		pod.Spec.SchedulerName = s.config.SchedulerNames[0]
	}
	if s.scope.labelled {
		label(pod, workload.Options{UniqueAppIDs: s.config.Admission.UniqueAppIDs})
		if err := markPreemptible(ctx, pod, cluster); err != nil {
			return verdict{}, err
		}
	}
	return verdict{patch: s.pod.patch(), warnings: warnings}, nil
}

// label names the pod's application, and repeats the labels under their older keys.
func label(pod *v1.Pod, opts workload.Options) {
	if !workload.NamesApplication(pod) {
		pod.Labels[workload.KeyApplicationID] = workload.ApplicationID(pod, opts)
	}
	for key, older := range map[string]string{
		workload.KeyApplicationID: workload.LabelApplicationID,
		workload.KeyQueue:         workload.LabelQueue,
	} {
		if value := pod.Labels[key]; value != "" {
			pod.Labels[older] = value
		}
	}
}

func markPreemptible(ctx context.Context, pod *v1.Pod, cluster Cluster) error {
	class, err := cluster.PriorityClass(ctx, pod.Spec.PriorityClassName)
	if err != nil {
		return fmt.Errorf("read PriorityClass %q: %w", pod.Spec.PriorityClassName, err)
	}
	ask, _ := workload.NewAsk(pod, class, workload.Options{})
	pod.Annotations[workload.AnnotationAllowPreemption] = strconv.FormatBool(ask.Preemptible)
	return nil
}

func (s submission) checkPodUpdate() error {
	pod, old := s.pod.Pod, s.old.Pod
	switch {
	case stampOf(pod) == stampOf(old):
		return nil
	case (s.scope.covers(old) || s.scope.covers(pod)) && !s.scope.exempt(old):
		return errStampChanged
	case !s.scope.namesScheduler(old):
		return nil
	case stampOf(pod) == "" && !s.by.trusted() && !s.config.Admission.BypassAuth:
		// Without a stamp the scheduler would believe the username label.
		return errStampChanged
	}
	// The scheduler may not have read the pod yet, so this is as good as creating it.
	return s.by.checkStamp(pod)
}

// submitWorkload checks a new stamp on update too, because the trusted
// controller that makes the pods passes on whatever the template says.
func (s submission) submitWorkload() verdict {
	template := s.pod.Pod
	if !s.scope.processed && !s.scope.namesScheduler(template) {
		return verdict{}
	}
	// A stamp that could not reach the scheduler before has never been checked.
	checked := s.old != nil && stampOf(s.old.Pod) == stampOf(template) &&
		(s.scope.processed || s.scope.namesScheduler(s.old.Pod))
	if !checked {
		if err := s.by.checkStamp(template); err != nil {
			return verdict{denial: err}
		}
	}
	if s.old == nil && s.scope.covers(template) {
		s.by.stamp(template)
	}
	return verdict{patch: s.pod.patch(), warnings: s.gangWarnings()}
}

func (s submission) gangWarnings() []string {
	if s.config.DisableGangScheduling || !s.scope.reachesScheduler(s.pod.Pod) {
		return nil
	}
	gang, warnings := workload.ParseGang(s.pod.Annotations)
	if gang != nil {
		_, more := gang.Match(&workload.Ask{TaskGroup: s.pod.Annotations[workload.AnnotationTaskGroupName]})
		warnings = append(warnings, more...)
	}
	var messages []string
	for _, warning := range warnings {
		messages = append(messages, warning.Message)
	}
	return messages
}
