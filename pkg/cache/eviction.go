package cache

import (
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/kube"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

const (
	// Overstay is how long a pod may outstay its grace period before nobody counts on its room.
	Overstay = 15 * time.Second
	// undeletableFor is how long a pod that could not be deleted is nobody's victim.
	undeletableFor = 10 * time.Minute
)

var errPreempted = errors.New("the pod was preempted")

// Ending returns the pods that are being deleted and are not stuck, oldest first.
func (c *Cache) Ending() []*Pod {
	var ending []*Pod
	now := c.now()
	for _, p := range c.leaving {
		if p.Node != nil && p.LeavesBy.After(now) {
			ending = append(ending, p)
		}
	}
	return ending
}

// setLeaving keeps the list of the pods that are being deleted in order, since each search for victims reads it.
func (c *Cache) setLeaving(p *Pod, leaving bool) {
	switch at, listed := slices.BinarySearchFunc(c.leaving, p, ByAge); {
	case leaving && !listed:
		c.leaving = slices.Insert(c.leaving, at, p)
	case listed && !leaving:
		c.leaving = slices.Delete(c.leaving, at, at+1)
	}
}

// Preempted reports whether the pod is leaving because Bridle has chosen it as a victim.
func (p *Pod) Preempted() bool { return p.eviction != "" }

// Evict preempts a pod. One that is not bound yet is rolled back if there is still time.
func (c *Cache) Evict(p *Pod, message string) {
	p.eviction = message
	c.terminate(p, c.now().Add(workload.GracePeriod(p.Object)+Overstay))
	if p.State == Binding {
		c.opts.Cancel(p.Key, errPreempted)
	} else {
		c.deleteVictim(p)
	}
}

func (c *Cache) deleteVictim(p *Pod) {
	c.inform(p, "Preempted", p.eviction)
	if owner := metav1.GetControllerOf(p.Object); owner != nil {
		c.opts.Write(kube.Event{
			About: v1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: p.Namespace, Name: owner.Name, UID: owner.UID},
			Type:  v1.EventTypeWarning, Reason: "PodPreempted", Action: "Preempting", Message: fmt.Sprintf("Pod %s: %s", p.Name, p.eviction),
		})
	}
	c.opts.Write(kube.EvictPod{Pod: p.Object, Message: p.eviction, Deadline: c.now().Add(Overstay), Failed: func(err error) {
		if p.State == Running && p.Object.DeletionTimestamp == nil {
			c.Warn(p, "PreemptionFailed", "The pod stays, since it could not be deleted: "+err.Error())
			p.UndeletableUntil = c.now().Add(undeletableFor)
			c.stay(p)
		}
	}})
}

// terminate notes that a pod is being deleted. It keeps its room until it has gone.
func (c *Cache) terminate(p *Pod, by time.Time) {
	if !p.Leaving() && p.Group != nil {
		c.loseFromGang(p)
	}
	c.setLeavesBy(p, by)
	c.setLeaving(p, true)
}

// stay takes back an eviction that has not happened.
func (c *Cache) stay(p *Pod) {
	p.eviction = ""
	c.setLeavesBy(p, time.Time{})
	c.setLeaving(p, false)
	c.retime(p)
	for _, h := range c.holds {
		switch at := slices.Index(h.Awaited, p); {
		case at < 0:
		case p.State == Binding:
			h.Awaited = slices.Delete(h.Awaited, at, at+1)
		default:
			c.changes.units.add(h.Unit)
		}
	}
}

func (c *Cache) setLeavesBy(p *Pod, by time.Time) {
	p.Group.count(p, -1)
	p.LeavesBy = by
	p.Group.count(p, +1)
	c.changes.pods.add(p)
	if p.App != nil {
		c.touch(p)
	}
}
