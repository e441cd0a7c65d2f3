package core

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/yunikorn-core/pkg/scheduler"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
)

// The uses are read from the source, so that a new one cannot be overlooked.
func TestCoreHasTheFieldsThatWeUse(t *testing.T) {
	owners := map[string]reflect.Type{
		"core":      reflect.TypeFor[scheduler.Scheduler](),
		"partition": reflect.TypeFor[scheduler.PartitionContext](),
		"queue":     reflect.TypeFor[objects.Queue](),
		"app":       reflect.TypeFor[objects.Application](),
		"ask":       reflect.TypeFor[objects.Allocation](),
		"node":      reflect.TypeFor[objects.Node](),
	}
	source, err := os.ReadFile("internals.go")
	if err != nil {
		t.Fatal(err)
	}
	uses := regexp.MustCompile(`\bfield\[(\S+|chan any)\]\((\w+), "(\w+)"\)`).FindAllStringSubmatch(string(source), -1)
	if calls := strings.Count(string(source), "field[") - strings.Count(string(source), "func field["); len(uses) != calls || calls == 0 {
		t.Fatalf("understood %d of the %d calls of field", len(uses), calls)
	}
	for _, use := range uses {
		want, owner, name := strings.Replace(use[1], " any", " interface {}", 1), owners[use[2]], use[3]
		if owner == nil {
			t.Errorf("%s: add the type of %s to this test", use[0], use[2])
		} else if found, ok := owner.FieldByName(name); !ok {
			t.Errorf("%s has no field %s", owner, name)
		} else if found.Type.String() != want && unnamed(found.Type).String() != want {
			t.Errorf("%s.%s is a %s, not a %s", owner, name, found.Type, want)
		}
	}
}

// unnamed sees through the name of a slice type, which core may not export.
func unnamed(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Slice {
		return reflect.SliceOf(t.Elem())
	}
	return t
}
