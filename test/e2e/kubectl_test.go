package e2e_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("kubectl bridle", Label("kubectl"), func() {
	BeforeEach(func() {
		requireTool("kubectl")
		Expect(cluster.Sandbox.AdmitTenants(cluster.Context())).To(Succeed())
		cluster.Create(fixture.Namespace("product"), fixture.Namespace("research"), fixture.GPUClass())
		newTenant("product", "ada")
		newTenant("research", "bob")
	})

	It("answers an administrator and tenants through a day in a full cluster", func() {
		const gpus = "deviceclass.resource.kubernetes.io/gpu.example.com"
		team := func(name string) fixture.QueueBuilder {
			return fixture.Queue(name).Guaranteed(gpus, "4").Properties("preemption.delay", "1s")
		}
		file := fixture.Queues(team("research"), team("product").UserMax("ada", "vcore", "6"))
		file.PlacementRules = file.PlacementRules[:1]
		cluster.Configure("queues.yaml", file.String())
		template := fixture.Claim("pair").GPUs(2).Template()
		template.Namespace = "research"
		cluster.Create(template, fixture.Node("n1").CPU("8"), fixture.GPUs("n1", 4), fixture.Node("n2").CPU("8"), fixture.GPUs("n2", 4))
		cluster.StartScheduler()
		for i, node := range []string{"n1", "n1", "n2", "n2"} {
			pod := fixture.Pod(fmt.Sprint("sweep-", i)).In("research").App("sweep").Queue("root.research").User("bob").ClaimTemplate("pair").NodeSelector(v1.LabelHostname, node)
			pod.Spec.ActiveDeadlineSeconds = new(int64(3600))
			cluster.Create(pod)
			Eventually(harness.Get[*v1.Pod](cluster, pod)).Should(harness.BeRunning())
		}
		prepareAdmission().withAuthorities().start()
		playTranscript("day.txt")

		By("reading the standard input, as Windows saves a file")
		manifest, err := os.ReadFile(filepath.Join(harness.RepoPath(kubectlFiles), "group.yaml"))
		Expect(err).NotTo(HaveOccurred())
		saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(bytes.ReplaceAll(manifest, []byte("\n"), []byte("\r\n")))
		Expect(err).NotTo(HaveOccurred())
		Eventually(func() string {
			piped := kubectl("bridle", "fit", "-n", "product", "-f", "-")
			piped.Stdin = bytes.NewReader(saved)
			return outputOf(piped)
		}).Should(And(HavePrefix("job/ring would not start"), ContainSubstring("3, which must start together")))
	})

	It("believes no asker or pod that the API server would not, outlasts a flood, and says what is missing", func() {
		cluster.SetQueues(fixture.Queue("product"))
		cluster.Create(fixture.Node("n1"))
		scheduler := cluster.StartScheduler(harness.AsPlugin())
		Eventually(ask("bridle jobs -n product --as ada")).Should(Equal("No jobs.\n"))

		config := rest.CopyConfig(cluster.Sandbox.Config)
		config.Impersonate.UserName = "ada"
		questions := dynamic.NewForConfigOrDie(config).Resource(api.Resource(api.Questions)).Namespace(cluster.SchedulerNamespace)
		ada := authenticationv1.UserInfo{Username: "ada", Groups: []string{"system:authenticated"}}
		put := func(name string, spec api.QuestionSpec, finalizers ...string) error {
			question := inInstallation(api.NewQuestion(name, spec))
			question.SetFinalizers(finalizers)
			return errorOf(questions.Create(cluster.Context(), question, metav1.CreateOptions{}))
		}
		stored := func() ([]*api.Question, error) { return listOwn[api.Question](api.Questions) }
		Expect(errorOf(questions.List(cluster.Context(), metav1.ListOptions{}))).To(MatchError(apierrors.IsForbidden, "is forbidden"))
		for _, forged := range []authenticationv1.UserInfo{{Username: "bob", Groups: ada.Groups}, {Username: "ada", Groups: []string{"system:masters"}}} {
			Expect(put("forged", api.QuestionSpec{Asker: forged})).To(MatchError(ContainSubstring("must be your own identity")))
		}
		Expect(put("lasting", api.QuestionSpec{Asker: ada}, "example.com/stay")).To(MatchError(ContainSubstring("has no finalizer")))

		By("asking by hand about pods that no dry run would let through")
		own := func() fixture.PodBuilder { return fixture.Pod("p").In("product") }
		for refusal, pod := range map[string]fixture.PodBuilder{
			"may not create pods":       own().In("research"),
			"may ask only for yourself": own().User("bob"),
			"groups that are not yours": own().User("ada", "admins"),
			"name their own node":       own().On("n1"),
			"would go to the scheduler": own().Scheduler("other"),
		} {
			text, err := json.Marshal(api.Submission{Templates: []api.Template{{Source: "pod/p", Replicas: 1, Pod: *pod.Pod}}})
			Expect(err).NotTo(HaveOccurred())
			Expect(put("by-hand", api.QuestionSpec{Asker: ada, Fit: string(text)})).To(Succeed())
			Eventually(stored).Should(ConsistOf(HaveField("Status", And(Not(BeNil()), HaveField("Error", ContainSubstring(refusal))))))
			Expect(questions.Delete(cluster.Context(), "by-hand", metav1.DeleteOptions{})).To(Succeed())
		}

		By("asking while no scheduler runs")
		scheduler.Stop()
		Expect(ask("bridle jobs --timeout=100ms")()).To(HavePrefix("error: no scheduler in the namespace yunikorn has answered within 100ms"))
		Expect(stored()).To(BeEmpty())
		Expect(ask("bridle jobs --bridle-namespace=nowhere")()).To(ContainSubstring("lacks the definition of questions.bridle.dev, or the namespace nowhere"))
		answer := make(chan string, 1)
		go func() { answer <- ask("bridle fit -n research -f train.yaml --as bob --timeout=5m")() }()
		Eventually(stored).Should(ConsistOf(HaveField("Spec.Fit", And(ContainSubstring("two-gpus"), Not(ContainSubstring("hunter2"))))))
		for i := range 60 {
			Expect(put(fmt.Sprint("flood-", i), api.QuestionSpec{Asker: ada})).To(Succeed())
		}
		scheduler.Restart()
		Eventually(answer).Should(Receive(ContainSubstring(`job/train: its pods would go to the scheduler "default-scheduler"`)))
		Eventually(stored).Should(BeEmpty())

		By("taking away the policy")
		cluster.Delete(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: "bridle-tenant"}})
		Eventually(ask("bridle jobs -A")).Should(ContainSubstring("the scheduler cannot tell who asks"))
	})
})
