package config

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

func TestBadAdmissionKeysWidenNothing(t *testing.T) {
	const filtering, access = "admissionController.filtering.", "admissionController.accessControl."
	const controller = "system:serviceaccount:kube-system:job-controller"
	load := func(cm *v1.ConfigMap) Admission {
		t.Helper()
		c, warnings := LoadForAdmission(nil, nil, cm)
		if len(warnings) == 0 {
			t.Errorf("no warning of %v", cm)
		}
		return c.Admission
	}

	// The commas cut one expression into three, of which the second compiles.
	users := load(configMap(pairs{access + "externalUsers": "^operator$, ^(ada,eve,bob)$"})).ExternalUsers
	expect(t, "operator and steve are trusted", []bool{users.Match("operator"), users.Match("steve")}, []bool{true, false})

	expect(t, "trustControllers: no", load(configMap(pairs{access + "trustControllers": "no"})).TrustControllers, false)

	corrupt := &v1.ConfigMap{BinaryData: map[string][]byte{}}
	for _, key := range []string{filtering + "processNamespaces", filtering + "bypassNamespaces", access + "systemUsers", access + "trustControllers"} {
		corrupt.BinaryData[key+".gz"] = []byte("not gzip")
	}
	a := load(corrupt)
	expect(t, "what corrupt keys allow", map[string]bool{
		"processNamespaces": len(a.ProcessNamespaces) == 0 || a.ProcessNamespaces.Match("team"),
		"bypassNamespaces":  !a.BypassNamespaces.Match("team"),
		"systemUsers":       a.SystemUsers.Match(controller),
		"trustControllers":  a.TrustControllers,
	}, map[string]bool{"processNamespaces": false, "bypassNamespaces": false, "systemUsers": false, "trustControllers": false})
}
