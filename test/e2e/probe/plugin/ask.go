package plugin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/test/e2e/probe/protocol"
)

// answer is a reply whose body may still be open.
type answer struct {
	protocol.Reply
	body   io.ReadCloser
	hangUp context.CancelFunc
}

func (p probe) call(ctx context.Context, step protocol.Step, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	a, err := p.ask(ctx, step, state, pod, node)
	if err != nil {
		return fwk.AsStatus(err)
	}
	return a.await(ctx)
}

// ask reports a call even if its context has ended, so that the spec sees all.
func (p probe) ask(ctx context.Context, step protocol.Step, state fwk.CycleState, pod *v1.Pod, node string) (*answer, error) {
	call := protocol.Call{Step: step, Pod: pod.Name, UID: pod.UID, Node: node}
	if state != nil {
		if mark, err := state.Read(protocol.PluginName); err == nil {
			call.Cycle = string(mark.(cycle))
		}
	}
	ctx, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	a := &answer{hangUp: hangUp}
	if err := a.fetch(ctx, p.url, call); err != nil {
		hangUp()
		return nil, err
	}
	return a, nil
}

func (a *answer) fetch(ctx context.Context, url string, call protocol.Call) error {
	body, err := json.Marshal(call)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	a.body = response.Body
	return json.NewDecoder(a.body).Decode(&a.Reply)
}

// await waits for the end of the body, and then does as the reply says.
func (a *answer) await(ctx context.Context) *fwk.Status {
	defer a.hangUp()
	defer func() { _ = a.body.Close() }()
	if !a.Deaf {
		defer context.AfterFunc(ctx, a.hangUp)()
	}
	if _, err := io.Copy(io.Discard, a.body); err != nil {
		return fwk.AsStatus(cmp.Or(context.Cause(ctx), err))
	}
	switch a.Outcome {
	case protocol.Error:
		return fwk.NewStatus(fwk.Error, a.Message)
	case protocol.Unschedulable:
		return fwk.NewStatus(fwk.Unschedulable, a.Message)
	case protocol.Unresolvable:
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, a.Message)
	case protocol.Skip:
		return fwk.NewStatus(fwk.Skip)
	case protocol.Panic:
		panic(a.Message)
	default:
		return nil
	}
}
