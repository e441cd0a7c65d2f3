package api

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Questions is the plural of [Question].
const Questions = "questions"

// The limits of one question.
const (
	// MaxSubmissionBytes is also in the definition's schema.
	MaxSubmissionBytes = 128 << 10
	MaxTemplates       = 64
	MaxSubmittedPods   = 2000
)

// Question is put by the kubectl plugin, and answered by the leader in its status. Users may
// create, get and delete one but list none, so its name is the secret that keeps its answer private.
type Question struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              QuestionSpec `json:"spec"`
	Status            *Answer      `json:"status,omitempty"`
}

// QuestionSpec has one of Jobs, Why and Fit. With none, it only asks whether a scheduler is there.
type QuestionSpec struct {
	// Asker is whoever has created the object. An admission policy sees to that.
	Asker authenticationv1.UserInfo `json:"asker"`
	Jobs  *JobsQuestion             `json:"jobs,omitempty"`
	Why   *WhyQuestion              `json:"why,omitempty"`
	// Fit is a [Submission] as JSON, since a schema can bound the size of text alone.
	Fit string `json:"fit,omitempty"`
}

// JobsQuestion chooses jobs. A field that is empty chooses all.
type JobsQuestion struct {
	Namespace string `json:"namespace,omitempty"`
	// Queue includes those below it.
	Queue string `json:"queue,omitempty"`
}

// WhyQuestion names a pod, or a job.
type WhyQuestion struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Pod       bool   `json:"pod,omitempty"`
}

// Submission is what a user might create, as admission would leave it.
type Submission struct {
	Templates []Template `json:"templates"`
	// Groups are PodGroups of any kind, and Claims those that do not exist yet.
	Groups         []unstructured.Unstructured        `json:"groups,omitempty"`
	Claims         []resourcev1.ResourceClaim         `json:"claims,omitempty"`
	ClaimTemplates []resourcev1.ResourceClaimTemplate `json:"claimTemplates,omitempty"`
}

// Template is the equal pods of one object.
type Template struct {
	// Source names that object, as in job/train.
	Source   string `json:"source"`
	Replicas int    `json:"replicas"`
	// IndexLabel is the label in which its controller numbers the pods, if it does.
	IndexLabel string `json:"indexLabel,omitempty"`
	Pod        v1.Pod `json:"pod"`
}

// NewQuestion returns the object for a question, whose name must be hard to guess.
func NewQuestion(name string, spec QuestionSpec) *Question {
	return &Question{TypeMeta: metav1.TypeMeta{APIVersion: GroupVersion, Kind: "Question"}, ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
}
