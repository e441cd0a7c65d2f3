package harness

import (
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// failOnRaces fails the running spec if a program that it starts reports a data race, as one
// built with -race does. The reports go to files, since a program's end and its log are the spec's business.
func failOnRaces() {
	dir := GinkgoT().TempDir()
	GinkgoT().Setenv("GORACE", "atexit_sleep_ms=0 log_path="+filepath.Join(dir, "race"))
	DeferCleanup(func() {
		files, err := os.ReadDir(dir)
		Expect(err).NotTo(HaveOccurred())
		for _, file := range files {
			report, err := os.ReadFile(filepath.Join(dir, file.Name()))
			Expect(err).NotTo(HaveOccurred())
			Fail("a program has a data race:\n" + string(report))
		}
	})
}
