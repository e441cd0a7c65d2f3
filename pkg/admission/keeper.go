package admission

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bridle-scheduler/bridle/internal/config"
	"github.com/bridle-scheduler/bridle/pkg/admission/internal/pki"
)

const (
	secretName  = "admission-controller-secrets"
	renewBefore = 30 * 24 * time.Hour
	retryAfter  = 10 * time.Second
	// handover is how long the other replicas get to see a new Secret, before
	// the API server stops trusting the authority that they serve under.
	handover = 5 * time.Second
)

// keeper keeps the Secret, the server certificate and the registered webhooks
// in step. Replicas agree through the Secret: each one watches it, and of two
// that write it at once the loser takes the winner's authorities.
type keeper struct {
	client kubernetes.Interface
	config func() *config.Config
	opts   options
	log    *zap.Logger

	secretChanged chan struct{}
	current       atomic.Pointer[credentials]
	// published signed the server certificate when the webhooks were last
	// registered, and former did so before it.
	published, former *pki.Authority
}

// credentials are what the server presents, and what they were made from.
type credentials struct {
	authorities pki.Pair
	endpoint    endpoint
	server      *tls.Certificate
}

func newKeeper(client kubernetes.Interface, cfg func() *config.Config, opts options, log *zap.Logger) *keeper {
	return &keeper{client: client, config: cfg, opts: opts, log: log, secretChanged: make(chan struct{}, 1)}
}

func (k *keeper) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return k.current.Load().server, nil
}

func (k *keeper) expiry() time.Time {
	c := k.current.Load()
	return slices.MinFunc([]time.Time{c.authorities.End(), c.server.Leaf.NotAfter}, time.Time.Compare)
}

// start makes the first server certificate, and begins to watch the Secret.
func (k *keeper) start(ctx context.Context) error {
	if err := k.createSecretIfMissing(ctx); err != nil {
		return err
	}
	if err := k.reissue(ctx); err != nil {
		return err
	}
	informer := coreinformers.NewFilteredSecretInformer(k.client, k.opts.namespace, 0, nil, func(list *metav1.ListOptions) {
		list.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, secretName).String()
	})
	go informer.RunWithContext(ctx)
	return onChange(informer, func(string) { signalOnce(k.secretChanged) })
}

// run renews when it is due, when asked to, and when the Secret changes. After
// a failure the certificate in use stays.
func (k *keeper) run(ctx context.Context) {
	var err error
	for {
		wait := retryAfter
		if err == nil {
			wait = time.Until(k.expiry()) - renewBefore
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		case <-k.opts.renew:
		case <-k.secretChanged:
		}
		if err = k.renew(ctx); err != nil && ctx.Err() == nil {
			k.log.Error("Cannot renew the certificates", zap.Time("expiry", k.expiry()), zap.Duration("retryAfter", retryAfter), zap.Error(err))
		}
	}
}

func (k *keeper) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := k.reissue(ctx); err != nil {
		return err
	}
	if !k.current.Load().authorities.Has(k.published) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(handover):
		}
	}
	return k.publish(ctx)
}

// reissue switches to a new server certificate, which the API server accepts
// both before and after the next publish.
func (k *keeper) reissue(ctx context.Context) error {
	authorities, err := k.renewSecret(ctx)
	if err != nil {
		return fmt.Errorf("renew Secret %s/%s: %w", k.opts.namespace, secretName, err)
	}
	if k.published != nil && !k.published.Equal(authorities.Signer()) {
		k.former = k.published
	}
	next := &credentials{
		authorities: authorities,
		endpoint:    endpoint{url: k.opts.webhookURL, namespace: k.opts.namespace, service: k.config().Admission.ServiceName},
	}
	if next.server, err = authorities.Signer().Issue(next.endpoint.hosts(), k.former, time.Now()); err != nil {
		return err
	}
	k.current.Store(next)
	return nil
}

// publish registers the webhooks with the authorities in use.
func (k *keeper) publish(ctx context.Context) error {
	c := k.current.Load()
	r := registration{
		endpoint: c.endpoint, bundle: c.authorities.Bundle(), failClosed: k.opts.failClosed,
		installation: k.opts.installation, schedulerNames: k.config().SchedulerNames,
	}
	if err := r.apply(ctx, k.client, k.opts.ownerClusterRole); err != nil {
		return err
	}
	k.published = c.authorities.Signer()
	k.log.Info("The webhooks are registered", zap.Time("certificateExpiry", k.expiry()))
	return nil
}

func (k *keeper) renewSecret(ctx context.Context) (authorities pki.Pair, err error) {
	secrets := k.client.CoreV1().Secrets(k.opts.namespace)
	err = retryLostRace(func() error {
		secret, err := secrets.Get(ctx, secretName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		var reasons []string
		if authorities, reasons, err = pki.Renew(secret.Data, time.Now()); err != nil || len(reasons) == 0 {
			return err
		}
		if _, err := secrets.Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
			return err
		}
		k.log.Info("Made new certificate authorities", zap.Strings("reasons", reasons))
		return nil
	})
	return authorities, err
}

// createSecretIfMissing serves a run outside the chart, whose role cannot create Secrets.
func (k *keeper) createSecretIfMissing(ctx context.Context) error {
	secrets := k.client.CoreV1().Secrets(k.opts.namespace)
	if _, err := secrets.Get(ctx, secretName, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return nil // Any other error comes up again when the Secret is read.
	}
	_, err := secrets.Create(ctx, &v1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secretName}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the Secret %s/%s must exist, and may be empty: %w", k.opts.namespace, secretName, err)
	}
	return nil
}
