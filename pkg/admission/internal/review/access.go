package review

import (
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// requester is the sender of a request, with the rules on who may speak for others.
type requester struct {
	authenticationv1.UserInfo
	rules *config.Admission
}

func stampOf(pod *v1.Pod) string {
	return pod.Annotations[workload.AnnotationUserInfo]
}

// stamp records the requester as the creator of a pod that names none.
func (r requester) stamp(pod *v1.Pod) {
	if stampOf(pod) == "" && !r.rules.BypassAuth {
		pod.Annotations[workload.AnnotationUserInfo] = workload.UserInfo{User: r.Username, Groups: r.Groups}.String()
	}
}

// checkStamp returns why the requester may not submit the pod's stamp. Anyone
// may submit their own, or a second pass would deny what the first one wrote.
func (r requester) checkStamp(pod *v1.Pod) error {
	if stampOf(pod) == "" || r.rules.BypassAuth {
		return nil
	}
	info, err := workload.ParseUserInfo(stampOf(pod))
	switch {
	case info.User == r.Username && sets.New(info.Groups...).Equal(sets.New(r.Groups...)) && err == nil:
		return nil
	case !r.trusted():
		return fmt.Errorf("user %.200q is not allowed to set annotation %s: leave it out, and the pod runs as its creator",
			r.Username, workload.AnnotationUserInfo)
	case err != nil:
		return fmt.Errorf(`annotation %s must have the form {"user":"name","groups":["group"]}: %w`, workload.AnnotationUserInfo, err)
	}
	return nil
}

func (r requester) isController() bool {
	return r.rules.SystemUsers.Match(r.Username)
}

func (r requester) trusted() bool {
	return r.rules.TrustControllers && r.isController() ||
		r.rules.ExternalUsers.Match(r.Username) ||
		slices.ContainsFunc(r.Groups, r.rules.ExternalGroups.Match)
}
