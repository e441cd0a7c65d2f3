// Package internal_test holds the order in which the packages may import each
// other, and the list of what other programs may import.
package internal_test

import (
	"go/build"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/bridle-scheduler/bridle/"

// layout lists the places from the top down, as docs/architecture.md does. A place includes the packages under it.
func layout() []string {
	return []string{
		"test",
		"cmd",
		"internal/sandbox",
		"deploy",
		"pkg/shim",
		"pkg/admission",
		"pkg/cli",
		"pkg/question",
		"pkg/report",
		"pkg/cycle",
		"pkg/preempt",
		"pkg/placement",
		"pkg/pipeline",
		"pkg/waiting",
		"pkg/plugin/pluginmode",
		"pkg/plugin/loadaware",
		"pkg/plugin/numa",
		"pkg/plugin/claims",
		"pkg/plugin/predicates",
		"pkg/plugin/store",
		"pkg/core",
		"pkg/cache",
		"pkg/dispatcher",
		"internal/election",
		"internal/kube",
		"internal/metrics",
		"internal/devices",
		"internal/workload",
		"internal/config",
		"internal/api",
		"internal/logging",
		"internal/buildinfo",
	}
}

func rank(dir string) int {
	return slices.IndexFunc(layout(), func(place string) bool { return strings.HasPrefix(dir+"/", place+"/") })
}

// It reads the files itself: with `go list`, a changed import would not end the test's cached result.
func TestImportsPointDown(t *testing.T) {
	unseen := layout()
	visit := func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		pkg, err := build.ImportDir(path.Join("..", dir), 0)
		if len(pkg.GoFiles) == 0 {
			return nil
		}
		if rank(dir) < 0 {
			t.Errorf("%s has no place in the layout", dir)
			return err
		}
		unseen = slices.DeleteFunc(unseen, func(place string) bool { return rank(place) == rank(dir) })
		for _, imported := range pkg.Imports {
			if other, ours := strings.CutPrefix(imported, module); ours && rank(other) < rank(dir) {
				t.Errorf("%s imports %s, which is not below it", dir, other)
			}
		}
		return err
	}
	for _, root := range []string{"cmd", "deploy", "internal", "pkg", "test"} {
		if err := fs.WalkDir(os.DirFS(".."), root, visit); err != nil {
			t.Fatal(err)
		}
	}
	if len(unseen) > 0 {
		t.Errorf("the layout names places that hold no package: %q", unseen)
	}
}
