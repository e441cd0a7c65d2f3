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
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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

// tenant may edit one namespace, and keeps the warnings that kubectl would print.
type tenant struct {
	kubernetes.Interface
	namespace string
	warnings  []string
}

func (t *tenant) HandleWarningHeader(_ int, _, text string) {
	t.warnings = append(t.warnings, text)
}

// newWebhookTenant is a member of the group staff, in the spec's namespace.
func newWebhookTenant(user string) *tenant {
	GinkgoHelper()
	return newTenant(cluster.Namespace, user, "staff")
}

func newTenant(namespace, user string, groups ...string) *tenant {
	GinkgoHelper()
	t := &tenant{namespace: namespace}
	config := rest.CopyConfig(cluster.Sandbox.Config)
	config.Impersonate, config.WarningHandler = rest.ImpersonationConfig{UserName: user, Groups: groups}, t
	t.Interface = kubernetes.NewForConfigOrDie(config)
	cluster.Create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "tenant-"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
	})
	Eventually(func() (*v1.PodList, error) {
		return t.CoreV1().Pods(namespace).List(cluster.Context(), metav1.ListOptions{})
	}).ShouldNot(BeNil())
	return t
}

func (t *tenant) create(pod fixture.PodBuilder) (*v1.Pod, error) {
	return t.CoreV1().Pods(t.namespace).Create(cluster.Context(), pod.Pod, metav1.CreateOptions{})
}

// try returns the answer to a pod, and stores nothing.
func (t *tenant) try(pod fixture.PodBuilder) error {
	return errorOf(t.CoreV1().Pods(t.namespace).Create(cluster.Context(), pod.Pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
}

func (t *tenant) patchPod(name, patch string, subresource ...string) error {
	return errorOf(t.CoreV1().Pods(t.namespace).Patch(cluster.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...))
}

func (t *tenant) deploy(pod fixture.PodBuilder) (*appsv1.Deployment, error) {
	return t.AppsV1().Deployments(t.namespace).Create(cluster.Context(), deploymentOf(pod), metav1.CreateOptions{})
}

// replace does what `kubectl replace` does with the Deployment's file.
func (t *tenant) replace(pod fixture.PodBuilder) (*appsv1.Deployment, error) {
	return t.AppsV1().Deployments(t.namespace).Update(cluster.Context(), deploymentOf(pod), metav1.UpdateOptions{})
}

// deploymentOf selects on all the pod's labels.
func deploymentOf(pod fixture.PodBuilder) *appsv1.Deployment {
	template := pod.Template()
	template.Spec.RestartPolicy = v1.RestartPolicyAlways
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}
}

// stopWebhook leaves it registered, as a crash would.
func stopWebhook(controller *sandbox.Admission) {
	GinkgoHelper()
	Expect(controller.Stop(30 * time.Second)).To(Succeed())
	Expect(cluster.Exists(mutatingWebhooks())()).To(BeTrue())
}

func policyBinding() *registrationv1.ValidatingAdmissionPolicyBinding {
	return &registrationv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: sandbox.AdmissionPolicy}}
}

func beRefusedByPolicy(cause string) OmegaMatcher {
	return MatchError(And(ContainSubstring("ValidatingAdmissionPolicy 'bridle-identity'"), ContainSubstring(cause)))
}

// errorOf drops the empty object that client-go returns with an error.
func errorOf[T any](_ T, err error) error { return err }
