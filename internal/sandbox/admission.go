package sandbox

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/sandbox/process"
)

// The admission controller's objects.
const (
	AdmissionSecret      = "admission-controller-secrets"
	AdmissionMutations   = "yunikorn-admission-controller-mutations"
	AdmissionValidations = "yunikorn-admission-controller-validations"
	// AdmissionPolicy names the ValidatingAdmissionPolicy and its binding.
	AdmissionPolicy = "bridle-identity"
)

// AdmissionOptions says how to run an admission controller.
type AdmissionOptions struct {
	// Program is the path of yunikorn-admission-controller.
	Program    string
	Kubeconfig string
	Namespace  string
	// Args come last, so they may name another --webhook-url.
	Args []string
}

// Admission is an admission controller's process.
type Admission struct {
	*process.Process
	// Address is the host and port on which it serves HTTPS.
	Address string

	cluster   *Cluster
	namespace string
}

// PrepareAdmission creates the controller's account, rights, empty Secret and
// policy as the chart does, and returns a kubeconfig for that account.
func (c *Cluster) PrepareAdmission(ctx context.Context, namespace string) (string, error) {
	account := Account{namespace, "yunikorn-admission-controller"}
	if err := c.createChartAccount(ctx, account, "bridle-admission-controller"); err != nil {
		return "", err
	}
	if err := c.Create(ctx, namespace, &v1.Secret{ObjectMeta: metav1.ObjectMeta{Name: AdmissionSecret}}); err != nil {
		return "", err
	}
	if err := c.CreateFromChart(ctx, AdmissionPolicy); err != nil {
		return "", err
	}
	if err := c.awaitPolicy(ctx, namespace); err != nil {
		return "", err
	}
	return c.KubeconfigFor(ctx, account, "")
}

// awaitPolicy returns once the API server enforces the policy, which it loads in its own time.
func (c *Cluster) awaitPolicy(ctx context.Context, namespace string) error {
	// Whoever is trusted to name users, only the scheduler may make this.
	posing := fixture.Pod("probe").Label("placeholder", "true").Member("probe").Pod
	var answer error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, answer = c.Client.CoreV1().Pods(namespace).Create(ctx, posing, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return answer != nil && strings.Contains(answer.Error(), "only the scheduler may"), nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the policy %s: %w", AdmissionPolicy, errors.Join(err, answer))
	}
	return nil
}

// StartAdmission starts a controller that registers its own port, and does not wait until it is ready.
func (c *Cluster) StartAdmission(opts AdmissionOptions) (*Admission, error) {
	opts.Args = append([]string{"--policy-binding=" + AdmissionPolicy}, opts.Args...)
	return c.startWebhook(opts)
}

func (c *Cluster) startWebhook(opts AdmissionOptions) (*Admission, error) {
	port, err := process.ReservePort()
	if err != nil {
		return nil, err
	}
	args := append([]string{"--listen-address=" + port.Address(), "--webhook-url=https://" + port.Address()}, opts.Args...)
	child, err := c.StartClient(opts.Program, opts.Kubeconfig, opts.Namespace, args, nil)
	if err != nil {
		port.Release()
		return nil, err
	}
	go func() {
		<-child.Done()
		port.Release()
	}()
	return &Admission{Process: child, Address: port.Address(), cluster: c, namespace: opts.Namespace}, nil
}

// TLSConfig trusts what the registered webhook tells the API server to trust.
func (a *Admission) TLSConfig(ctx context.Context) (*tls.Config, error) {
	registered, err := a.cluster.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, AdmissionMutations, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	for _, webhook := range registered.Webhooks {
		roots.AppendCertsFromPEM(webhook.ClientConfig.CABundle)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// WaitUntilReady returns once this controller serves, and the API server calls both webhooks.
func (a *Admission) WaitUntilReady(ctx context.Context) error {
	api := a.cluster.Client.CoreV1()
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	// The controller denies both, unless it is set to trust the administrator.
	forged := fixture.Pod("probe").User("probe").Pod
	broken := fixture.ConfigMap("yunikorn-configs", "kubernetes.qps", "probe")
	return a.WaitFor(ctx, func(ctx context.Context) error {
		trust, err := a.TLSConfig(ctx)
		if err != nil {
			return err
		}
		connection, err := (&tls.Dialer{Config: trust}).DialContext(ctx, "tcp", a.Address)
		if err != nil {
			return err
		}
		_, podErr := api.Pods(a.namespace).Create(ctx, forged, dryRun)
		_, mapErr := api.ConfigMaps(a.namespace).Create(ctx, broken, dryRun)
		return errors.Join(connection.Close(), wantDenial(podErr), wantDenial(mapErr))
	})
}

func wantDenial(err error) error {
	switch {
	case err == nil:
		return errors.New("the API server does not call the webhook yet")
	case strings.Contains(err.Error(), "denied the request"):
		return nil
	}
	return err
}
