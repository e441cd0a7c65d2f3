package kube

import (
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// answerLife is long enough for one round of looks, and well short of the pause before the next.
const answerLife = time.Second

// sharedDiscovery asks once for all the kinds that look at an API group together.
// Client-go's cached discovery would read every group of the cluster in each round.
type sharedDiscovery struct {
	server discovery.ServerResourcesInterface

	mu      sync.Mutex
	answers map[schema.GroupVersion]*discovered
}

// discovered is the last answer about one group. Its lock is held while the question is on its way.
type discovered struct {
	sync.Mutex
	list *metav1.APIResourceList
	err  error
	at   time.Time
}

func (d *sharedDiscovery) resources(version schema.GroupVersion) (*metav1.APIResourceList, error) {
	answer := d.answerFor(version)
	asked := time.Now()
	answer.Lock()
	defer answer.Unlock()
	// A failure serves only those who have waited for it, so that a repeat asks again.
	lasts := answerLife
	if answer.err != nil && !apierrors.IsNotFound(answer.err) {
		lasts = 0
	}
	if !asked.Before(answer.at.Add(lasts)) {
		answer.list, answer.err = d.server.ServerResourcesForGroupVersion(version.String())
		answer.at = time.Now()
	}
	return answer.list, answer.err
}

func (d *sharedDiscovery) answerFor(version schema.GroupVersion) *discovered {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.answers[version] == nil {
		d.answers[version] = &discovered{}
	}
	return d.answers[version]
}
