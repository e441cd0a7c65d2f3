package admission

import (
	"crypto/x509"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bridle-scheduler/bridle/internal/config"
)

// The suites cannot wait for months, so the schedule is tested on a false clock and client.
func TestKeeperRenewsOnScheduleAndRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		var down atomic.Bool
		client.PrependReactor("update", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			return down.Load(), nil, errors.New("the API server is down")
		})
		cfg, _ := config.LoadForAdmission(nil, nil, nil)
		k := newKeeper(client, func() *config.Config { return cfg }, options{namespace: "batch"}, zap.NewNop())
		if err := errors.Join(k.start(t.Context()), k.publish(t.Context())); err != nil {
			t.Fatal(err)
		}
		go k.run(t.Context())

		start := time.Now()
		expect := func(when string, expiry time.Time) {
			t.Helper()
			synctest.Wait()
			if got := k.expiry(); !got.Equal(expiry) {
				t.Fatalf("%s the expiry is %v, want %v", when, got, expiry)
			}
			registered, err := client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(t.Context(), mutationsName, metav1.GetOptions{})
			if err != nil {
				t.Fatal(err)
			}
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(registered.Webhooks[0].ClientConfig.CABundle)
			if _, err := k.current.Load().server.Leaf.Verify(x509.VerifyOptions{Roots: roots}); err != nil {
				t.Fatalf("%s the API server would refuse the certificate: %v", when, err)
			}
		}

		first := start.AddDate(0, 6, 0)
		time.Sleep(time.Until(first) - renewBefore - time.Second)
		expect("just before renewal is due", first)

		down.Store(true)
		time.Sleep(2 * time.Second)
		expect("after a failed renewal", first)

		down.Store(false)
		time.Sleep(retryAfter)
		expect("after the retry", start.AddDate(1, 0, 0))
	})
}
