package kube

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// countingDiscovery gives one answer to every question.
type countingDiscovery struct {
	discovery.ServerResourcesInterface
	answer error
	asked  int
}

func (c *countingDiscovery) ServerResourcesForGroupVersion(string) (*metav1.APIResourceList, error) {
	c.asked++
	return &metav1.APIResourceList{}, c.answer
}

func TestDiscoveryIsSharedWithinARoundUnlessItFails(t *testing.T) {
	for answer, want := range map[error]int{
		nil: 2,
		apierrors.NewNotFound(schema.GroupResource{}, ""): 2,
		apierrors.NewServiceUnavailable("busy"):           6,
	} {
		synctest.Test(t, func(t *testing.T) {
			server := &countingDiscovery{answer: answer}
			shared := &sharedDiscovery{server: server, answers: map[schema.GroupVersion]*discovered{}}
			for range 2 {
				for range 3 {
					if _, err := shared.resources(schema.GroupVersion{Version: "v1"}); !errors.Is(err, answer) {
						t.Errorf("the answer is %v, want %v", err, answer)
					}
				}
				time.Sleep(lookInterval)
			}
			if server.asked != want {
				t.Errorf("two rounds of three looks that get %v asked %d times, want %d", answer, server.asked, want)
			}
		})
	}
}
