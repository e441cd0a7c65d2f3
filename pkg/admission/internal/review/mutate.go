package review

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	kubejson "k8s.io/apimachinery/pkg/util/json"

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
	case !s.pod.exists, r.isOwnPod(s.pod.Pod, s.scope):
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
	return s.submitWorkload()
}

// isOwnPod reports whether a pod is one of Bridle's, which another scheduler
// must place. Anyone can set their label, so it counts only in Bridle's namespace.
func (r *Reviewer) isOwnPod(pod *v1.Pod, in scope) bool {
	return pod.Namespace == r.Namespace && pod.Labels["app"] == "yunikorn" && !in.namesScheduler(pod)
}

func (s submission) createPod(ctx context.Context, cluster Cluster) (verdict, error) {
	pod := s.pod.Pod
	if err := s.by.checkStamp(pod); err != nil {
		return verdict{denial: err}, nil
	}
	warnings := s.gangWarnings()
	if !s.scope.processed {
		return verdict{warnings: warnings}, nil
	}
	if outside, err := s.needsOtherNode(ctx, cluster); outside || err != nil {
		return verdict{}, err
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
	patch, err := s.pod.patch()
	return verdict{patch: patch, warnings: warnings}, err
}

// needsOtherNode reports whether the pod is a DaemonSet's, for a node outside service.nodeSelector.
// The scheduler would never place it, so it stays with the one that it names.
func (s submission) needsOtherNode(ctx context.Context, cluster Cluster) (bool, error) {
	var whole v1.Pod
	if s.config.NodeSelector.Empty() || s.scope.namesScheduler(s.pod.Pod) || kubejson.Unmarshal(s.pod.raw, &whole) != nil {
		return false, nil
	}
	node, err := cluster.Node(ctx, workload.RequiredNode(&whole))
	if err != nil {
		return false, fmt.Errorf("read the node of a DaemonSet's pod: %w", err)
	}
	return node != nil && !s.config.NodeSelector.Matches(labels.Set(node.Labels)), nil
}

// label names the pod's application, and repeats the labels under their older
// keys. It changes no label that is set: a controller that selects on that label
// would lose the pod, and make new ones without end.
func label(pod *v1.Pod, opts workload.Options) {
	add := func(key, value string) {
		if _, isSet := pod.Labels[key]; !isSet && value != "" {
			pod.Labels[key] = value
		}
	}
	if !workload.NamesApplication(pod) {
		add(workload.KeyApplicationID, workload.ApplicationID(pod, opts))
	}
	add(workload.LabelApplicationID, pod.Labels[workload.KeyApplicationID])
	add(workload.LabelQueue, pod.Labels[workload.KeyQueue])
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
	case s.scope.covers(old) || s.scope.covers(pod):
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

func (s submission) submitWorkload() (verdict, error) {
	template := s.pod.Pod
	if s.old != nil && stampOf(template) == "" && stampOf(s.old.Pod) != "" && !s.config.Admission.BypassAuth {
		// The file that `kubectl replace` sends has never held the stamp.
		template.Annotations[workload.AnnotationUserInfo] = stampOf(s.old.Pod)
	}
	if err := s.checkTemplate(); err != nil {
		return verdict{denial: err}, nil
	}
	// On an update a first stamp would restart the pods, and a Job would refuse it.
	if s.old == nil && s.scope.processed {
		s.by.stamp(template)
	}
	patch, err := s.pod.patch()
	return verdict{patch: patch, warnings: s.gangWarnings()}, err
}

// checkTemplate checks a new stamp on update too, because the trusted
// controller that makes the pods passes on whatever the template says.
func (s submission) checkTemplate() error {
	template := s.pod.Pod
	// A stamp that could not reach the scheduler before has never been checked.
	checked := s.old != nil && stampOf(s.old.Pod) == stampOf(template) && s.scope.reachesScheduler(s.old.Pod)
	if checked || !s.scope.reachesScheduler(template) {
		return nil
	}
	return s.by.checkStamp(template)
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
