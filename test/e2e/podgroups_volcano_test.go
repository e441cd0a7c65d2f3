package e2e_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("Volcano's PodGroup", Label("podgroups"), func() {
	const volcano = fixture.Volcano
	inPhase := func(phase string) OmegaMatcher { return HaveKeyWithValue("phase", phase) }
	BeforeEach(func() { serveGroups(volcano) })

	It("goes through its queue, and through Volcano's phases", func() {
		cluster.Configure("service.schedulerNames", "yunikorn,volcano")
		cluster.SetQueues(fixture.Queue("research"))
		cluster.Create(nodeWithCPUs("n1", 1))
		members := declareGang(volcano, "g", 2, "queue: research").Scheduler("volcano").Copies(2)
		scheduler := cluster.StartScheduler()
		status := groupStatus(volcano, "g")
		Eventually(status).Should(inPhase("Inqueue"))
		cluster.Create(members[0])
		Eventually(status).Should(And(inPhase("Inqueue"), haveCondition("Unschedulable", "True", "NotEnoughTasks", "1 of 2 pods exist")))
		cluster.Create(members[1])
		Eventually(status).Should(haveCondition("Unschedulable", "True", "NotEnoughResources", "1 of 2 members fit"))
		cluster.Create(nodeWithCPUs("n2", 1))
		Eventually(status).Should(And(inPhase("Running"), HaveKeyWithValue("running", int64(2)), haveCondition("Scheduled", "True", "", "")))
		Expect(scheduler.Usage("root.research", "pods")()).To(Equal(2))
		cluster.Finish(members...)
		Eventually(status).Should(And(inPhase("Completed"), HaveKeyWithValue("running", int64(0)), HaveKeyWithValue("succeeded", int64(2))))
	})

	It("does not count the pods of an earlier group of its name", func() {
		earlier := groupMember(volcano, "g").On("n1")
		cluster.Create(fixture.Node("n1"), earlier)
		cluster.Finish(earlier)
		harness.Update(cluster, earlier, func(pod *v1.Pod) { pod.Status.StartTime = &metav1.Time{Time: time.Now().Add(-time.Hour)} }, "status")
		cluster.Create(declareGang(volcano, "g", 2, "").Copies(1)...)
		cluster.StartScheduler()
		Eventually(cluster.Pod("g-0")).Should(waitForGang("1 of 2 pods exist"))
	})

	It("is left alone without pods, unless Bridle answers to volcano", func() {
		cluster.Create(fixture.Node("n1"), fixture.PodGroup(volcano, "theirs", 1, ""))
		cluster.Create(declareGang(volcano, "ours", 1, ""))
		cluster.StartScheduler()
		Eventually(groupStatus(volcano, "ours")).Should(inPhase("Running"))
		Expect(groupStatus(volcano, "theirs")()).To(BeEmpty())
	})

	It("says that its namespace's ResourceQuota could never hold it", func() {
		quota := &v1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "small"}, Spec: v1.ResourceQuotaSpec{Hard: fixture.Resources("requests.cpu", "2")}}
		cluster.Create(fixture.Node("n1"))
		cluster.Create(declareGang(volcano, "g", 3, "minResources: {cpu: 3}").Copies(2)...)
		cluster.Create(quota)
		cluster.StartScheduler()
		const never = `ResourceQuota "small" could never hold it: it needs 3 of requests.cpu, and the limit is 2`
		Eventually(gangMembers("g")).Should(harness.HavePods(2, waitForGang(never)))
		Eventually(groupStatus(volcano, "g")).Should(And(inPhase("Pending"), haveCondition("Unschedulable", "True", "", never)))
		cluster.Delete(quota)
		Eventually(groupStatus(volcano, "g")).Should(inPhase("Inqueue"))
	})

	It("needs the minimum of each task", func() {
		declareGang(volcano, "g", 3, "minTaskMember: {master: 1, worker: 2}")
		task := func(name string) fixture.PodBuilder {
			return groupMember(volcano, "g").Annotation("volcano.sh/task-spec", name)
		}
		cluster.Create(append(task("worker").Copies(3), nodeWithCPUs("n1", 3))...)
		cluster.StartScheduler()
		Eventually(gangMembers("g")).Should(harness.HavePods(3, waitForGang(`in task "master", 0 of 1 pods exist`)))
		cluster.Create(task("master"))
		Eventually(gangMembers("g")).Should(harness.HavePods(3, harness.BeRunning()))
		Expect(cluster.Pod("g")()).To(harness.BeBound())
	})

	It("starts whole subgroups", func() {
		members := declareGang(volcano, "g", 2, "subGroupPolicy: [{name: replica, matchLabelKeys: [replica], subGroupSize: 2, minSubGroups: 1}]").Copies(6)
		for i, member := range members {
			cluster.Create(member.(fixture.PodBuilder).Label("replica", fmt.Sprint(i%3)))
		}
		cluster.Create(nodeWithCPUs("n1", 5))
		cluster.StartScheduler()
		Eventually(cluster.Pods("replica=2")).Should(harness.HavePods(2, harness.LackANode("1 of 2 members fit")))
		Eventually(gangMembers("g")).Should(harness.HavePods(4, harness.BeRunning()))
	})

	It("loses whole subgroups to a preemptor, and keeps the one that it needs", func() {
		cluster.SetQueues(fixture.Queue("default"), fixture.Queue("owner").Guaranteed("vcore", "2").Properties("preemption.delay", "1ms"))
		cluster.Create(fixture.Node("n1"))
		member := declareGang(volcano, "g", 2, "subGroupPolicy: [{name: replica, matchLabelKeys: [replica], subGroupSize: 2, minSubGroups: 1}]")
		for i, pod := range member.Queue("root.default").Copies(4) {
			cluster.Create(pod.(fixture.PodBuilder).Label("replica", fmt.Sprint(i%2)).On("n1"))
		}
		cluster.StartScheduler()
		cluster.Create(fixture.Pod("preemptor").App("owner").Queue("root.owner").CPU("2"))
		Eventually(cluster.Pod("preemptor")).Should(harness.BeRunning())
		Expect(cluster.Pods("replica=0")()).To(harness.HavePods(2, harness.BeRunning()))
	})

	It("holds its pods if it cannot be read, and says why", func() {
		cluster.Create(fixture.Node("n1"), declareGang(volcano, "g", 1, "minResources: {cpu: lots}"))
		cluster.StartScheduler()
		Eventually(cluster.Pod("g")).Should(waitForGang("minResources", `"lots"`))
		cluster.Patch(fixture.PodGroup(volcano, "g", 1, ""), `{"spec": {"minResources": {"cpu": "1"}}}`)
		awaitGang("g", 1)
	})

	It("is noticed when the right to read it comes later, and until then its pods wait", func() {
		cluster.Create(fixture.Node("n1"), declareGang(volcano, "g", 1, ""), fixture.Pod("plain"))
		account := cluster.ApacheAccount()
		cluster.StartScheduler(harness.WithAccount(account))
		Eventually(cluster.Pod("plain")).Should(harness.BeRunning())
		Eventually(cluster.Pod("g")).Should(waitForGang("cannot be read", "forbidden"))
		Expect(cluster.Sandbox.Grant(cluster.Context(), account, sandbox.Rule("list watch", "scheduling.volcano.sh", "podgroups"))).To(Succeed())
		awaitGang("g", 1)
	})

	It("is noticed when it is installed later", func() {
		cluster.UseOwnSandbox(sandbox.Options{})
		cluster.Create(fixture.Node("n1"), groupMember(volcano, "g"))
		cluster.StartScheduler()
		Eventually(cluster.Pod("g")).Should(waitForGang("cannot be read", "not installed"))
		serveGroups(volcano)
		declareGang(volcano, "g", 1, "")
		awaitGang("g", 1)
	})

	It("needs no list of ignored provisioners, since a driver that reports no limit blocks no pod", func() {
		class := fixture.StorageClass("local")
		cluster.Create(fixture.Node("n1"), class, fixture.PVC("data", "local"), &storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{Name: "n1"},
			Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: class.Provisioner, NodeID: "n1"}}},
		})
		cluster.Create(declareGang(volcano, "g", 1, "").Volume("data"))
		cluster.StartScheduler()
		awaitGang("g", 1)
	})
})

var _ = DescribeTableSubtree("A driver that comes first", Label("gangs", "podgroups"), func(kind string) {
	It("starts only with room for all of minResources, which is kept for its executors", func() {
		serveGroups(kind)
		cluster.Create(nodeWithCPUs("n1", 5), nodeWithCPUs("n2", 5), nodeWithCPUs("n3", 1))
		for i := range 8 {
			cluster.Create(declareGang(kind, fmt.Sprint("job", i), 1, "minResources: {cpu: 5}").Label("role", "driver"))
		}
		scheduler := cluster.StartScheduler()
		drivers := And(harness.HavePods(2, harness.BeRunning()), harness.HavePods(6, harness.LackANode()))
		Eventually(cluster.Pods("role=driver")).Should(drivers)
		awaitPlaceholders("job0", 4, 0)
		awaitPlaceholders("job1", 4, 0)

		By("keeping it over a restart, and from an urgent pod")
		scheduler.Restart()
		cluster.Create(fixture.PriorityClass("urgent", 10), fixture.Pod("rival").CPU("2").Priority("urgent"))
		executors := groupMember(kind, "job0").CPU("2").Copies(2)
		cluster.Create(executors[0])
		Eventually(cluster.Pod("job0-0")).Should(harness.BeRunning())
		cluster.Create(executors[1])
		awaitGang("job0", 3)
		cluster.Create(groupMember(kind, "job1").Copies(4)...)
		awaitGang("job1", 5)
		Expect(cluster.Pods("role=driver")()).To(harness.HavePods(2, harness.BeRunning()))
	})
}, Entry("with Volcano's PodGroup", fixture.Volcano), Entry("with the coscheduling PodGroup", fixture.Coscheduling))

var _ = It("What each operator makes runs as a gang", Label("podgroups"), func() {
	for _, kind := range []string{fixture.Native, fixture.Volcano, fixture.Coscheduling} {
		serveGroups(kind)
	}
	files, err := filepath.Glob(harness.RepoPath("examples/operators/*.yaml"))
	Expect(err).NotTo(HaveOccurred())
	files = slices.DeleteFunc(files, func(file string) bool { return filepath.Base(file) == "job.yaml" })
	Expect(files).NotTo(BeEmpty())
	cluster.Configure("service.schedulerNames", "yunikorn,volcano,scheduler-plugins-scheduler")
	// It has room for one pod of any example, and each needs more.
	cluster.Create(nodeWithCPUs("small", 1))
	for _, file := range files {
		cluster.Apply(filepath.Join("examples/operators", filepath.Base(file)))
	}
	cluster.StartScheduler()
	members := cluster.Pods("placeholder!=true")
	Eventually(members).Should(HaveEach(harness.LackANode("members fit")))
	cluster.Create(nodeWithCPUs("large", 64))
	Eventually(members).Should(HaveEach(harness.BeRunning()))
})
