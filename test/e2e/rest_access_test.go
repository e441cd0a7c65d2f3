package e2e_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("The REST port", Label("configuration"), func() {
	const (
		audience = "bridle-scheduler"
		queues   = "/ws/v1/partition/default/queues"
		validate = "/ws/v1/validate-conf"
	)
	var reader, stranger sandbox.Account
	var anonymous restCaller
	BeforeEach(func() {
		reader, stranger = sandbox.Account{Namespace: cluster.Namespace, Name: "reader"}, sandbox.Account{Namespace: cluster.Namespace, Name: "default"}
		Expect(cluster.Sandbox.CreateAccount(cluster.Context(), reader)).To(Succeed())
		Expect(cluster.Sandbox.CreateFromChart(cluster.Context(), "bridle-reader")).To(Succeed())
		Expect(cluster.Sandbox.Bind(cluster.Context(), reader, "bridle-reader")).To(Succeed())
	})
	as := func(account sandbox.Account, audiences ...string) restCaller {
		return restCaller{token: tokenOf(account, audiences...)}
	}
	showQueues := answer(http.StatusOK, `"queuename":"root"`)
	expectClosed := func(base string) {
		GinkgoHelper()
		Expect(sandbox.Fetch(cluster.Context(), base+queues)).To(ContainSubstring("root"))
		Expect(as(reader).get(base + queues)).To(showQueues)
		Expect(as(reader, audience).get(base + queues)).To(showQueues)
		Expect(as(reader).call(http.MethodPost, base+validate, nil)).To(answer(http.StatusOK, `"allowed":true`))
		Expect(anonymous.get(base + "/ws/v1/metrics")).To(answer(http.StatusOK, "bridle_leader"))
		Expect(anonymous.get(base + "/ws/v1/scheduler/healthcheck")).To(answer(http.StatusOK, "Healthy"))

		for _, path := range []string{queues, "/ws/v1/config", "/ws/v1/events/stream", "/debug/fullstatedump", "/ws/v1/metrics/../config"} {
			Expect(anonymous.get(base+path)).To(answer(http.StatusUnauthorized, "bearer token is needed"), path)
			Expect(as(stranger).get(base+path)).To(answer(http.StatusForbidden, "bridle-reader"), path)
		}
		Expect(anonymous.call(http.MethodPost, base+validate, nil)).To(answer(http.StatusUnauthorized, ""))
		for _, path := range []string{"/debug/pprof/", "/debug/fullstatedump", "/ws/v1/fullstatedump", "/ws/v1/../../debug/stack"} {
			Expect(as(reader).get(base+path)).To(answer(http.StatusForbidden, "/debug/"), path)
		}
		forwarded := http.Header{"X-Bridle-Forwarded": {"true"}}
		for name, caller := range map[string]restCaller{
			"a made-up token":                 {token: "made-up"},
			"a token for something else":      as(reader, "vault"),
			"a claim to be local":             {header: http.Header{"X-Forwarded-For": {"127.0.0.1"}, "X-Real-Ip": {"127.0.0.1"}}},
			"a claim to be a standby":         {header: forwarded},
			"the same, with a tenant's token": {header: forwarded, token: tokenOf(stranger, audience)},
		} {
			Expect(caller.get(base+queues)).To(answer(http.StatusUnauthorized, ""), name)
		}
	}

	It("answers its own pod, and others as RBAC allows", func() {
		scheduler := cluster.StartScheduler()
		expectClosed(scheduler.RESTURL)

		By("staying closed while it cannot ask")
		cluster.Faults().Inject(faults.Requests("create", "subjectaccessreviews"), faults.Refuse(http.StatusForbidden))
		Expect(as(reader).get(scheduler.RESTURL + "/ws/v1/clusters")).To(answer(http.StatusServiceUnavailable, "cannot be checked"))
	})

	It("is the same on a standby, which shows the leader only a token that is good for nothing else", func() {
		// The relay stands for the network between two pods.
		const leaderIP = "127.0.0.7"
		file := cluster.Sandbox.NewPath("token")
		standbyToken := tokenOf(cluster.Account(), audience)
		Expect(os.WriteFile(file, []byte(standbyToken), 0o600)).To(Succeed())
		cluster.EnableLeaderElection()
		leader := cluster.StartScheduler(harness.WithEnv("POD_IP="+leaderIP), harness.WithArgs("--standby-token-file="+file))
		target, err := url.Parse(leader.RESTURL)
		Expect(err).NotTo(HaveOccurred())
		var otherTokens atomic.Int32
		relay := httptest.NewUnstartedServer(&httputil.ReverseProxy{
			Transport: &http.Transport{DialContext: otherPod().DialContext},
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(target)
				if shown := r.In.Header.Get("Authorization"); shown != "" && shown != "Bearer "+standbyToken {
					otherTokens.Add(1)
				}
			},
		})
		Expect(relay.Listener.Close()).To(Succeed())
		relay.Listener, err = net.Listen("tcp", net.JoinHostPort(leaderIP, target.Port()))
		Expect(err).NotTo(HaveOccurred())
		relay.Start()
		DeferCleanup(relay.Close)

		standby := cluster.StartScheduler(harness.WithArgs("--standby-token-file=" + file))
		expectClosed(standby.RESTURL)
		expectClosed(leader.RESTURL)
		Expect(as(reader).get(standby.RESTURL + "/ws/v1/scheduler/healthcheck")).To(answer(http.StatusOK, ""))
		Expect(otherTokens.Load()).To(BeZero())
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: standbyToken}}
		Expect(cluster.Client.AuthenticationV1().TokenReviews().Create(cluster.Context(), review, metav1.CreateOptions{})).
			To(HaveField("Status.Authenticated", false))

		By("naming the flag that a standby lacks")
		Expect(as(reader).get(cluster.StartScheduler().RESTURL + queues)).To(answer(http.StatusUnauthorized, "--standby-token-file"))
	})

	It("answers everyone with --anonymous-access", func() {
		Expect(anonymous.get(cluster.StartScheduler(harness.WithArgs("--anonymous-access")).RESTURL + queues)).To(showQueues)
	})

	It("validates a queue file as Bridle does, within its limits", func() {
		scheduler := cluster.StartScheduler()
		post := func(file string) string {
			return as(reader).call(http.MethodPost, scheduler.RESTURL+validate, strings.NewReader(file))
		}
		refuse := func(cause string) OmegaMatcher {
			return And(answer(http.StatusOK, `"allowed":false`), ContainSubstring(cause))
		}
		Expect(post(fixture.Queues(fixture.Queue("a")).String())).To(answer(http.StatusOK, `"allowed":true`))
		Expect(post("partitions:\n- name: default\n  queus: []\n")).To(refuse("line 3: unknown field"))

		Expect(post("partitions: [" + strings.Repeat("a,", 12<<20) + "]")).To(refuse("limit of 16 MiB"))
		Expect(post("partitions: [" + strings.Repeat("a,", 7<<20) + "]")).To(refuse("entries"))
		Expect(scheduler.Metric("go_memstats_sys_bytes")()).To(BeNumerically("<", 500<<20))
	})
})
