package api_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bridle-scheduler/bridle/internal/api"
)

func TestEachQueueHasALegalNameOfItsOwn(t *testing.T) {
	deep := "root" + strings.Repeat(".level", 60)
	owners := map[string]string{}
	for _, path := range []string{
		"root", "root.a-b", "root.a.b", "root.a_b", "root.a:b", "root.a/b", "root.a#b", "root.a@b", "root.a__b", "root.-", "root._", "root.a-", "root.-a",
		"root.@recovery@", "root.alice_dot_smith", "root." + strings.Repeat("x", 64), deep, deep + ".a", deep + ".b", "root." + api.QueueName("root.a_b"),
	} {
		name := api.QueueName(path)
		if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 {
			t.Errorf("%s is named %s: %s", path, name, problems)
		}
		if other, taken := owners[name]; taken {
			t.Errorf("%s and %s are both named %s", other, path, name)
		}
		owners[name] = path
	}
	// People put these names in scripts.
	for name, path := range map[string]string{"root.a-b": "root.a-b", "root-a-b-e02782eeaf5d5e832927": "root.a_b"} {
		if owners[name] != path {
			t.Errorf("%s is named %s, want %s", path, api.QueueName(path), name)
		}
	}
}
