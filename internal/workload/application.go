package workload

import (
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/bridle-scheduler/bridle/internal/config/forcore"
)

// Application is what the first pod of an application says about it. Later
// pods, and later edits, do not change it.
type Application struct {
	ID        string
	Namespace string
	// Queue is the one requested. If it is empty, placement rules decide.
	Queue string
	// User and Groups are spelled for core; [forcore.Original] gives a name back.
	User   string
	Groups []string
	// Tags are core's application tags, without the one that forces creation.
	Tags    map[string]string
	Created time.Time
	// Gang is nil unless the pod defines valid task groups.
	Gang *Gang
}

// NewApplication reads the application that a pod creates. The pod's namespace
// may be nil. Warnings that concern every pod, such as conflicting ids, are
// left to [NewAsk].
func NewApplication(pod *v1.Pod, ns *v1.Namespace, opts Options) (*Application, []Warning) {
	var w warnings
	user := readUser(pod, &w)
	app := &Application{
		ID:        ApplicationID(pod, opts),
		Namespace: namespaceOf(pod),
		Queue:     queueSources().value(pod),
		User:      forcore.User(user.User),
		Groups:    forcore.Groups(user.User, user.Groups),
		Tags:      applicationTags(pod, opts),
		Created:   pod.CreationTimestamp.Time,
	}
	if ns != nil {
		_ = addNamespaceTags(app.Tags, ns, &w) // CheckNamespace gives the error, for every pod.
	}
	if !opts.DisableGangs {
		var gangWarnings []Warning
		app.Gang, gangWarnings = ParseGang(pod.Annotations)
		w = append(w, gangWarnings...)
	}
	return app, w
}

func applicationTags(pod *v1.Pod, opts Options) map[string]string {
	tags := map[string]string{
		tagAppNamespace:            namespaceOf(pod),
		annotationPolicyParameters: pod.Annotations[annotationPolicyParameters],
	}
	if !opts.DisableGangs {
		tags[AnnotationTaskGroups] = pod.Annotations[AnnotationTaskGroups]
	}
	if secrets := pod.Spec.ImagePullSecrets; len(secrets) > 0 {
		names := make([]string, len(secrets))
		for i, secret := range secrets {
			names[i] = secret.Name
		}
		tags[tagImagePullSecrets] = strings.Join(names, ",")
	}
	return tags
}
