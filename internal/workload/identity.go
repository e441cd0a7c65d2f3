package workload

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// uniqueSuffix stands for the pod's UID where that is not known yet.
	uniqueSuffix = "-uniqueautogen"
	// uniqueNamespaceLength leaves room for a UID in a label value.
	uniqueNamespaceLength = 26
)

// ApplicationID returns the id of the application that a pod belongs to.
//
// The webhook asks about a pod that has no UID yet, and writes the answer into
// a label. A generated id is then incomplete: the scheduler completes it, in the
// same way for a pod with that label as for a pod with no id at all.
func ApplicationID(pod *v1.Pod, opts Options) string {
	shared := sharedID(pod)
	generated := shared
	if opts.UniqueAppIDs {
		generated = prefix(namespaceOf(pod), uniqueNamespaceLength) + uniqueSuffix
	}
	id := cmp.Or(idSources().value(pod), generated)
	switch stem, unique := strings.CutSuffix(id, uniqueSuffix); {
	case pod.UID == "":
		return id
	case id == shared:
		return id + submitterSuffix(pod)
	case unique:
		return stem + "-" + string(pod.UID)
	}
	return id
}

// submitterSuffix keeps apart the pods of a namespace that name no application.
// An application has one user, one set of groups and one queue, so pods that
// differ in any of these would be charged to whoever came first.
func submitterSuffix(pod *v1.Pod) string {
	user, queue := readUser(pod, new(warnings)), strings.ToLower(queueSources().value(pod))
	if user.User == DefaultUser && len(user.Groups) == 0 && queue == "" {
		return ""
	}
	groups := slices.Compact(slices.Sorted(slices.Values(user.Groups)))
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", user.User, groups, queue))
	return fmt.Sprintf("-%x", sum[:8])
}

// LeavesApplicationOpen reports whether a pod has no id but one that is generated, by the webhook or otherwise.
func LeavesApplicationOpen(pod *v1.Pod) bool {
	id := idSources().value(pod)
	return id == "" || id == sharedID(pod) || strings.HasSuffix(id, uniqueSuffix)
}

func sharedID(pod *v1.Pod) string {
	// A label must not end in a dash.
	return strings.TrimRight(prefix("yunikorn-"+namespaceOf(pod)+"-autogen", validation.LabelValueMaxLength), "-")
}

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

// source is a label or an annotation of a pod.
type source struct {
	key     string
	isLabel bool
}

func label(key string) source      { return source{key: key, isLabel: true} }
func annotation(key string) source { return source{key: key} }

func (s source) in(pod *v1.Pod) map[string]string {
	if s.isLabel {
		return pod.Labels
	}
	return pod.Annotations
}

func (s source) value(pod *v1.Pod) string {
	return s.in(pod)[s.key]
}

func (s source) String() string {
	if s.isLabel {
		return "label " + s.key
	}
	return "annotation " + s.key
}

// sources are the places that can hold one setting, highest precedence first.
type sources []source

func idSources() sources {
	return sources{label(KeyApplicationID), annotation(KeyApplicationID), label(LabelApplicationID), label(labelSparkApp)}
}

func queueSources() sources {
	return sources{label(KeyQueue), annotation(KeyQueue), label(LabelQueue)}
}

// value returns the first value that is not empty.
func (ss sources) value(pod *v1.Pod) string {
	for _, s := range ss {
		if value := s.value(pod); value != "" {
			return value
		}
	}
	return ""
}

// check warns if the sources disagree.
func (ss sources) check(pod *v1.Pod, setting string, w *warnings) {
	winner := ss.value(pod)
	var losers []string
	for _, s := range ss {
		if value := s.value(pod); value != "" && value != winner {
			losers = append(losers, s.String()+"="+quote(value))
		}
	}
	if len(losers) > 0 {
		w.addf("The pod names more than one %s: using %s, ignoring %s", setting, quote(winner), strings.Join(losers, ", "))
	}
}

// set makes value the winner. It goes into the first source that can hold it,
// and the sources that would hide it are removed.
func (ss sources) set(pod *v1.Pod, value string) {
	for _, s := range ss {
		if value != "" && (!s.isLabel || len(validation.IsValidLabelValue(value)) == 0) {
			s.in(pod)[s.key] = value
			return
		}
		delete(s.in(pod), s.key)
	}
}

func namespaceOf(pod *v1.Pod) string {
	return cmp.Or(pod.Namespace, v1.NamespaceDefault)
}

// prefix returns the first n bytes of an ASCII text.
func prefix(text string, n int) string {
	return text[:min(len(text), n)]
}
