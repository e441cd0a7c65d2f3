package kube

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
)

func TestFollowSeesTheDeletionsThatAWatchMissed(t *testing.T) {
	var got []string
	note := func(verb string) func(*v1.Pod) {
		return func(pod *v1.Pod) { got = append(got, verb+" "+string(pod.UID)) }
	}
	pod := func(uid types.UID) *v1.Pod { return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p", UID: uid}} }
	handler := Follow(note("set"), note("remove"))

	handler.OnAdd(pod("a"), false)
	handler.OnUpdate(pod("a"), pod("a"))
	handler.OnUpdate(pod("a"), pod("b"))
	handler.OnDelete(pod("b"))
	handler.OnDelete(toolscache.DeletedFinalStateUnknown{Key: "p", Obj: pod("c")})
	handler.OnDelete(toolscache.DeletedFinalStateUnknown{Key: "p"})
	if want := []string{"set a", "set a", "remove a", "set b", "remove b", "remove c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
