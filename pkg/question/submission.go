package question

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// The plugin sends pods as a dry run has left them, but anyone can write a Question by hand. So
// this file checks all that admission would have, and that could let an asker claim more than its due.

func readSubmission(text string) (*api.Submission, error) {
	var content map[string]any
	submission, err := &api.Submission{}, json.Unmarshal([]byte(text), &content)
	if err = cmp.Or(err, checkQuantities(content)); err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(content, submission)
	}
	if err != nil {
		return nil, fmt.Errorf("the submission cannot be read: %w", err)
	}
	pods := 0
	for _, template := range submission.Templates {
		if pods += min(template.Replicas, api.MaxSubmittedPods+1); template.Replicas < 1 {
			return nil, fmt.Errorf("%.100s has no pods", template.Source)
		}
	}
	if pods > api.MaxSubmittedPods || len(submission.Templates) > api.MaxTemplates {
		return nil, fmt.Errorf("one question may have %d pods, from %d objects", api.MaxSubmittedPods, api.MaxTemplates)
	}
	return submission, nil
}

// checkQuantities refuses an amount that would take hours to parse, before anything does. A label, such as a commit's hash, may look like one.
func checkQuantities(value any) (err error) {
	switch value := value.(type) {
	case string:
		if workload.IsSlowToParse(value) {
			return fmt.Errorf("the amount %.100s is out of range", value)
		}
	case []any:
		for _, item := range value {
			err = cmp.Or(err, checkQuantities(item))
		}
	case map[string]any:
		for key, item := range value {
			if _, nested := item.(map[string]any); !nested || !slices.Contains([]string{"labels", "annotations", "matchLabels", "nodeSelector"}, key) {
				err = cmp.Or(err, checkQuantities(item))
			}
		}
	}
	return err
}

func (s *Server) admit(ctx context.Context, a *asker, submission *api.Submission) error {
	var names []string
	if err := s.onLoop(ctx, func() { names = s.Cycle.Config.SchedulerNames }); err != nil {
		return err
	}
	for i := range submission.Templates {
		template := &submission.Templates[i]
		pod := &template.Pod
		err := a.require(ctx, "create", pod.Namespace)
		if err == nil {
			err = cmp.Or(checkPod(pod, names), a.checkIdentity(pod), s.setPriority(pod))
		}
		if err != nil {
			return fmt.Errorf("%.100s: %w", template.Source, err)
		}
	}
	return nil
}

func checkPod(pod *v1.Pod, schedulerNames []string) error {
	switch {
	case !slices.Contains(schedulerNames, pod.Spec.SchedulerName):
		return fmt.Errorf("its pods would go to the scheduler %.100q; set spec.schedulerName to %s", pod.Spec.SchedulerName, schedulerNames[0])
	case pod.Spec.NodeName != "":
		return errors.New("its pods name their own node, so no scheduler would see them")
	case workload.IsPlaceholder(pod):
		return errors.New("only the scheduler may mark a pod as a placeholder")
	default:
		return nil
	}
}

// checkIdentity keeps the limits and queues of other users from those who could not read them off their pods.
func (a *asker) checkIdentity(pod *v1.Pod) error {
	user := workload.UserOf(pod)
	if a.seesAll || (user.User == a.Username || user.User == workload.DefaultUser) && sets.New(a.Groups...).HasAll(user.Groups...) {
		return nil
	}
	return fmt.Errorf("its pods name the user %.100q, or groups that are not yours; you may ask only for yourself", user.User)
}

func (s *Server) setPriority(pod *v1.Pod) error {
	if pod.Spec.Priority = nil; pod.Spec.PriorityClassName == "" {
		return nil
	}
	class, err := s.Cycle.Host.Informers().Scheduling().V1().PriorityClasses().Lister().Get(pod.Spec.PriorityClassName)
	if err == nil {
		pod.Spec.Priority, pod.Spec.PreemptionPolicy = &class.Value, class.PreemptionPolicy
	}
	return err
}
