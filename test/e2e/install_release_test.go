package e2e_test

import (
	"debug/elf"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("An image", Label("install"), func() {
	// What a runtime follows in an OCI index, manifest and configuration.
	type descriptor struct{ Digest string }
	type document struct {
		Manifests, Layers []descriptor
		Config            struct {
			descriptor
			User       string
			Entrypoint []string
		}
	}

	It("holds a static program that serves the webhook", func() {
		if runtime.GOOS != "linux" {
			Skip("only Linux can run an image's program")
		}
		requireTool("make")
		dir := GinkgoT().TempDir()
		Expect(runTool("make", "images", "PROGRAMS=yunikorn-admission-controller", "VERSION=test", "DIST="+dir)).Error().To(Succeed())
		Expect(runTool("tar", "-C", dir, "-xf", filepath.Join(dir, "images", "admission-test-"+runtime.GOARCH+".tar"))).Error().To(Succeed())

		blob := func(d descriptor) string { return filepath.Join(dir, "blobs", strings.Replace(d.Digest, ":", "/", 1)) }
		read := func(file string) (d document) {
			text, err := os.ReadFile(file)
			Expect(err).NotTo(HaveOccurred())
			Expect(json.Unmarshal(text, &d)).To(Succeed())
			return d
		}
		manifest := read(blob(read(filepath.Join(dir, "index.json")).Manifests[0]))
		config := read(blob(manifest.Config.descriptor)).Config
		Expect(config.User).To(Equal("4444:4444"))
		Expect(config.Entrypoint).To(Equal([]string{"/yunikorn-admission-controller"}))

		root := GinkgoT().TempDir()
		Expect(runTool("tar", "-C", root, "-xpzf", blob(manifest.Layers[0]))).Error().To(Succeed())
		Expect(filepath.Join(root, "licenses/github.com/apache/yunikorn-core/NOTICE")).To(BeARegularFile())
		setup := prepareAdmission().withAuthorities()
		setup.Program = filepath.Join(root, config.Entrypoint[0])
		Expect(os.Stat(setup.Program)).To(HaveField("Mode()", os.FileMode(0o755)))
		program, err := elf.Open(setup.Program)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(program.Close)
		Expect(program.Section(".interp")).To(BeNil(), "the image has no dynamic loader")
		setup.start()
	})
})
