package e2e_test

import (
	"bytes"
	"compress/gzip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("The configuration", Label("configuration"), func() {
	limited := func(cpus string) string { return fixture.Queues(fixture.Queue("a").Max("vcore", cpus)).String() }
	allowCPUs := func(cpus int) OmegaMatcher {
		return HaveField("MaxResource", HaveKeyWithValue("vcore", BeEquivalentTo(1000*cpus)))
	}
	configs := func() *v1.ConfigMap { return cluster.ConfigMap(harness.ConfigsMap) }
	// reload changes the ConfigMaps, and waits until the scheduler has taken the change.
	reload := func(scheduler *harness.Scheduler, change func()) {
		GinkgoHelper()
		reloads := scheduler.Metric("bridle_config_reloads_total", "outcome=success")
		before := harness.Now(reloads)
		change()
		Eventually(reloads).Should(BeNumerically(">", before))
	}
	mistakes := []struct{ key, value, message string }{
		{"service.nodePenalty", "5 minutes", `service.nodePenalty: "5 minutes": must be a duration`},
		{"queues.yaml", "partitions:\n  - name: default\n   queues: [", "queues.yaml: line "},
		{"queues.yaml", strings.Replace(limited("9"), "name: default", "name: renamed", 1), `"default"`},
		{"queues.yaml", limited("lots"), "queues.yaml: line "},
	}

	It("is merged key by key from both ConfigMaps, as they come, change and go", func() {
		defaults := cluster.ConfigMap(harness.DefaultsMap, "queues.yaml", limited("1"), "event.maxStreams", "7")
		cluster.Create(defaults, fixture.Node("n1"))
		cluster.Create(fixture.Pod("p").Queue("root.a").CPU("1").Copies(3)...)
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pods()).Should(harness.HavePods(2, harness.LackQuota()))

		cluster.Configure("queues.yaml", limited("2"))
		Eventually(cluster.Pods()).Should(harness.HavePods(2, harness.BeRunning()))
		Expect(sandbox.Fetch(cluster.Context(), scheduler.RESTURL+"/ws/v1/config")).To(ContainSubstring(`event.maxStreams: "7"`))

		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		Expect(packer.Write([]byte(limited("3")))).To(BeNumerically(">", 0))
		Expect(packer.Close()).To(Succeed())
		harness.Update(cluster, configs(), func(m *v1.ConfigMap) { m.BinaryData = map[string][]byte{"queues.yaml.gz": packed.Bytes()} })
		Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeRunning()))

		cluster.Delete(configs())
		Eventually(scheduler.Queue("root.a")).Should(allowCPUs(1))
		cluster.Delete(defaults)
		Eventually(scheduler.Queue("root.a")).Should(HaveField("Status", "Draining"))
	})

	It("is refused at the start, with the key named, if it cannot be run on", func() {
		for _, mistake := range mistakes {
			cluster.Configure(mistake.key, mistake.value)
			scheduler := cluster.LaunchScheduler()
			Expect(scheduler.Wait()).To(Equal(1))
			Expect(scheduler.Log()).To(And(ContainSubstring(mistake.key), ContainSubstring(mistake.message), Not(ContainSubstring("goroutine"))))
			cluster.Delete(configs())
		}
	})

	It("stays as it was after a bad reload, which an event and a metric tell of", func() {
		cluster.Configure("queues.yaml", limited("1"))
		cluster.Create(fixture.Node("n1"))
		scheduler := cluster.StartScheduler()
		for _, mistake := range mistakes {
			cluster.Configure("queues.yaml", limited("1"), "service.nodePenalty", "")
			Eventually(scheduler.Metric("bridle_config_valid")).Should(BeEquivalentTo(1))

			cluster.Configure("queues.yaml", limited("9"), mistake.key, mistake.value)
			Eventually(scheduler.Metric("bridle_config_valid")).Should(BeZero())
			Eventually(cluster.Events(configs())).Should(harness.HaveWarning("ConfigurationRefused", mistake.key, mistake.message))
			Expect(scheduler.Queue("root.a")()).To(allowCPUs(1))
		}
		cluster.Create(fixture.Pod("p").Queue("root.a").CPU("1").Copies(2)...)
		Eventually(cluster.Pods()).Should(And(harness.HavePods(1, harness.BeRunning()), harness.HavePods(1, harness.LackQuota())))
	})

	It("warns of a key that is unknown, has no effect or needs a restart, and applies the rest", func() {
		cluster.Configure("service.clusterID", "east", "service.schedulingInterval", "1s", "service.policyGroup", "teams", "teams.yaml", limited("1"))
		scheduler := cluster.StartScheduler()
		Expect(scheduler.LogLines("WARN", "service.clusterID", "nearest known key is service.clusterId")()).NotTo(BeEmpty())
		Expect(scheduler.LogLines("WARN", "service.schedulingInterval", "no effect")()).NotTo(BeEmpty())

		cluster.Configure("service.clusterId", "west", "service.preference", "false", "teams.yaml", limited("2"))
		Eventually(scheduler.Queue("root.a")).Should(allowCPUs(2))
		Eventually(cluster.Events(configs())).Should(And(
			harness.HaveWarning("ConfigurationWarning", "service.clusterId", "needs a restart"),
			harness.HaveWarning("ConfigurationWarning", "nearest known key is service.preferences")))

		reload(scheduler, func() { cluster.Configure("service.enableConfigHotRefresh", "false") })
		cluster.Configure("teams.yaml", limited("3"))
		Eventually(cluster.Events(configs())).Should(harness.HaveWarning("ConfigurationWarning", "changes wait for a restart"))
		Expect(scheduler.Queue("root.a")()).To(allowCPUs(2))
		Expect(scheduler.Restart().Queue("root.a")()).To(allowCPUs(3))
	})

	It("starts and reloads with a stored setting that has no plain meaning, and refuses a new one", func() {
		queue := fixture.Queue("a").Properties("owner", "ann")
		cluster.SetQueues(queue.Max("vcore", "1"))
		scheduler := cluster.StartScheduler()
		Expect(scheduler.LogLines("WARN", "unknown property", "stored already")()).NotTo(BeEmpty())
		cluster.SetQueues(queue.Max("vcore", "2"))
		Eventually(scheduler.Queue("root.a")).Should(allowCPUs(2))

		queue.SubmitACL = "ann, bob"
		cluster.SetQueues(queue.Max("vcore", "3"))
		Eventually(cluster.Events(configs())).Should(harness.HaveWarning("ConfigurationRefused", "read as groups"))
		Expect(scheduler.Queue("root.a")()).To(allowCPUs(2))
	})

	It("closes a queue whose maximum is zero, and limits cpu and users in a queue of any spelling", func() {
		cluster.SetQueues(fixture.Queue("closed").Max("vcore", "0"), fixture.Queue("cpu").Max("cpu", "1"), fixture.Queue("Team").UserMax("ann", "vcore", "1"))
		cluster.Create(fixture.Node("n1").CPU("16"), fixture.Namespace("shut", "yunikorn.apache.org/namespace.quota", `{"cpu": 0}`))
		cluster.Create(fixture.Pod("closed").Queue("root.closed"), fixture.Pod("shut").In("shut").Label("in", "shut"))
		for _, queue := range []string{"cpu", "team"} {
			cluster.Create(fixture.Pod(queue).Label("in", queue).Queue("root." + queue).User("ann").CPU("1").Copies(2)...)
		}
		cluster.StartScheduler()
		Eventually(cluster.Pod("closed")).Should(harness.LackQuota("root.closed"))
		Eventually(cluster.Pods("in=shut")).Should(harness.HavePods(1, harness.LackQuota("root.shut")))
		Eventually(cluster.Pods("in=cpu")).Should(And(harness.HavePods(1, harness.BeRunning()), harness.HavePods(1, harness.LackQuota("vcore"))))
		Eventually(cluster.Pods("in=team")).Should(And(harness.HavePods(1, harness.BeRunning()), harness.HavePods(1, harness.LackQuota(`user "ann"`))))

		cluster.SetQueues(fixture.Queue("closed").Max("vcore", "1"), fixture.Queue("cpu"), fixture.Queue("Team"))
		Eventually(cluster.Pod("closed")).Should(harness.BeRunning())
	})

	It("keeps an inherited template through a reload", func() {
		configure := func(cpus string) {
			teams := fixture.Queue("teams")
			teams.Parent = true
			file := fixture.Queues(teams, fixture.Queue("a").Max("vcore", cpus))
			file.PlacementRules[0].Create = true
			file.Queues[0].ChildTemplate.Resources.Max = map[string]string{"vcore": "2"}
			cluster.Configure("queues.yaml", file.String())
		}
		configure("4")
		cluster.Create(fixture.Node("n1"))
		scheduler := cluster.StartScheduler()
		reload(scheduler, func() { configure("5") })
		cluster.Create(fixture.Pod("p").Queue("root.teams.new"))
		Eventually(scheduler.Queue("root.teams.new")).Should(allowCPUs(2))
	})

	It("warns once of a resource that no node offers, with the nearest that one does", func() {
		const class = "deviceclass.resource.kubernetes.io/gpu.example.com"
		cluster.SetQueues(fixture.Queue("a").Max("vcore", "1", class, "1", "nvidia.com/gpus", "48"))
		cluster.Create(fixture.GPUClass())
		scheduler := cluster.StartScheduler()
		cluster.Create(fixture.Node("n1").Resource("nvidia.com/gpu", "8"))
		Eventually(cluster.Events(configs())).Should(
			harness.HaveWarning("ConfigurationWarning", `no node offers the resource "nvidia.com/gpus"`, "is nvidia.com/gpu"))

		cluster.SetQueues(fixture.Queue("a").Max("nvidia.com/gpus", "48", "zemory", "1Gi"))
		Eventually(cluster.Events(configs())).Should(harness.HaveWarning("ConfigurationWarning", `"zemory"`, "is memory"))
		Expect(scheduler.LogLines("no node offers")()).To(HaveLen(2))
	})

	It("reads files as people save them", func() {
		saved := "\ufeff---\r\n# Our queues\r\n" + strings.ReplaceAll(limited("1"), "\n", "\r\n")
		cluster.Configure("queues.yaml", saved, "admissionController.filtering.generateUniqueAppId", " TRUE\r\n")
		cluster.Create(fixture.Node("n1"))
		cluster.Create(fixture.Pod("p").Queue("root.a").Copies(2)...)
		scheduler := cluster.StartScheduler()
		Expect(scheduler.Queue("root.a")()).To(allowCPUs(1))
		Eventually(scheduler.Dump()).Should(HaveField("Applications", HaveLen(2)))
		Expect(scheduler.LogLines("shim.config", "WARN")()).To(BeEmpty())
	})

	It("sets each logger's level, which its children inherit, without a restart", func() {
		cluster.Create(fixture.Node("n1"))
		scheduler := cluster.StartScheduler()
		run := func(name string) {
			cluster.Create(fixture.Pod(name).App(name))
			Eventually(cluster.Pod(name)).Should(harness.BeRunning())
		}
		run("by-default")
		Expect(scheduler.LogLines("\tcore.scheduler", "by-default")()).To(BeEmpty())

		reload(scheduler, func() {
			cluster.Configure("log.level", "error", "log.core.scheduler.level", "DEBUG", "log.core.scheduler.queue.level", "2")
		})
		run("verbose")
		Expect(scheduler.LogLines("\tcore.scheduler.application\t", "verbose")()).To(ContainElement(
			MatchRegexp(`^\d{4}-\d\d-\d\dT[\d:.]+\S+\t(INFO|DEBUG)\tcore\.scheduler\.application\t\S+\.go:\d+\t.+\t\{.+\}$`)))
		Expect(scheduler.LogLines("\tDEBUG\tcore.scheduler")()).NotTo(BeEmpty())
		Expect(scheduler.LogLines("\tcore.scheduler.queue\t")()).To(BeEmpty())
		Expect(scheduler.LogLines("Reloaded the configuration")()).To(BeEmpty())

		cluster.Configure("log.shim.level", "info")
		Eventually(scheduler.LogLines("\tshim.config\t", "Reloaded the configuration")).Should(HaveLen(1))
	})

	It("says whose pods the scheduler places", func() {
		cluster.Configure("service.schedulerNames", "batch, default-scheduler")
		cluster.Create(fixture.Node("n1"), fixture.Pod("not-ours"), fixture.Pod("foreign").CPU("1").On("n1"),
			fixture.Pod("batch").Scheduler("batch"), fixture.Pod("plain").Scheduler(""))
		// Plugin mode wants its profile among the names.
		scheduler := cluster.StartScheduler(harness.WithConfig(func(config *configv1.KubeSchedulerConfiguration) {
			config.Profiles[0].SchedulerName = new("batch")
		}))
		Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeRunning()))
		Expect(cluster.Pod("not-ours")()).To(And(Not(harness.BeBound()), HaveField("Status.Conditions", BeEmpty())))
		Expect(scheduler.Node("n1")()).To(And(HaveField("Allocations", HaveLen(2)), HaveField("ForeignAllocations", HaveLen(1))))
	})

	It("says which nodes it uses, and follows their labels", func() {
		cluster.Configure("service.nodeSelector", "pool in (batch,gpu)")
		cluster.Create(fixture.Node("ours").CPU("1").Label("pool", "batch"), fixture.Node("theirs").Label("pool", "web"))
		cluster.Create(fixture.Pod("p").CPU("1").Copies(2)...)
		scheduler := cluster.StartScheduler()
		Eventually(cluster.Pods()).Should(And(harness.HavePods(1, harness.BeRunning("ours")), harness.HavePods(1, harness.LackANode("0/1 nodes"))))

		cluster.Label(fixture.Node("theirs"), "pool", "gpu")
		Eventually(cluster.Pods()).Should(harness.HavePods(1, harness.BeRunning("theirs")))
		cluster.Label(fixture.Node("theirs"), "pool", "web")
		Eventually(scheduler.Usage("root", "vcore")).Should(Equal(1000))
		Expect(cluster.Pods()()).To(harness.HavePods(2, harness.BeRunning()))
		cluster.Label(fixture.Node("theirs"), "pool", "gpu")
		Eventually(scheduler.Usage("root", "vcore")).Should(Equal(2000))
	})
})

var _ = Describe("yunikorn-scheduler validate", Label("configuration"), func() {
	It("checks a file with no cluster, and names the key or the line", func() {
		const queues = "partitions:\n- name: default\n  queues:\n  - name: root\n    queues:\n    - name: a\n"
		const manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: yunikorn-configs}\ndata:\n"
		example, err := os.ReadFile(harness.RepoPath("examples/queues/two-teams.yaml"))
		Expect(err).NotTo(HaveOccurred())
		dir := GinkgoT().TempDir()
		for name, file := range map[string]struct {
			text   string
			status int
			output string
		}{
			"example.yaml": {string(example), 0, "^example.yaml is valid\n$"},
			"notepad.yaml": {"\ufeff---\r\n" + strings.ReplaceAll(string(example), "\n", "\r\n"), 0, "^notepad.yaml is valid\n$"},
			"acl.yaml":     {queues + "      submitacl: ann, bob\n", 1, "acl.yaml: line 7: .*read as groups"},
			"unknown.yaml": {manifest + "  kubernetes.qsp: '5'\n", 0, "Warning: .*line 5: .*nearest known key is kubernetes.qps"},
			"field.yaml":   {queues + "      maxaplications: 1\n", 1, "field.yaml: line 7: .*maxapplications"},
			"value.yaml":   {manifest + "  service.volumeBindTimeout: '10'\n", 1, "service.volumeBindTimeout: line 5: .*duration"},
			"empty.yaml":   {"", 1, "empty.yaml: is empty"},
		} {
			Expect(os.WriteFile(filepath.Join(dir, name), []byte(file.text), 0o600)).To(Succeed())
			command := exec.CommandContext(cluster.Context(), harness.Program("yunikorn-scheduler"), "validate", name)
			command.Dir, command.Env = dir, []string{}
			output, _ := command.CombinedOutput()
			Expect(string(output)).To(MatchRegexp(file.output))
			Expect(command.ProcessState.ExitCode()).To(Equal(file.status), name)
		}
	})

	It("prints the configuration as it is understood", func() {
		command := exec.CommandContext(cluster.Context(), harness.Program("yunikorn-scheduler"), "validate", "--print", "-")
		command.Stdin = strings.NewReader("partitions: [{queues: [{name: Team, resources: {max: {cpu: 2}}}]}]")
		Expect(command.Output()).To(MatchYAML(`partitions: [{name: default, queues: [{name: team, resources: {max: {vcore: "2"}}}]}]`))
	})
})
