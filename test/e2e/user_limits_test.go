package e2e_test

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"github.com/apache/yunikorn-core/pkg/webservice/dao"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("User and group limits", Label("limits"), func() {
	const usage = "/ws/v1/partition/default/usage/"
	podOf := func(user string, groups ...string) fixture.PodBuilder {
		return fixture.Pod(user).App(user).Label("user", user).User(user, groups...).Queue("root.shared").CPU("1")
	}
	expectSplit := func(user string, running, held int, texts ...string) {
		GinkgoHelper()
		Eventually(cluster.Pods("user=" + user)).Should(And(
			harness.HavePods(running, harness.BeRunning()), harness.HavePods(held, harness.LackQuota(texts...))))
	}
	BeforeEach(func() { cluster.Create(fixture.Node("n1").CPU("16")) })

	It("hold a user to their own limit or else the wildcard's, and follow a reload", func() {
		cluster.SetQueues(fixture.Queue("shared").UserMax("ann", "vcore", "2").UserMax("*", "vcore", "1"))
		cluster.Create(slices.Concat(podOf("ann").Copies(3), podOf("bob").Copies(3))...)
		scheduler := cluster.StartScheduler()
		expectSplit("ann", 2, 1, `user "ann" is at its vcore limit in queue root.shared`)
		expectSplit("bob", 1, 2, `user "bob"`)
		Expect(harness.REST[dao.UserResourceUsageDAOInfo](scheduler, usage+"user/ann")()).To(
			HaveField("Queues.ResourceUsage", HaveKeyWithValue("vcore", BeEquivalentTo(2000))))

		cluster.SetQueues(fixture.Queue("shared").UserMax("ann", "vcore", "3").UserMax("*", "vcore", "2"))
		expectSplit("ann", 3, 0)
		expectSplit("bob", 2, 1)
	})

	It("make a group's members share its limit", func() {
		cluster.SetQueues(fixture.Queue("shared").GroupMax("research", "vcore", "2"))
		cluster.Create(podOf("ann", "staff", "research").On("n1").Copies(2)...)
		cluster.Create(podOf("bob", "research"), podOf("cat", "staff"))
		scheduler := cluster.StartScheduler()
		expectSplit("bob", 0, 1, `group "research"`, "vcore limit")
		expectSplit("cat", 1, 0)

		cluster.Finish(fixture.Pod("ann-0"))
		expectSplit("bob", 1, 0)
		Expect(harness.REST[dao.GroupResourceUsageDAOInfo](scheduler, usage+"group/research")()).To(
			HaveField("Applications", ConsistOf("ann", "bob")))
	})

	It("limit a user's applications, and free the place when one ends", func() {
		queue := fixture.Queue("shared")
		queue.Limits = []configs.Limit{{Users: []string{"ann"}, MaxApplications: 1}}
		cluster.SetQueues(queue)
		second := podOf("ann").App("second")
		second.Name = "second"
		cluster.Create(podOf("ann").On("n1"), second, podOf("bob"))
		cluster.StartScheduler()
		expectSplit("ann", 1, 1, `user "ann" is at its maxapplications limit in queue root.shared`)
		expectSplit("bob", 1, 0)

		cluster.Finish(podOf("ann"))
		Eventually(cluster.Pod("second")).Should(harness.BeRunning())
	})

	It("apply, as ACLs do, to any name that Kubernetes allows and to no other", func() {
		names := []string{"kim+gpu@example.org", "oidc|77c2", "oidc_0x7c_77c2", "7f3a9c1e-52b4-4d6a-8e0f-1b2c3d4e5f60", "system:serviceaccount:ci:runner", "Jo Smith"}
		var queues []fixture.QueueBuilder
		for i, name := range names {
			user, group := fixture.Queue(fmt.Sprint("user-", i)).UserMax(name, "vcore", "1"), fixture.Queue(fmt.Sprint("group-", i)).GroupMax(name, "vcore", "1")
			user.SubmitACL, group.SubmitACL = strconv.Quote(name), " "+strconv.Quote(name)
			queues = append(queues, user, group)
			for queue, pod := range map[string]fixture.PodBuilder{
				user.Name:  fixture.Pod(user.Name).User(name, "system:authenticated"),
				group.Name: fixture.Pod(group.Name).User("member", name),
			} {
				cluster.Create(pod.Label("user", queue).Queue("root." + queue).CPU("1").Copies(2)...)
			}
			other := names[(i+1)%len(names)]
			cluster.Create(fixture.Pod("other-"+user.Name).Label("user", "other").Queue("root."+user.Name).User(other, name))
		}
		file := fixture.Queues(queues...)
		file.Queues[0].SubmitACL = ""
		cluster.Configure("queues.yaml", file.String())
		cluster.StartScheduler()
		for _, queue := range queues {
			expectSplit(queue.Name, 1, 1, "limit in queue root."+queue.Name)
		}
		Eventually(cluster.Pods("user=other")).Should(harness.HavePods(len(names), HaveField("Status.Reason", "ApplicationRejected")))
	})

	It("charge a pod that names no application to its own user and queue", func() {
		cluster.SetQueues(fixture.Queue("a").UserMax("*", "vcore", "1"), fixture.Queue("b"))
		pod := func(user, queue string) fixture.PodBuilder {
			return fixture.Pod(user + "-" + queue).User(user).Queue("root." + queue).CPU("1")
		}
		// The last has the label that the webhook gives.
		cluster.Create(pod("ann", "a"), pod("bob", "a"), pod("bob", "b"), pod("cat", "b").App("yunikorn-"+cluster.Namespace+"-autogen"))
		scheduler := cluster.StartScheduler()
		expectCharges := func() {
			GinkgoHelper()
			Eventually(cluster.Pods()).Should(harness.HavePods(4, harness.BeRunning()))
			Expect(scheduler.Usage("root.a", "vcore")()).To(Equal(2000))
			for user, cpus := range map[string]int{"ann": 1, "bob": 2, "cat": 1} {
				Expect(harness.REST[dao.UserResourceUsageDAOInfo](scheduler, usage+"user/"+user)()).To(
					HaveField("Queues.ResourceUsage", HaveKeyWithValue("vcore", BeEquivalentTo(1000*cpus))), user)
			}
		}
		expectCharges()
		scheduler = scheduler.Restart()
		expectCharges()
	})

	It("know the user by the annotation, else by the old label, else as nobody", func() {
		const info, name = "yunikorn.apache.org/user.info", "yunikorn.apache.org/username"
		scheduler := cluster.StartScheduler()
		for _, known := range []struct {
			pod  fixture.PodBuilder
			user string
		}{
			{fixture.Pod("both").User("ann").Label(name, "bob"), "ann"},
			{fixture.Pod("label").Label(name, "bob"), "bob"},
			{fixture.Pod("account").User("system:serviceaccount:ci:runner", "system:serviceaccounts"), "system:serviceaccount:ci:runner"},
			{fixture.Pod("oidc").User("https://id.example.com#ann@example.com"), "https://id.example.com#ann@example.com"},
			{fixture.Pod("neither"), "nobody"},
			{fixture.Pod("broken").Annotation(info, `{"user": "ann"`), "nobody"},
			{fixture.Pod("nameless").User("", "research"), "nobody"},
		} {
			cluster.Create(known.pod.App(known.pod.Name))
			Eventually(scheduler.Application(known.pod.Name)).Should(HaveField("User", known.user))
		}
		Expect(scheduler.Application("nameless")()).To(HaveField("Groups", ConsistOf("research")))
		Eventually(cluster.Events(fixture.Pod("broken"))).Should(harness.HaveWarning("Scheduling", info, "malformed"))
	})
})
