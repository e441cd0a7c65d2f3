package question

import (
	"cmp"
	"testing"
)

func TestMessagesLoseTheNamesOfOtherNamespaces(t *testing.T) {
	c := newCensor(func(namespace string) bool { return namespace != "own" })
	for _, test := range [][2]string{
		{"0/3 nodes are available: 1 Insufficient nvidia.com/gpu, 2 node(s) had untolerated taint(s).", ""},
		{"1 node(s) were held for pod own/web-1, 2 node(s) were held for the gang of PodGroup own/train.", ""},
		{
			"0/3 nodes are available: 1 node(s) were held for pod b/web.1, 2 node(s) were held for the gang of application b/my secret, plan. No preemption: none.",
			"0/3 nodes are available: 1 node(s) were held for a pod in another namespace, 2 node(s) were held for a gang in another namespace. No preemption: none.",
		},
		{
			"1 node(s) were held for the gang of PodGroup own/x, 2 node(s) were held for the gang of PodGroup b/y.",
			"1 node(s) were held for the gang of PodGroup own/x, 2 node(s) were held for a gang in another namespace.",
		},
		{
			"Insufficient cpu. Its hold gave way to b/x, own/y, c/z and 2 more. It does not count on b/w, which did not go.",
			"Insufficient cpu. Its hold gave way to a pod in another namespace, own/y, a pod in another namespace and 2 more. " +
				"It does not count on a pod in another namespace, which did not go.",
		},
		{
			"Preempted by pod b/web of application shop front in queue root.b, to make room on node n1",
			"Preempted by a pod in another namespace in queue root.b, to make room on node n1",
		},
		{"Preempted by pod b/web of application cut sho...", "Preempted by a pod in another namespace"},
		{
			"Preempted by the gang of application b/train in queue root.b, to make room on 2 nodes",
			"Preempted by a gang in another namespace in queue root.b, to make room on 2 nodes",
		},
		{
			"Evicted since pod own/x has outstayed its time limit in room that is held for the gang of PodGroup b/y",
			"Evicted since pod own/x has outstayed its time limit in room that is held for a gang in another namespace",
		},
	} {
		if got, want := c.text(test[0]), cmp.Or(test[1], test[0]); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
