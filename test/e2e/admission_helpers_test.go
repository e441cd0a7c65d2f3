package e2e_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// admissionSetup starts controllers under the chart's roles.
type admissionSetup struct{ sandbox.AdmissionOptions }

// prepareAdmission leaves the Secret empty.
func prepareAdmission() admissionSetup {
	GinkgoHelper()
	kubeconfig, err := cluster.Sandbox.PrepareAdmission(cluster.Context(), cluster.SchedulerNamespace)
	Expect(err).NotTo(HaveOccurred())
	return admissionSetup{sandbox.AdmissionOptions{
		Program: harness.Program("yunikorn-admission-controller"), Kubeconfig: kubeconfig, Namespace: cluster.SchedulerNamespace,
	}}
}

// withAuthorities fills the Secret with small keys, which are quick to make.
func (s admissionSetup) withAuthorities() admissionSetup {
	GinkgoHelper()
	s.writeSecret(apacheAuthorities(2048, 180, 360))
	return s
}

func (s admissionSetup) secret() *v1.Secret {
	GinkgoHelper()
	name := metav1.ObjectMeta{Namespace: s.Namespace, Name: sandbox.AdmissionSecret}
	return harness.Now(harness.Get[*v1.Secret](cluster, &v1.Secret{ObjectMeta: name}))
}

func (s admissionSetup) writeSecret(data map[string][]byte) {
	GinkgoHelper()
	harness.Update(cluster, s.secret(), func(secret *v1.Secret) { secret.Data = data })
}

func (s admissionSetup) launch(args ...string) *sandbox.Admission {
	GinkgoHelper()
	s.Args = args
	controller, err := cluster.Sandbox.StartAdmission(s.AdmissionOptions)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		controller.Kill()
		GinkgoWriter.Printf("The admission controller's log ends:\n%s\n", controller.Tail(30))
	})
	return controller
}

func (s admissionSetup) start(args ...string) *sandbox.Admission {
	GinkgoHelper()
	controller := s.launch(args...)
	awaitWebhook(controller)
	return controller
}

func awaitWebhook(controller *sandbox.Admission) {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(cluster.Context(), 2*harness.Patience) // Large keys take a while.
	defer cancel()
	Expect(controller.WaitUntilReady(ctx)).To(Succeed())
	Expect(controller.Log()).NotTo(ContainSubstring("is forbidden"), "the chart's roles should be enough")
}

// apacheAuthorities returns the Secret's data as Apache YuniKorn's controller
// writes it, with authorities that end after the given numbers of days.
func apacheAuthorities(bits int, days ...int) map[string][]byte {
	GinkgoHelper()
	data := map[string][]byte{}
	for i, left := range days {
		key, err := rsa.GenerateKey(rand.Reader, bits)
		Expect(err).NotTo(HaveOccurred())
		template := &x509.Certificate{
			Subject:   pkix.Name{Organization: []string{"yunikorn.apache.org"}},
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, left),
			IsCA: true, BasicConstraintsValid: true,
			KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
		}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		Expect(err).NotTo(HaveOccurred())
		data[fmt.Sprintf("cacert%d.pem", i+1)] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
		data[fmt.Sprintf("cakey%d.pem", i+1)] = pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	}
	return data
}

func mutatingWebhooks() *registrationv1.MutatingWebhookConfiguration {
	return &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: sandbox.AdmissionMutations}}
}

func validatingWebhooks() *registrationv1.ValidatingWebhookConfiguration {
	return &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: sandbox.AdmissionValidations}}
}

// fetchFromWebhook makes a new connection, and trusts what the API server is told to trust.
func fetchFromWebhook(controller *sandbox.Admission, path string) (string, error) {
	trust, err := controller.TLSConfig(cluster.Context())
	if err != nil {
		return "", err
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}, Timeout: harness.Patience}
	reply, err := client.Get("https://" + controller.Address + path)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return string(body), err
}

// unroutedPod names no scheduler, as most pods do not.
func unroutedPod(name string) fixture.PodBuilder {
	return fixture.Pod(name).Scheduler("")
}

// tryAdmission returns a pod as it would be stored.
func tryAdmission(namespace string, pod fixture.PodBuilder) (*v1.Pod, error) {
	return cluster.Client.CoreV1().Pods(namespace).Create(cluster.Context(), pod.Pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

// webhookTenant may edit the spec's namespace, and keeps the warnings that kubectl would print.
type webhookTenant struct {
	kubernetes.Interface
	warnings []string
}

func (t *webhookTenant) HandleWarningHeader(_ int, _, text string) {
	t.warnings = append(t.warnings, text)
}

func newWebhookTenant(user string) *webhookTenant {
	GinkgoHelper()
	t := new(webhookTenant)
	config := rest.CopyConfig(cluster.Sandbox.Config)
	config.Impersonate, config.WarningHandler = rest.ImpersonationConfig{UserName: user, Groups: []string{"staff"}}, t
	t.Interface = kubernetes.NewForConfigOrDie(config)
	cluster.Create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "tenant-"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "staff"}},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
	})
	Eventually(func() (*v1.PodList, error) {
		return t.CoreV1().Pods(cluster.Namespace).List(cluster.Context(), metav1.ListOptions{})
	}).ShouldNot(BeNil())
	return t
}

func (t *webhookTenant) create(pod fixture.PodBuilder) (*v1.Pod, error) {
	return t.CoreV1().Pods(cluster.Namespace).Create(cluster.Context(), pod.Pod, metav1.CreateOptions{})
}

// errorOf drops the empty object that client-go returns with an error.
func errorOf[T any](_ T, err error) error { return err }
