package e2e_test

import (
	"errors"
	"slices"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("The admission controller's certificates", Label("admission"), func() {
	var setup admissionSetup
	BeforeEach(func() { setup = prepareAdmission() })

	bundleOf := func(data map[string][]byte) string {
		return string(slices.Concat(data["cacert1.pem"], data["cacert2.pem"]))
	}
	// registered is empty while the two configurations differ.
	registered := func() string {
		GinkgoHelper()
		mutating := harness.Now(harness.Get[*registrationv1.MutatingWebhookConfiguration](cluster, mutatingWebhooks()))
		validating := harness.Now(harness.Get[*registrationv1.ValidatingWebhookConfiguration](cluster, validatingWebhooks()))
		if bundle := mutating.Webhooks[0].ClientConfig.CABundle; slices.Equal(bundle, validating.Webhooks[0].ClientConfig.CABundle) {
			return string(bundle)
		}
		return ""
	}
	startTwo := func(args ...string) []*sandbox.Admission {
		GinkgoHelper()
		replicas := []*sandbox.Admission{setup.launch(args...), setup.launch(args...)}
		for _, replica := range replicas {
			awaitWebhook(replica)
		}
		return replicas
	}

	It("are agreed on by two replicas that start together", func() {
		replicas := startTwo()
		Expect(strings.Count(replicas[0].Log()+replicas[1].Log(), "Made new certificate authorities")).To(Equal(1))
		Expect(registered()).To(Equal(bundleOf(setup.secret().Data)))
		for _, replica := range replicas {
			Expect(fetchFromWebhook(replica, "/health")).To(Equal("OK"))
		}
	})

	It("come from a Secret that Apache's controller wrote, and only what is due is replaced", func() {
		written := apacheAuthorities(4096, 100, 280)
		setup.writeSecret(written)
		before := setup.secret()
		setup.start().Kill()
		Expect(setup.secret()).To(Equal(before))
		Expect(registered()).To(Equal(bundleOf(written)))

		due := apacheAuthorities(2048, 80)
		written["cacert1.pem"], written["cakey1.pem"], written["other"] = due["cacert1.pem"], due["cakey1.pem"], []byte("kept")
		setup.writeSecret(written)
		setup.start()
		renewed := setup.secret().Data
		Expect(renewed).To(HaveLen(len(written)))
		for key := range written {
			Expect(slices.Equal(renewed[key], written[key])).To(Equal(!strings.HasSuffix(key, "1.pem")), key)
		}
		Expect(registered()).To(Equal(bundleOf(renewed)))
	})

	It("are renewed without dropping a request", func() {
		setup.withAuthorities()
		replicas := startTwo("--fail-closed")
		// The API server keeps its connection, so each replica is also asked on a new one.
		request := func() error {
			_, err := tryAdmission(cluster.Namespace, unroutedPod("p"))
			for _, replica := range replicas {
				_, fetchErr := fetchFromWebhook(replica, "/health")
				err = errors.Join(err, fetchErr)
			}
			return err
		}
		renew := func(how string, begin func()) {
			GinkgoHelper()
			By(how)
			before := registered()
			begin()
			Eventually(func() (bool, error) {
				if err := request(); err != nil {
					return false, StopTrying("a request was dropped").Wrap(err)
				}
				now := registered()
				return now != before && now != "" && now == bundleOf(setup.secret().Data), nil
			}).WithPolling(0).WithTimeout(2 * harness.Patience).Should(BeTrue())
			Consistently(request).Should(Succeed())
		}

		renew("replacing both", func() { setup.writeSecret(apacheAuthorities(2048, 180, 360)) })
		// This comes last, for it ends while the slower replica is still making a key.
		renew("losing one authority", func() {
			data := setup.secret().Data
			data["cakey1.pem"] = []byte("unreadable")
			setup.writeSecret(data)
		})

		By("repairing the webhooks on SIGUSR1")
		cluster.Delete(validatingWebhooks())
		replicas[0].Signal(syscall.SIGUSR1)
		Eventually(cluster.Exists(validatingWebhooks())).Should(BeTrue())
		Expect(request()).To(Succeed())
	})

	It("need a Secret, and say so", func() {
		cluster.Delete(setup.secret())
		controller, err := cluster.Sandbox.StartAdmission(setup.AdmissionOptions)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(controller.Kill)
		Eventually(controller.Done()).Should(BeClosed())
		Expect(controller.State().ExitCode()).To(Equal(1))
		Expect(controller.Log()).To(ContainSubstring("yunikorn/admission-controller-secrets must exist"))
		Expect(cluster.Exists(mutatingWebhooks())()).To(BeFalse())
	})
})
