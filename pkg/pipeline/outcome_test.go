package pipeline

import (
	"errors"
	"fmt"
	"testing"

	fwk "k8s.io/kube-scheduler/framework"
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
