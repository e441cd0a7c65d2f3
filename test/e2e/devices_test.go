package e2e_test

import (
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/internal/sandbox/faults"
	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/sandbox/gpu"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

const (
	gpuResource  = resourceapi.ResourceDeviceClassPrefix + gpu.Driver
	a100Resource = resourceapi.ResourceDeviceClassPrefix + "a100"
	pluginGPU    = "nvidia.com/gpu"
)

func isModel(model string) string {
	return "device.attributes[" + strconv.Quote(gpu.Driver) + "].model == " + strconv.Quote(model)
}

// modelClass selects some of the devices that fixture.GPUClass does.
func modelClass(model string) *resourceapi.DeviceClass {
	return gpu.Class(model, isModel(model))
}

func classWithExtendedName() *resourceapi.DeviceClass {
	class := fixture.GPUClass()
	class.Spec.ExtendedResourceName = new(pluginGPU)
	return class
}

func gpuPod(name, queue string) fixture.PodBuilder {
	return fixture.Pod(name).App(name).Label("job", name).Queue(queue).ClaimTemplate("one")
}

func waitsForQuota(texts ...string) OmegaMatcher {
	return harness.BeWaiting("SchedulingSkipped", texts...)
}

var _ = Describe("A device class", Label("devices"), func() {
	BeforeEach(func() {
		cluster.Create(fixture.Node("n1"), fixture.Node("n2"), fixture.Claim("one").GPUs(1).Template())
	})

	Describe("as a resource", func() {
		BeforeEach(func() { cluster.Create(fixture.GPUClass(), fixture.GPUs("n1", 8), fixture.GPUs("n2", 8)) })

		It("is held to a queue's maximum, which the waiting pods name", func() {
			cluster.SetQueues(fixture.Queue("a").Max(gpuResource, "5"))
			s := cluster.StartScheduler()
			cluster.CreateAtOnce(gpuPod("p", "root.a").Copies(12)...)

			Eventually(cluster.Pods()).Should(And(harness.HavePods(5, harness.BeRunning()), harness.HavePods(7, waitsForQuota("root.a", gpuResource))))
			Expect(s.Usage("root.a", gpuResource)()).To(Equal(5))
			Expect(s.Node("n1")()).To(HaveField("Capacity", HaveKeyWithValue(gpuResource, int64(8))))
		})

		It("is held to the limits of a user, a group and a namespace", func() {
			cluster.SetQueues(fixture.Queue("a").UserMax("ann", gpuResource, "1").GroupMax("lab", gpuResource, "2"))
			cluster.StartScheduler()
			cluster.Create(fixture.Namespace("limited", "yunikorn.apache.org/namespace.quota", `{"`+gpuResource+`": "3"}`))
			template := fixture.Claim("one").GPUs(1).Template()
			template.Namespace = "limited"
			cluster.Create(template)
			cluster.CreateAtOnce(gpuPod("user", "root.a").User("ann").Copies(2)...)
			cluster.CreateAtOnce(gpuPod("group", "root.a").User("bob", "lab").Copies(3)...)
			cluster.CreateAtOnce(gpuPod("namespace", "root.limited").In("limited").Copies(4)...)

			for job, bound := range map[string]int{"user": 1, "group": 2, "namespace": 3} {
				Eventually(cluster.Pods("job="+job)).Should(And(harness.HavePods(bound, harness.BeRunning()), harness.HavePods(1, waitsForQuota(gpuResource))), job)
			}
		})

		It("is charged for what each kind of request takes, and the same after a restart", func() {
			cluster.SetQueues(fixture.Queue("several"), fixture.Queue("all"), fixture.Queue("admin"), fixture.Queue("first"))
			s := cluster.StartScheduler()
			cluster.Label(fixture.Namespace(cluster.Namespace), resourceapi.DRAAdminNamespaceLabelKey, "true")
			all := resourceapi.ExactDeviceRequest{DeviceClassName: gpu.Driver, AllocationMode: resourceapi.DeviceAllocationModeAll}
			admin := all
			admin.AdminAccess = new(true)
			cluster.Create(
				fixture.Claim("all").Request(resourceapi.DeviceRequest{Exactly: &all}),
				fixture.Pod("all").App("all").Queue("root.all").Claim("all"))
			Eventually(cluster.Pod("all")).Should(harness.BeRunning())
			cluster.Create(
				fixture.Claim("three").GPUs(1).GPUs(2),
				fixture.Pod("several").App("several").Queue("root.several").Claim("three").ClaimTemplate("one"),
				fixture.Claim("admin").Request(resourceapi.DeviceRequest{Exactly: &admin}),
				fixture.Pod("admin").App("admin").Queue("root.admin").Claim("admin"))
			Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeRunning()))
			cluster.Create(
				fixture.Claim("first").Request(resourceapi.DeviceRequest{FirstAvailable: []resourceapi.DeviceSubRequest{
					{Name: "six", DeviceClassName: gpu.Driver, Count: 6}, {Name: "two", DeviceClassName: gpu.Driver, Count: 2},
				}}),
				fixture.Pod("first").App("first").Queue("root.first").Claim("first"))
			Eventually(cluster.Pod("first")).Should(harness.BeRunning())

			for _, s := range []func() *harness.Scheduler{func() *harness.Scheduler { return s }, s.Restart} {
				running := s()
				for queue, devices := range map[string]int{"root.several": 4, "root.all": 8, "root.admin": 0, "root.first": 2} {
					Eventually(running.Usage(queue, gpuResource)).Should(Equal(devices), queue)
				}
			}
		})

		It("is charged once for a shared claim, for as long as any pod uses it", func() {
			cluster.SetQueues(fixture.Queue("a").Max(gpuResource, "2"))
			s := cluster.StartScheduler()
			sharer := func(name string) fixture.PodBuilder { return fixture.Pod(name).Queue("root.a").Claim("shared") }
			cluster.Create(fixture.Claim("shared").GPUs(2), sharer("first"))
			Eventually(cluster.Pod("first")).Should(harness.BeRunning())
			cluster.Create(sharer("second"), sharer("third"), gpuPod("rival", "root.a"))
			Eventually(cluster.Pods()).Should(And(harness.HavePods(3, harness.BeRunning()), harness.HavePods(1, waitsForQuota("root.a"))))

			cluster.Finish(sharer("first"), sharer("second"))
			Eventually(s.Usage("root.a", "pods")).Should(Equal(1))
			Consistently(cluster.Pod("rival")).ShouldNot(harness.BeBound())
			cluster.Finish(sharer("third"))
			Eventually(cluster.Pod("rival")).Should(harness.BeRunning())
		})
	})

	It("cannot be got round through a wider class", func() {
		cluster.Create(fixture.GPUClass(), modelClass("a100"), fixture.GPUs("n1", 4).Model("a100"), fixture.GPUs("n2", 2).Model("t4"))
		cluster.SetQueues(fixture.Queue("a").Max(a100Resource, "1"))
		s := cluster.StartScheduler()
		cluster.CreateAtOnce(gpuPod("p", "root.a").Copies(5)...)

		Eventually(cluster.Pods()).Should(And(
			harness.HavePods(1, harness.BeRunning("n1")), harness.HavePods(2, harness.BeRunning("n2")), harness.HavePods(2, harness.BeWaiting(""))))
		Consistently(s.Usage("root.a", a100Resource)).Should(Equal(1))
	})

	It("shares its quota with a device plugin's resource of the same name", func() {
		cluster.Create(classWithExtendedName(), fixture.GPUs("n1", 2), fixture.Node("plugin").Resource(pluginGPU, "2"))
		cluster.SetQueues(fixture.Queue("a").Max(pluginGPU, "3"))
		s := cluster.StartScheduler()
		cluster.CreateAtOnce(fixture.Pod("p").Queue("root.a").Request(pluginGPU, "1").Copies(3)...)
		Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeRunning("n1", "plugin")))

		cluster.Create(fixture.GPUs("n2", 2), gpuPod("claimer", "root.a"))
		Eventually(cluster.Pod("claimer")).Should(waitsForQuota("root.a", pluginGPU))
		cluster.Finish(fixture.Pod("p-0"))
		Eventually(cluster.Pod("claimer")).Should(harness.BeRunning())
		Eventually(s.Usage("root.a", pluginGPU)).Should(Equal(3))
	})

	Describe("in a task group", func() {
		member := func(name, queue string) fixture.PodBuilder {
			return gpuPod(name, queue).Gang(fixture.Group("workers", 6, gpuResource, "1")).GangPolicy("Hard", time.Hour)
		}

		It("lets two gangs that each need most devices run one after the other", func() {
			cluster.Create(fixture.GPUClass(), fixture.GPUs("n1", 4), fixture.GPUs("n2", 4))
			cluster.SetQueues(fixture.Queue("a"), fixture.Queue("b"))
			cluster.CreateAtOnce(append(member("a", "root.a").Copies(6), member("b", "root.b").Copies(6)...)...)
			s := cluster.StartScheduler()

			Eventually(cluster.Pods("job")).Should(harness.HavePods(6, harness.BeRunning()))
			first, second := "a", "b"
			if harness.Now(cluster.Pod("a-0")).Spec.NodeName == "" {
				first, second = second, first
			}
			Expect(cluster.Pods("job=" + first)()).To(harness.HavePods(6, harness.BeRunning()))
			Eventually(cluster.Pods("job=" + second)).Should(harness.HavePods(6, harness.LackANode("2 of 6 members fit")))
			Expect(s.Usage("root."+second, gpuResource)()).To(BeZero())
			Expect(cluster.Claims()()).To(WithTransform(allocatedDevices, HaveLen(6)))

			cluster.Finish(member(first, "").Copies(6)...)
			Eventually(cluster.Pods("job=" + second)).Should(harness.HavePods(6, harness.BeRunning()))
			Eventually(cluster.Pods()).Should(harness.HavePods(0, harness.BePlaceholder()))
		})

		It("keeps a device plugin's resource in the placeholder, and allocates no claim for it", func() {
			cluster.Create(classWithExtendedName(), fixture.GPUs("n1", 2))
			cluster.StartScheduler()
			cluster.Create(fixture.Pod("p").App("job").Request(pluginGPU, "1").Gang(fixture.Group("workers", 3, pluginGPU, "1")))
			Eventually(cluster.Pods()).Should(harness.HavePods(2, harness.BePlaceholder(), harness.LackANode("2 of 3 members fit"),
				HaveField("Spec.Containers", ContainElement(HaveField("Resources.Requests", HaveKey(v1.ResourceName(pluginGPU)))))))

			cluster.Create(fixture.GPUs("n2", 1))
			Eventually(cluster.Pods()).Should(harness.HavePods(3, harness.BeRunning()))
			Expect(cluster.Claims()()).To(HaveLen(1), "only the real pod should have a claim")
		})

		It("lets members share one claim", func() {
			cluster.Create(fixture.GPUClass(), fixture.GPUs("n1", 1), fixture.GPUs("n2", 1), fixture.Claim("shared").GPUs(1))
			cluster.Create(gangMember("g", 3).Claim("shared").Copies(3)...)
			s := cluster.StartScheduler()
			awaitGang("g", 3)
			Expect(cluster.PodsPerNode()()).To(ConsistOf(3))
			Eventually(s.Usage("root", gpuResource)).Should(Equal(1))
		})
	})

	Describe("in a guarantee", func() {
		queues := func(guaranteed string) {
			cluster.SetQueues(fixture.Queue("borrower"),
				fixture.Queue("owner").Guaranteed(gpuResource, guaranteed).Properties("preemption.delay", "1ms"))
		}

		It("is won back from as few pods as will do", func() {
			cluster.Create(fixture.GPUClass(), fixture.GPUs("n1", 8), fixture.Claim("four").GPUs(4).Template())
			queues("8")
			cluster.StartScheduler()
			cluster.Create(append(gpuPod("small", "root.borrower").Copies(4), fixture.Pod("large").App("small").Queue("root.borrower").ClaimTemplate("four").Copies(1)...)...)
			Eventually(cluster.Pods()).Should(harness.HavePods(5, harness.BeRunning()))

			cluster.Create(fixture.Pod("owner").App("owner").Queue("root.owner").ClaimTemplate("four"))
			Eventually(cluster.Pod("owner")).Should(harness.BeRunning())
			Expect(cluster.Pods("job=small")()).To(harness.HavePods(4, harness.BeRunning()))
		})

		It("evicts no pod whose devices the preemptor could not use", func() {
			cluster.Create(fixture.GPUClass(), fixture.GPUs("n1", 3).Model("t4"), fixture.GPUs("n1", 1).Pool("fast").Model("a100"), fixture.GPUs("n2", 2).Model("t4"),
				fixture.Claim("a100").GPUs(1, isModel("a100")).Template(), fixture.Claim("h100").GPUs(1, isModel("h100")).Template())
			queues("4")
			cluster.StartScheduler()
			cluster.Create(fixture.Pod("holder").App("holder").Queue("root.borrower").ClaimTemplate("a100"))
			Eventually(cluster.Pod("holder")).Should(harness.BeRunning())
			cluster.CreateAtOnce(gpuPod("bystander", "root.borrower").Copies(5)...)
			Eventually(cluster.Pods()).Should(harness.HavePods(6, harness.BeRunning()))

			owner := func(model string) fixture.PodBuilder {
				return fixture.Pod(model).App(model).Queue("root.owner").ClaimTemplate(model)
			}
			cluster.Create(owner("h100"), owner("a100"))
			Eventually(cluster.Pod("a100")).Should(harness.BeRunning("n1"))
			Eventually(cluster.Pod("h100")).Should(harness.BeWaiting(v1.PodReasonUnschedulable))
			Expect(cluster.Pods("job=bystander")()).To(harness.HavePods(5, harness.BeRunning(), HaveField("DeletionTimestamp", BeNil())))
		})

		It("is won back in the example of two teams", func() {
			cluster.Create(fixture.GPUClass(), fixture.GPUs("n1", 4), fixture.GPUs("n2", 4))
			queues, err := sandbox.ReadManifest(harness.RepoPath("examples/gpu-teams/queues.yaml"))
			Expect(err).NotTo(HaveOccurred())
			queues[0].SetNamespace(cluster.SchedulerNamespace)
			cluster.Create(queues...)
			s := cluster.StartScheduler()
			cluster.Apply("examples/gpu-teams/research.yaml")
			Eventually(s.Usage("root.research", gpuResource)).Should(Equal(8))

			cluster.Apply("examples/gpu-teams/product.yaml")
			Eventually(cluster.Pods("team=product")).Should(harness.HavePods(4, harness.BeRunning()))
			Eventually(s.Usage("root.research", gpuResource)).Should(Equal(4))
		})
	})
})

func allocatedDevices(claims []*resourceapi.ResourceClaim) []string {
	var devices []string
	for _, claim := range claims {
		devices = append(devices, harness.Devices(claim)...)
	}
	return devices
}

var _ = Describe("The rest of DRA", Label("devices"), func() {
	BeforeEach(func() {
		cluster.Create(fixture.Node("n1"), fixture.Node("n2"), fixture.Claim("one").GPUs(1).Template())
	})
	pod := func(name string) fixture.PodBuilder { return fixture.Pod(name).ClaimTemplate("one") }
	expectBound := func(bound, waiting int) {
		GinkgoHelper()
		Eventually(cluster.Pods()).Should(And(
			harness.HavePods(bound, harness.BeRunning()), harness.HavePods(waiting, harness.BeWaiting(v1.PodReasonUnschedulable))))
	}

	It("honours selectors, constraints and device taints", func() {
		tainted := fixture.GPUs("n2", 2).Pool("tainted").Model("a100")
		for i := range tainted.Spec.Devices {
			tainted.Spec.Devices[i].Taints = []resourceapi.DeviceTaint{{Key: "broken", Effect: resourceapi.DeviceTaintEffectNoSchedule}}
		}
		pair := fixture.Claim("pair").GPUs(2, "!("+isModel("t4")+")")
		pair.Spec.Devices.Constraints = []resourceapi.DeviceConstraint{{MatchAttribute: new(resourceapi.FullyQualifiedName(gpu.Driver + "/model"))}}
		cluster.Create(fixture.GPUClass(), tainted, fixture.GPUs("n2", 2).Model("t4"),
			fixture.GPUs("n1", 1).Model("a100"), fixture.GPUs("n1", 1).Pool("other").Model("h100"), pair, fixture.Pod("p").Claim("pair"))
		cluster.StartScheduler()
		expectBound(0, 1)

		harness.Update(cluster, tainted, func(slice *resourceapi.ResourceSlice) {
			for i := range slice.Spec.Devices {
				slice.Spec.Devices[i].Taints = nil
			}
		})
		Eventually(cluster.Claim("pair")).Should(harness.HaveDevices("tainted/gpu-0", "tainted/gpu-1"))
		expectBound(1, 0)
	})

	It("gives out no more partitions than the whole allows", func() {
		memory := func(amount string) map[string]resourceapi.Counter {
			return map[string]resourceapi.Counter{"memory": {Value: resource.MustParse(amount)}}
		}
		partitions, whole := fixture.GPUs("n1", 4), fixture.GPUs("n1", 0)
		whole.Name, whole.Spec.SharedCounters = "whole", []resourceapi.CounterSet{{Name: "card", Counters: memory("40Gi")}}
		partitions.Spec.Pool.ResourceSliceCount, whole.Spec.Pool.ResourceSliceCount = 2, 2
		for i := range partitions.Spec.Devices {
			partitions.Spec.Devices[i].ConsumesCounters = []resourceapi.DeviceCounterConsumption{{CounterSet: "card", Counters: memory("20Gi")}}
		}
		cluster.Create(fixture.GPUClass(), whole, partitions)
		cluster.StartScheduler()
		cluster.CreateAtOnce(pod("p").Copies(3)...)
		expectBound(2, 1)
	})

	Describe("shares one device by its capacity", func() {
		share := func(name string) fixture.ClaimBuilder {
			claim := fixture.Claim(name).GPUs(1)
			claim.Spec.Devices.Requests[0].Exactly.Capacity = &resourceapi.CapacityRequirements{
				Requests: map[resourceapi.QualifiedName]resource.Quantity{"memory": resource.MustParse("10Gi")},
			}
			return claim
		}
		BeforeEach(func() {
			slice := fixture.GPUs("n1", 1)
			slice.Spec.Devices[0].AllowMultipleAllocations = new(true)
			slice.Spec.Devices[0].Capacity = map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{"memory": {Value: resource.MustParse("30Gi")}}
			cluster.Create(fixture.GPUClass(), slice, share("share").Template())
			cluster.StartScheduler()
		})

		It("among as many pods as fit", func() {
			cluster.CreateAtOnce(fixture.Pod("p").ClaimTemplate("share").Copies(4)...)
			expectBound(3, 1)
		})

		It("also with a pod that came while another's share was counted twice", func() {
			write := cluster.Faults().Inject(faults.Requests("update", "resourceclaims/status").Named("held"), faults.Hold())
			cluster.Create(share("written"), share("held"), share("last"), fixture.Pod("early").Claim("written").Claim("held"))
			Eventually(write.Hits).Should(Equal(1))
			cluster.Create(fixture.Pod("late").Claim("last"))
			Eventually(cluster.Pod("late")).Should(harness.BeWaiting(v1.PodReasonUnschedulable))
			write.Release()
			expectBound(2, 0)
		})
	})

	It("gives each network-attached device to one pod, and the next when it is free", func() {
		cluster.Create(fixture.GPUClass(), fixture.GPUs("fabric", 2).Networked())
		cluster.StartScheduler()
		cluster.Create(pod("first"), pod("second"))
		expectBound(2, 0)
		cluster.Create(pod("third"))
		expectBound(2, 1)
		cluster.Finish(pod("first"))
		Eventually(cluster.Pod("third")).Should(harness.BeRunning())
	})

	It("follows classes and slices that come and go while pods wait", func() {
		s := cluster.StartScheduler()
		cluster.Create(pod("first"))
		Eventually(cluster.Pod("first")).Should(harness.BeWaiting("", gpu.Driver, "does not exist"))
		cluster.Create(fixture.GPUClass())
		expectBound(0, 1)
		cluster.Create(fixture.GPUs("n1", 1), fixture.GPUs("n2", 1))
		expectBound(1, 0)

		other := map[string]string{"n1": "n2", "n2": "n1"}[harness.Now(cluster.Pod("first")).Spec.NodeName]
		cluster.Delete(fixture.GPUs(other, 1))
		Eventually(s.Node(other)).Should(HaveField("Capacity", Not(HaveKey(gpuResource))))
		cluster.Create(pod("second"))
		expectBound(1, 1)
		cluster.Create(fixture.GPUs(other, 1))
		expectBound(2, 0)
	})

	It("names a bad selector and a full reservedFor list on their pods, and schedules the others", func() {
		full := fixture.Claim("full").GPUs(1)
		cluster.Create(fixture.GPUClass(), fixture.GPUs("n1", 4), full, fixture.Pod("holder").Claim("full"),
			fixture.Claim("bad").GPUs(1, `device.attributes["nowhere.example.com"].missing == 1`))
		cluster.StartScheduler()
		Eventually(cluster.Pod("holder")).Should(harness.BeRunning())
		harness.Update(cluster, full, func(claim *resourceapi.ResourceClaim) {
			for i := len(claim.Status.ReservedFor); i < resourceapi.ResourceClaimReservedForMaxSize; i++ {
				name := "tenant-" + strconv.Itoa(i)
				claim.Status.ReservedFor = append(claim.Status.ReservedFor,
					resourceapi.ResourceClaimConsumerReference{APIGroup: "example.com", Resource: "tenants", Name: name, UID: types.UID(name)})
			}
		}, "status")

		cluster.Create(fixture.Pod("bad").Claim("bad"), fixture.Pod("crowded").Claim("full"), pod("good"))
		Eventually(cluster.Pod("good")).Should(harness.BeRunning())
		Eventually(cluster.Pod("bad")).Should(harness.BeWaiting(v1.PodReasonSchedulerError, "CEL", "missing"))
		Eventually(cluster.Pod("crowded")).Should(harness.BeWaiting("", "full", "reservedFor"))
		harness.Update(cluster, full, func(claim *resourceapi.ResourceClaim) { claim.Status.ReservedFor = claim.Status.ReservedFor[:1] }, "status")
		Eventually(cluster.Pod("crowded")).Should(harness.BeRunning())
	})
})
