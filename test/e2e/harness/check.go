package harness

import (
	"errors"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/internal/sandbox/kubelet"
)

// check runs after every spec that has passed so far.
func (c *Cluster) check() {
	if report := CurrentSpecReport(); report.Failed() || report.State.Is(types.SpecStateSkipped) {
		return
	}
	c.Heal()
	c.ExpectConsistent()
	if len(c.running()) > 0 {
		By("checking that deleting all pods brings all usage to zero")
		Eventually(func() error {
			// Again and again, since the scheduler may just have made a placeholder.
			if err := c.Sandbox.DeleteWorkloads(c.ctx); err != nil {
				return StopTrying("the pods cannot be deleted").Wrap(err)
			}
			return c.audit((*audit).emptiness)
		}).Should(Succeed())
	}
	for _, s := range c.schedulers {
		s.expectAlive()
		s.expectNoDrift()
	}
}

// Heal ends all faults, and all that the probe was told to do.
func (c *Cluster) Heal() {
	GinkgoHelper()
	for _, proxy := range c.proxies {
		Expect(proxy.Heal()).To(Succeed())
	}
	if c.probe != nil {
		c.probe.releaseAll()
	}
}

// ExpectConsistent expects that no device is given out twice and no kubelet has
// rejected a pod, and that the API server, the cache and core come to agree.
func (c *Cluster) ExpectConsistent() {
	GinkgoHelper()
	for _, s := range c.schedulers {
		s.expectAlive()
	}
	Expect(DevicesAreExclusive(Now(c.Claims()))).To(Succeed())
	if len(c.running()) > 0 {
		Eventually(func() error { return c.audit((*audit).agreement) }).Should(Succeed(), "the API server, the cache and core should agree")
	}
	Eventually(c.claimsAreReserved).Should(Succeed())
	Expect(c.TakeRejections()).To(BeEmpty(), "no kubelet should have rejected a pod")
}

func (s *Scheduler) expectAlive() {
	GinkgoHelper()
	if s.State() != nil && !s.mayEnd {
		Fail(s.ExitError().Error())
	}
}

func (s *Scheduler) expectNoDrift() {
	GinkgoHelper()
	if s.answers() && !s.cluster.driftSown {
		Expect(s.Metric("bridle_drift_total")()).To(BeZero(), "the scheduler's audit should have found nothing to mend")
	}
}

// DevicesAreExclusive returns an error for each device that two claims hold,
// other than by admin access or in shares.
func DevicesAreExclusive(claims []*resourceapi.ResourceClaim) error {
	var errs []error
	holders := map[string]string{}
	for _, claim := range claims {
		for _, result := range allocationResults(claim) {
			if ptr.Deref(result.AdminAccess, false) || result.ShareID != nil {
				continue
			}
			device := result.Driver + "/" + result.Pool + "/" + result.Device
			if holder, taken := holders[device]; taken {
				errs = append(errs, fmt.Errorf("device %s is in the claims %s and %s", device, holder, claim.Name))
			}
			holders[device] = claim.Name
		}
	}
	return errors.Join(errs...)
}

// claimsAreReserved catches a reservation that was taken from a pod after its kubelet had looked.
func (c *Cluster) claimsAreReserved() error {
	pods, podsErr := c.Pods()()
	claims, claimsErr := c.Claims()()
	errs := []error{podsErr, claimsErr}
	byName := map[string]*resourceapi.ResourceClaim{}
	for _, claim := range claims {
		byName[claim.Namespace+"/"+claim.Name] = claim
	}
	for _, pod := range pods {
		if pod.Spec.NodeName == "" || finished(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		names, err := kubelet.ClaimNames(pod)
		errs = append(errs, err)
		for _, name := range names {
			if claim := byName[pod.Namespace+"/"+name]; claim == nil || !resourceclaim.IsReservedForPod(pod, claim, false) {
				errs = append(errs, fmt.Errorf("pod %s is bound, but claim %s is not reserved for it", pod.Name, name))
			}
		}
	}
	return errors.Join(errs...)
}

func finished(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
}
