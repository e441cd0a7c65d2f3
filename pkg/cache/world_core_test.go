package cache

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

// coreModel is core with nodes that never fill up.
type coreModel struct {
	queue   []CoreEffect
	nodes   sets.Set[string]
	pods    map[types.UID]*corePod
	foreign map[types.UID]*workload.Foreign
	apps    sets.Set[*workload.Application]
}

type corePod struct {
	Request
	node string
	// pending is set while its ask waits.
	pending bool
	// released is set on a placeholder that core has given up, and heir if a member waits for that.
	released bool
	heir     types.UID
}

func newCoreModel() coreModel {
	return coreModel{
		nodes:   sets.New[string](),
		pods:    map[types.UID]*corePod{},
		foreign: map[types.UID]*workload.Foreign{},
		apps:    sets.New[*workload.Application](),
	}
}

func (w *world) applyToCore(effect CoreEffect) {
	core := &w.core
	switch e := effect.(type) {
	case SetNode:
		core.nodes.Insert(e.Name)
	case RemoveNode:
		core.nodes.Delete(e.Name)
	case SetForeign:
		core.foreign[e.Key] = e.Foreign
	case Ask:
		if p := core.pods[e.Key]; p != nil && (p.pending || p.node != "") {
			w.t.Fatalf("%s is asked for, but core already has it", e.Key)
		}
		core.apps.Insert(e.Application)
		core.pods[e.Key] = &corePod{Request: e.Request, pending: true}
	case Place:
		core.apps.Insert(e.Application)
		core.pods[e.Key] = &corePod{Request: e.Request, node: e.Node}
	case Resize:
		if p := core.pods[e.Key]; p != nil && (p.node == "" || e.Placed) {
			p.Size = e.Size
		}
	case Rollback:
		core.pods[e.UID].node = ""
		w.completeSwap(core.pods[e.UID])
	case Release:
		w.completeSwap(core.pods[e.UID])
		delete(core.pods, e.UID)
		delete(core.foreign, e.UID)
	case AdmitGang:
		core.apps.Insert(e.Application)
		w.post(GangAnswered{Application: e.Application})
	case EndReservation:
		core.apps.Insert(e.Application)
	case EndApplication:
		core.apps.Delete(e.Application)
		for uid, p := range core.pods {
			if p.Application == e.Application {
				w.t.Fatalf("application %s ends while core has %s", e.Application.ID, uid)
			}
		}
	}
}

// completeSwap lets the member that waited for a placeholder's room be allocated.
func (w *world) completeSwap(placeholder *corePod) {
	if placeholder == nil {
		return
	}
	if member := w.core.pods[placeholder.heir]; member != nil && member.node == "" {
		member.pending = true
		if nodes := sets.List(w.core.nodes); len(nodes) > 0 {
			w.allocate(member, nodes[0])
		}
	}
	placeholder.heir = ""
}

func (w *world) allocate(p *corePod, node string) {
	p.pending, p.node = false, node
	w.attempts[p.Key] = node
	w.post(Allocated{UID: p.Key, Node: node, Size: p.Size})
}

// slotFor returns a placeholder that a pod could replace.
func (core *coreModel) slotFor(member *corePod) *corePod {
	for _, uid := range sortedKeys(core.pods) {
		p := core.pods[uid]
		if !member.Placeholder && p.Placeholder && !p.released && p.node != "" &&
			p.Application == member.Application && p.TaskGroup == member.TaskGroup {
			return p
		}
	}
	return nil
}

func (w *world) releaseFor(member, slot *corePod) {
	slot.released = true
	if member.Size.FitsIn(slot.Size) {
		member.pending, slot.heir = false, member.Key
	}
	w.post(PlaceholderReleased{UID: slot.Key, Replaced: slot.heir != ""})
}

func (w *world) coreProgress() []move {
	var moves []move
	if len(w.core.queue) > 0 {
		moves = append(moves, newMove(func() { w.applyToCore(pop(&w.core.queue)) }, "core applies %T", w.core.queue[0]))
	}
	for _, uid := range sortedKeys(w.core.pods) {
		p := w.core.pods[uid]
		if !p.pending {
			continue
		}
		if slot := w.core.slotFor(p); slot != nil {
			moves = append(moves, newMove(func() { w.releaseFor(p, slot) }, "core releases %s for %s", slot.Key, uid))
			continue
		}
		for _, node := range sets.List(w.core.nodes) {
			moves = append(moves, newMove(func() { w.allocate(p, node) }, "core allocates %s on %s", uid, node))
		}
	}
	for _, uid := range sortedKeys(w.attempts) {
		node := w.attempts[uid]
		moves = append(moves, newMove(func() { w.endAttempt(uid, w.bind(uid, node)) }, "the pipeline binds %s", uid))
	}
	return moves
}

func (w *world) endAttempt(uid types.UID, bound bool) {
	node := w.attempts[uid]
	delete(w.attempts, uid)
	if bound {
		w.post(Bound{UID: uid, Node: node})
	} else {
		w.post(RolledBack{UID: uid, Failure: Failure{Step: StepBind, Node: node, Cause: "refused"}})
	}
}

func (w *world) coreFaults() []move {
	var moves []move
	if len(w.core.queue) > 0 {
		if e, ok := w.core.queue[0].(AdmitGang); ok {
			moves = append(moves, newMove(func() {
				pop(&w.core.queue)
				w.post(GangAnswered{Application: e.Application, Rejection: &Rejection{Reason: "no such queue yet"}})
			}, "core rejects gang %s for now", e.Application.ID))
		}
	}
	for _, uid := range sortedKeys(w.core.pods) {
		p := w.core.pods[uid]
		drop := func(event Event) {
			p.pending = false
			w.post(event)
		}
		if p.pending {
			moves = append(moves,
				newMove(func() { drop(Withdrawn{UID: uid}) }, "%s fits nowhere", uid),
				newMove(func() { drop(Rejected{UID: uid}) }, "core rejects %s for now", uid),
				newMove(func() {
					w.doomed.Insert(uid)
					drop(Rejected{UID: uid, Rejection: Rejection{Final: true}})
				}, "core rejects %s for good", uid))
		} else if p.node != "" {
			moves = append(moves, newMove(func() {
				w.doomed.Insert(uid)
				w.post(Preempted{UID: uid, Message: "preempted"})
			}, "core preempts %s", uid))
		}
	}
	for _, uid := range sortedKeys(w.attempts) {
		moves = append(moves, newMove(func() { w.endAttempt(uid, false) }, "the bind of %s fails", uid))
	}
	return moves
}
