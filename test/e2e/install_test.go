package e2e_test

import (
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("The chart", Label("install"), func() {
	const (
		chart      = "deploy/chart"
		scheduler  = "yunikorn-scheduler"
		controller = "yunikorn-admission-controller"
		bridle     = "app.kubernetes.io/name=bridle"
	)
	BeforeEach(func() { requireTool("helm") })
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }
	defaults := func() map[string]string {
		return harness.Now(harness.Get[*v1.ConfigMap](cluster, fixture.ConfigMap(harness.DefaultsMap))).Data
	}

	It("installs, upgrades and uninstalls, and leaves no webhook behind", func() {
		cluster.Label(fixture.Namespace(cluster.Namespace), "pod-security.kubernetes.io/enforce", "restricted")
		Expect(helmRelease("install", chart)).To(Succeed())
		for _, name := range []string{scheduler, controller} {
			Eventually(cluster.Pods("app=yunikorn", "component="+name, "release=batch")).Should(HaveLen(2))
			Expect(cluster.Exists(&policyv1.PodDisruptionBudget{ObjectMeta: named(name)})()).To(BeTrue())
		}
		Expect(defaults()).To(Equal(map[string]string{"service.leaderElection": "true"}))

		By("running the controller as its pod would")
		pod := installedDeployment(controller).Spec.Template.Spec
		kubeconfig, err := cluster.Sandbox.KubeconfigFor(cluster.Context(), sandbox.Account{Namespace: cluster.Namespace, Name: pod.ServiceAccountName}, "")
		Expect(err).NotTo(HaveOccurred())
		setup := admissionSetup{sandbox.AdmissionOptions{Program: harness.Program(controller), Kubeconfig: kubeconfig, Namespace: cluster.Namespace}}
		setup.withAuthorities().start(pod.Containers[0].Args...)
		secret := setup.secret().Data

		By("upgrading")
		Expect(helmRelease("upgrade", chart, helmValues("yunikornDefaults: {queues.yaml: '{'}"))).To(MatchError(ContainSubstring("denied the request")))
		Expect(helmRelease("upgrade", chart, "--set=image.tag=next")).To(Succeed())
		Expect(installedDeployment(scheduler).Spec.Strategy.Type).To(Equal(appsv1.RollingUpdateDeploymentStrategyType))
		Eventually(cluster.Pods("component=" + scheduler)).Should(ContainElement(
			HaveField("Spec.Containers", ContainElement(HaveField("Image", HaveSuffix(":next"))))))
		Expect(setup.secret().Data).To(Equal(secret))

		By("upgrading to plugin mode")
		Expect(helmRelease("upgrade", chart, "--set=enableSchedulerPlugin=true")).To(Succeed())
		Expect(installedDeployment(scheduler).Spec).To(And(
			HaveField("Strategy.Type", appsv1.RollingUpdateDeploymentStrategyType), HaveField("Replicas", HaveValue(BeEquivalentTo(2))),
			HaveField("Template.Spec.Containers", ContainElement(And(
				HaveField("Image", ContainSubstring(":scheduler-plugin-")), HaveField("Args", ContainElement("--secure-port=0")))))))

		By("upgrading to pods that hold no Lease")
		Expect(helmRelease("upgrade", chart, helmValues("{replicaCount: 1, yunikornDefaults: {service.leaderElection: 'false'}}"))).To(Succeed())
		Expect(installedDeployment(scheduler).Spec).To(And(
			HaveField("Strategy.Type", appsv1.RecreateDeploymentStrategyType), HaveField("Replicas", HaveValue(BeEquivalentTo(1)))))

		By("uninstalling while the controller still runs")
		Expect(helmRelease("uninstall")).To(Succeed())
		Eventually(cluster.Exists(mutatingWebhooks())).Should(BeFalse())
		Eventually(cluster.Exists(validatingWebhooks())).Should(BeFalse())
		Eventually(cluster.Pods()).Should(BeEmpty())
		Consistently(cluster.Exists(mutatingWebhooks())).Should(BeFalse())
		Expect(defaults()).NotTo(BeEmpty())
	})

	It("takes the values of Apache's chart", func() {
		Expect(helmRelease("install", chart, helmValues(`
imagePullSecrets: [{name: pull}]
operatorPlugins: general
placeHolderImage: pause
configuration: "partitions: []"
yunikornDefaults: {queues.yaml: "# wins\n", event.ringBufferCapacity: 1000000, service.disableGangScheduling: true}
resources: {limits: {memory: 2.5Gi}}
hostNetwork: true
enableWebService: false
podLabels: {component: other, team: platform}
tolerations: [{operator: Exists}]
affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: zone}}]}}
admissionController: {bypassNamespaces: "^kube-", failClosed: true, replicaCount: 1}
ingress: {enabled: true, ingressClassName: public, hosts: [{host: batch.example, paths: [/ws]}], tls: [{secretName: tls}]}
networkPolicy: {enabled: true, from: [{namespaceSelector: {matchLabels: {team: platform}}}]}
schedulerConfiguration: "kind: KubeSchedulerConfiguration"
`))).To(Succeed())

		Expect(defaults()).To(Equal(map[string]string{
			"queues.yaml": "# wins\n", "event.ringBufferCapacity": "1000000", "service.disableGangScheduling": "true",
			"service.placeholderImage": "pause", "admissionController.filtering.bypassNamespaces": "^kube-", "service.leaderElection": "true",
		}))
		pod := installedDeployment(scheduler).Spec.Template
		Expect(pod.Labels).To(And(HaveKeyWithValue("component", scheduler), HaveKeyWithValue("team", "platform")))
		Expect(pod.Spec).To(And(
			HaveField("HostNetwork", true), HaveField("Tolerations", HaveLen(1)), HaveField("ImagePullSecrets", HaveLen(1)),
			HaveField("Affinity", Not(BeNil())), HaveField("Volumes", HaveLen(2)),
			HaveField("Containers", ConsistOf(HaveField("Env", ContainElement(v1.EnvVar{Name: "GOMEMLIMIT", Value: "2147483648"}))))))
		Expect(installedDeployment(controller).Spec.Template.Spec.Containers[0].Args).To(ContainElement("--fail-closed"))
		ingress := harness.Now(harness.Get[*networkingv1.Ingress](cluster, &networkingv1.Ingress{ObjectMeta: named(scheduler)}))
		Expect(ingress.Spec.Rules[0].HTTP.Paths).To(ConsistOf(And(HaveField("Path", "/ws"), HaveField("Backend.Service.Port.Name", "yunikorn-core"))))
		policy := harness.Now(harness.Get[*networkingv1.NetworkPolicy](cluster, &networkingv1.NetworkPolicy{ObjectMeta: named(scheduler)}))
		Expect(policy.Spec.Ingress[1].From).To(HaveLen(2))
	})

	It("takes goMemoryLimit for each container, as Apache's charts 1.6 to 1.8 do", func() {
		Expect(helmRelease("install", chart, helmValues(
			"{goMemoryLimit: 700MiB, web: {goMemoryLimit: 150000000}, admissionController: {goMemoryLimit: 200MiB}}"))).To(Succeed())
		limited := func(size string) OmegaMatcher {
			return HaveField("Env", ContainElement(v1.EnvVar{Name: "GOMEMLIMIT", Value: size}))
		}
		Expect(installedDeployment(scheduler).Spec.Template.Spec.Containers).To(HaveExactElements(limited("700MiB"), limited("150000000")))
		Expect(installedDeployment(controller).Spec.Template.Spec.Containers).To(HaveExactElements(limited("200MiB")))
	})

	It("keeps the web UI on loopback and the REST API closed, unless the values open them", func() {
		for values, open := range map[string]struct{ web, rest bool }{
			"{}":                             {},
			"networkPolicy: {enabled: true}": {},
			"ingress: {enabled: true}":       {web: true},
			"service: {type: NodePort}":      {web: true},
			"anonymousAccess: true":          {web: true, rest: true},
		} {
			rendered, err := runTool("helm", "template", chart, "--kube-version=1.34.0", helmValues(values))
			Expect(err).NotTo(HaveOccurred())
			Expect(strings.Contains(rendered, `LISTEN_ADDRESS, value: "127.0.0.1:9889"`)).To(Equal(!open.web), values)
			Expect(strings.Contains(rendered, "--anonymous-access")).To(Equal(open.rest), values)
		}
	})

	It("gives the policy the trusted users of both ConfigMaps, with no controller to tell it", func() {
		const access = "admissionController.accessControl."
		cluster.Create(fixture.ConfigMap(harness.ConfigsMap, access+"externalUsers", `^operator-\d$, ^(ada,eve,bob)$`))
		Expect(helmRelease("install", chart, helmValues(
			"{embedAdmissionController: false, yunikornDefaults: {"+access+"externalUsers: eve, "+access+"externalGroups: ^gateways$}}"))).To(Succeed())
		forged := fixture.Pod("p").User("bob")
		Eventually(newWebhookTenant("eve").try).WithArguments(forged).Should(beRefusedByPolicy("only your own user"))
		Expect(newWebhookTenant("operator-1").try(forged)).To(Succeed())
		Expect(newTenant(cluster.Namespace, "gateway", "gateways").try(forged)).To(Succeed())
	})

	It("refuses values that would go wrong", func() {
		for values, cause := range map[string]string{
			"replicaCont: 1": "replicaCont",
			"yunikornDefaults: {log: {level: debug}}":           "yunikornDefaults",
			"yunikornDefaults: {service.leaderElection: false}": "replicaCount must be 1",
			"image: {repository: apache/yunikorn}":              "set its repository and tag to Bridle's",
			"installation: gpu":                                 "needs nodes of its own",
			"installation: My_Pool":                             "installation",
			"{installation: gpu, yunikornDefaults: {service.nodeSelector: gpu, service.schedulerNames: mine}}": "must begin with bridle-gpu",
			"goMemoryLimit: 2Gi":                 "goMemoryLimit",
			"resources: {limits: {memory: 2GB}}": "is not a size",
		} {
			Expect(helmRelease("template", chart, "--kube-version=1.34.0", helmValues(values))).To(MatchError(ContainSubstring(cause)))
		}
		Expect(helmRelease("template", chart, "--kube-version=1.33.0")).To(MatchError(ContainSubstring("needs Kubernetes 1.34")))
	})

	It("is what the plain manifest was rendered from", func() {
		committed, err := os.ReadFile(harness.RepoPath("deploy/bridle.yaml"))
		Expect(err).NotTo(HaveOccurred())
		Expect(runTool("hack/manifest.sh")).To(Equal(string(committed)), "run `make manifest`")
		cluster.Apply("deploy/bridle.yaml")
		Eventually(cluster.Pods(bridle)).Should(HaveLen(4))
	})

	DescribeTable("upgrades Apache's release in place, and starts no scheduler until the old one is gone", func(flags ...string) {
		if version, err := runTool("helm", "version", "--short"); err != nil || strings.HasPrefix(version, "v3.") {
			Skip("the spec needs Helm 4")
		}
		// The sandbox has no default scheduler, so one from another namespace stands in.
		cluster.Create(fixture.Node("n1").Label(v1.LabelOSStable, "linux"), fixture.Node("n2").Label(v1.LabelOSStable, "linux"))
		cluster.Configure("service.schedulerNames", v1.DefaultSchedulerName)
		cluster.StartScheduler()
		const old = "component=" + scheduler + ",app.kubernetes.io/name!=bridle"
		oldPods, newPods := cluster.Pods(old), cluster.Pods("component="+scheduler, bridle)
		Expect(helmRelease("install", slices.Concat([]string{"test/e2e/testdata/apache-chart"}, flags)...)).To(Succeed())
		Eventually(oldPods).Should(ConsistOf(harness.BeRunning()))
		before := installedDeployment(scheduler)

		Expect(helmRelease("upgrade", chart)).To(Succeed())
		Expect(installedDeployment(scheduler).UID).To(Equal(before.UID))
		Eventually(cluster.Pods("component="+controller, bridle)).Should(harness.HavePods(2, harness.BeRunning()))
		Eventually(oldPods).Should(HaveEach(HaveField("DeletionTimestamp", Not(BeNil()))))
		Consistently(newPods).Should(harness.HavePods(0, harness.BeBound()))

		Expect(cluster.Client.CoreV1().Pods(cluster.Namespace).DeleteCollection(cluster.Context(),
			*metav1.NewDeleteOptions(0), metav1.ListOptions{LabelSelector: old})).To(Succeed())
		Eventually(newPods).Should(harness.HavePods(2, harness.BeRunning()))

		By("upgrading again")
		Expect(helmRelease("upgrade", chart)).To(Succeed())
		Expect(installedDeployment(scheduler).Spec).To(And(
			HaveField("Strategy.RollingUpdate.MaxUnavailable.IntVal", BeZero()), HaveField("Template.Spec.Affinity", BeNil())))

		By("going back")
		Expect(cluster.Sandbox.DeleteWorkloads(cluster.Context())).To(Succeed())
		Expect(helmRelease("uninstall")).To(Succeed())
		Expect(helmRelease("install", "test/e2e/testdata/apache-chart")).To(Succeed())
		Eventually(oldPods).Should(ConsistOf(harness.BeRunning()))
	},
		Entry("applied on the client, as by Helm 3", "--server-side=false"),
		Entry("applied on the server", "--server-side=true"),
	)
})
