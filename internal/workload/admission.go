package workload

import (
	"encoding/json"
	"errors"

	v1 "k8s.io/api/core/v1"
)

// NamesApplication reports whether a pod has an application id of its own
// choosing, rather than one that is generated.
func NamesApplication(pod *v1.Pod) bool {
	return idSources().value(pod) != ""
}

// LabelsApplication reports whether a label of the pod names its application.
func LabelsApplication(pod *v1.Pod) bool {
	labelsOnly := new(v1.Pod)
	labelsOnly.Labels = pod.Labels
	return NamesApplication(labelsOnly)
}

// ParseUserInfo reads a value of AnnotationUserInfo.
func ParseUserInfo(text string) (UserInfo, error) {
	var info UserInfo
	if err := json.Unmarshal([]byte(text), &info); err != nil {
		return UserInfo{}, errors.New(explainJSON(err))
	}
	return info, nil
}

// String returns the value of AnnotationUserInfo for this user.
func (u UserInfo) String() string {
	text, _ := json.Marshal(u) // Strings always encode.
	return string(text)
}
