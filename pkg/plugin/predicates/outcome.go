package predicates

import fwk "k8s.io/kube-scheduler/framework"

const mayStillBindKey fwk.StateKey = "bridle/MayStillBind"

type mark struct{}

func (m mark) Clone() fwk.StateData { return m }

// MarkMayStillBind tells Unreserve that a bind request was never answered. The
// pod is unbound now, but that request may yet arrive.
func MarkMayStillBind(state fwk.CycleState) { state.Write(mayStillBindKey, mark{}) }

// MayStillBind reports whether MarkMayStillBind was called.
func MayStillBind(state fwk.CycleState) bool {
	_, err := state.Read(mayStillBindKey)
	return err == nil
}
