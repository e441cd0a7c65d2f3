package api

import (
	"crypto/sha256"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Queues is the plural of [Queue].
const Queues = "queues"

// RootQueue is the path of the queue that all others are below.
const RootQueue = "root"

// The states of a queue.
const (
	QueueActive   = "Active"
	QueueDraining = "Draining"
)

// Queue shows one queue. Only the scheduler writes it, and it names no job.
type Queue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            QueueStatus `json:"status"`
}

// QueueStatus is a queue's limits, and the totals of the queue and those below it.
type QueueStatus struct {
	Path string `json:"path"`
	// State is Active, or Draining once the queue has left the queue file.
	State string `json:"state"`
	// Dynamic is set if a placement rule has made the queue.
	Dynamic bool `json:"dynamic,omitempty"`

	Guaranteed v1.ResourceList `json:"guaranteed,omitempty"`
	// Max is the least of its own maximum and those above it. The root's is the size of the cluster.
	Max             v1.ResourceList `json:"max,omitempty"`
	MaxApplications int64           `json:"maxApplications,omitempty"`

	Used v1.ResourceList `json:"used,omitempty"`
	// Borrowed is the part of Used that is above Guaranteed, in the resources that it or a sibling's guarantee names.
	Borrowed v1.ResourceList `json:"borrowed,omitempty"`
	// Waiting is what the pods without a node ask for.
	Waiting v1.ResourceList `json:"waiting,omitempty"`

	// A job that has pods both with and without a node counts in both.
	RunningJobs int `json:"runningJobs"`
	WaitingJobs int `json:"waitingJobs"`
	// WaitingSince is when the oldest waiting pod was created.
	WaitingSince *metav1.Time `json:"waitingSince,omitempty"`

	Summary QueueSummary `json:"summary"`
}

// QueueSummary has the amounts as text, since a printer column cannot format a map.
type QueueSummary struct {
	Guaranteed string `json:"guaranteed,omitempty"`
	Max        string `json:"max,omitempty"`
	Used       string `json:"used,omitempty"`
	Waiting    string `json:"waiting,omitempty"`
}

// NewQueue returns the object for a queue.
func NewQueue(status QueueStatus) *Queue {
	return &Queue{
		TypeMeta:   metav1.TypeMeta{APIVersion: GroupVersion, Kind: "Queue"},
		ObjectMeta: metav1.ObjectMeta{Name: QueueName(status.Path)},
		Status:     status,
	}
}

// QueueName returns the name of a queue's object: its path, if that is a legal name. Any other
// path gives "root-", its letters and digits, and a hash. No path starts that way, so the two forms never meet.
func QueueName(path string) string {
	if len(validation.IsDNS1123Subdomain(path)) == 0 {
		return path
	}
	const mostReadable = 100
	words := strings.FieldsFunc(strings.ToLower(path), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	readable, sum := strings.Join(words, "-"), sha256.Sum256([]byte(path))
	return fmt.Sprintf("%s-%x", readable[:min(len(readable), mostReadable)], sum[:10])
}
