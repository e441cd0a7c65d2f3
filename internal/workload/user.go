package workload

import (
	"cmp"
	"encoding/json"
	"errors"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/config/forcore"
)

// DefaultUser owns the applications whose pods name no user.
const DefaultUser = "nobody"

// UserInfo is the JSON value of AnnotationUserInfo.
type UserInfo struct {
	User   string   `json:"user"`
	Groups []string `json:"groups,omitempty"`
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

// UserOf returns whom a pod names, as Kubernetes spells them.
func UserOf(pod *v1.Pod) UserInfo { return readUser(pod, new(warnings)) }

func readUser(pod *v1.Pod, w *warnings) UserInfo {
	text := pod.Annotations[AnnotationUserInfo]
	if text == "" {
		return UserInfo{User: cmp.Or(pod.Labels[labelUsername], DefaultUser)}
	}
	info, err := ParseUserInfo(text)
	if err != nil {
		w.addf("Annotation %s is malformed, so the user is %q with no groups: %v", AnnotationUserInfo, DefaultUser, err)
		return UserInfo{User: DefaultUser}
	}
	if info.User == "" {
		w.addf("Annotation %s names no user, so the user is %q", AnnotationUserInfo, DefaultUser)
		info.User = DefaultUser
	}
	return info
}

// writeUser gives a pod the user and groups of an [Application], whatever the
// pod said before. It writes their names as Kubernetes spells them.
func writeUser(pod *v1.Pod, inCore UserInfo) {
	info := UserInfo{User: forcore.Original(inCore.User), Groups: forcore.OriginalGroups(inCore.Groups)}
	if info.User == DefaultUser && len(info.Groups) == 0 {
		delete(pod.Annotations, AnnotationUserInfo)
		delete(pod.Labels, labelUsername)
		return
	}
	pod.Annotations[AnnotationUserInfo] = info.String()
}
