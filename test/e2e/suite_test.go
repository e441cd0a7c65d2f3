// Package e2e_test drives the built programs on the sandbox. docs/sandbox.md
// says how to run the specs and how to write one.
package e2e_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var cluster = harness.Register() //nolint:gochecknoglobals // All files' specs share the process's control plane.

func TestE2E(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Bridle")
}
