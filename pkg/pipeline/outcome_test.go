package pipeline

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/bridle-scheduler/bridle/pkg/cache"
)

func TestBlame(t *testing.T) {
	wrapped := func(plugin, cause string) *fwk.Status {
		return fwk.AsStatus(fmt.Errorf("running PreBind plugin %q: %w", plugin, errors.New(cause)))
	}
	said := func(text string) *fwk.Status { return fwk.NewStatus(fwk.Unschedulable, text).WithPlugin("Licence") }
	for name, test := range map[string]struct {
		status        *fwk.Status
		plugin, cause string
	}{
		"an error that the framework wrapped": {wrapped("VolumeBinding", "no volume"), "VolumeBinding", "no volume"},
		"a cause that names another plugin":   {wrapped("Outer", `running Bind plugin "Inner": no`), "Outer", `running Bind plugin "Inner": no`},
		"a name with quotes":                  {wrapped(`a"b`, "no"), `a"b`, "no"},
		"a rejection":                         {said("no seat"), "Licence", "no seat"},
		"a rejection that quotes":             {said(`seat "a": taken`), "Licence", `seat "a": taken`},
		"a stray quote":                       {said(`running late": sorry`), "Licence", `running late": sorry`},
		"an error of no plugin":               {fwk.AsStatus(errors.New("the pod is gone")), "", "the pod is gone"},
		"binders that all skip":               {fwk.NewStatus(fwk.Skip), "", "no plugin would bind the pod"},
	} {
		if plugin, cause := blame(test.status); plugin != test.plugin || cause != test.cause {
			t.Errorf("%s: got %q, %q, want %q, %q", name, plugin, cause, test.plugin, test.cause)
		}
	}
}

func TestAnOverloadedAPIServerIsNoFaultOfTheNode(t *testing.T) {
	for code, want := range map[int]bool{
		http.StatusServiceUnavailable: true, http.StatusTooManyRequests: true, http.StatusGatewayTimeout: true,
		// A webhook that refuses or fails for one node gives these.
		http.StatusForbidden: false, http.StatusInternalServerError: false,
	} {
		answer := apierrors.NewGenericServerResponse(code, http.MethodPost, schema.GroupResource{}, "", "", 0, false)
		failure := (&attempt{ctx: t.Context()}).failure(cache.StepBind, fwk.AsStatus(fmt.Errorf("binding: %w", answer)))
		if failure.Outage != want {
			t.Errorf("status %d is an outage: %t, want %t", code, failure.Outage, want)
		}
	}
}
