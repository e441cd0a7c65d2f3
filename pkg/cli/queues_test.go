package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bridle-scheduler/bridle/internal/api"
)

func cpus(amount string) v1.ResourceList {
	if amount == "" {
		return nil
	}
	return v1.ResourceList{v1.ResourceCPU: resource.MustParse(amount)}
}

func TestBars(t *testing.T) {
	for _, c := range []struct{ used, borrowed, waiting, guaranteed, most, cluster, want string }{
		{"", "", "", "", "", "20", "[....................]"},
		{"8", "3", "2", "5", "", "20", "[#####+++~~..........]"},
		{"2", "", "1", "5", "10", "20", "[####~~____..........]"},
		{"1m", "", "1m", "", "", "1000", "[#~..................]"},
		{"10", "", "50", "", "10", "20", "[####################]"},
		{"12", "6", "", "6", "10", "20", "[##########++++++++++]"},
		{"10", "", "", "", "1000", "20", "[##########..........]"},
		{"", "", "", "", "0", "20", "[....................]"},
		{"", "", "4", "", "", "0", "[~~~~~~~~~~~~~~~~~~~~]"},
	} {
		q := api.QueueStatus{Used: cpus(c.used), Borrowed: cpus(c.borrowed), Waiting: cpus(c.waiting), Guaranteed: cpus(c.guaranteed), Max: cpus(c.most)}
		if got := bar(q, v1.ResourceCPU, resource.MustParse(c.cluster)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestBranchesOfATreeThatLacksAQueue(t *testing.T) {
	var queues []api.QueueStatus
	for _, path := range []string{"root", "root.a", "root.a.x", "root.a.y", "root.a-b", "root.a-b.z", "root.new.leaf"} {
		queues = append(queues, api.QueueStatus{Path: path, State: "Active"})
	}
	queues[3].State = "Draining"
	var got []string
	for _, b := range branchesOf(queues) {
		got = append(got, b.label, strings.TrimSpace(b.below))
	}
	want := []string{"root", "│", "├─ a", "│  │", "│  ├─ x", "│  │", "│  └─ y (draining)", "│", "└─ a-b", "│", "   └─ z", "", "root.new.leaf", ""}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
