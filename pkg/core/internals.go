package core

import (
	"net/http"
	"reflect"
	"time"
	"unsafe"

	"github.com/apache/yunikorn-core/pkg/rmproxy/rmevent"
	"github.com/apache/yunikorn-core/pkg/scheduler"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-core/pkg/scheduler/ugm"
	"github.com/julienschmidt/httprouter"
)

// This file lists all that Bridle uses of core beyond its exported API; see
// docs/architecture.md for why. A core without one of the functions fails to
// link, and a test covers the fields. Check the signatures on an upgrade.

//go:linkname schedule github.com/apache/yunikorn-core/pkg/scheduler.(*ClusterContext).schedule
func schedule(*scheduler.ClusterContext) bool

//go:linkname updateAllocations github.com/apache/yunikorn-core/pkg/scheduler.(*ClusterContext).handleRMUpdateAllocationEvent
func updateAllocations(*scheduler.ClusterContext, *rmevent.RMUpdateAllocationEvent)

//go:linkname updateApplications github.com/apache/yunikorn-core/pkg/scheduler.(*ClusterContext).handleRMUpdateApplicationEvent
func updateApplications(*scheduler.ClusterContext, *rmevent.RMUpdateApplicationEvent)

//go:linkname updateNodes github.com/apache/yunikorn-core/pkg/scheduler.(*ClusterContext).handleRMUpdateNodeEvent
func updateNodes(*scheduler.ClusterContext, *rmevent.RMUpdateNodeEvent)

//go:linkname reserve github.com/apache/yunikorn-core/pkg/scheduler.(*PartitionContext).reserve
func reserve(*scheduler.PartitionContext, *objects.Application, *objects.Node, *objects.Allocation)

//go:linkname unreserve github.com/apache/yunikorn-core/pkg/scheduler.(*PartitionContext).unReserve
func unreserve(*scheduler.PartitionContext, *objects.Application, *objects.Node, *objects.Allocation)

//go:linkname reservationCount github.com/apache/yunikorn-core/pkg/scheduler.(*PartitionContext).getReservationCount
func reservationCount(*scheduler.PartitionContext) int

//go:linkname moveTerminatedApp github.com/apache/yunikorn-core/pkg/scheduler.(*PartitionContext).moveTerminatedApp
func moveTerminatedApp(*scheduler.PartitionContext, string)

//go:linkname dropExpiredApps github.com/apache/yunikorn-core/pkg/scheduler.(*PartitionContext).cleanupExpiredApps
func dropExpiredApps(*scheduler.PartitionContext)

//go:linkname quotaPreemptionDue github.com/apache/yunikorn-core/pkg/scheduler/objects.(*Queue).tryAcquirePreemption
func quotaPreemptionDue(*objects.Queue) bool

//go:linkname preemptForQuota github.com/apache/yunikorn-core/pkg/scheduler/objects.(*QuotaPreemptionContext).tryPreemption
func preemptForQuota(*objects.QuotaPreemptionContext)

//go:linkname setQuotaPreemptionRunning github.com/apache/yunikorn-core/pkg/scheduler/objects.(*Queue).setQuotaPreemptionState
func setQuotaPreemptionRunning(*objects.Queue, bool)

//go:linkname insertAsk github.com/apache/yunikorn-core/pkg/scheduler/objects.(*sortedRequests).insert
func insertAsk(*[]*objects.Allocation, *objects.Allocation)

//go:linkname resort github.com/apache/yunikorn-core/pkg/scheduler/objects.(*Node).notifyListeners
func resort(*objects.Node)

//go:linkname groupOf github.com/apache/yunikorn-core/pkg/scheduler/ugm.(*UserTracker).getGroupForApp
func groupOf(*ugm.UserTracker, string) string

//go:linkname isTracked github.com/apache/yunikorn-core/pkg/scheduler/ugm.(*UserTracker).hasGroupForApp
func isTracked(*ugm.UserTracker, string) bool

//go:linkname newRouter github.com/apache/yunikorn-core/pkg/webservice.newRouter
func newRouter() *httprouter.Router

//go:linkname compressResponse github.com/apache/yunikorn-core/pkg/webservice.compressResponse
func compressResponse(http.Handler) http.Handler

// queuesByApp returns the index in which core leaves completed applications for good.
func queuesByApp(partition *scheduler.PartitionContext) *objects.AppQueueMapping {
	return *field[*objects.AppQueueMapping](partition, "appQueueMapping")
}

// startingApps returns the applications that count towards a queue's
// maxapplications before they run. The caller holds the queue's lock.
func startingApps(queue *objects.Queue) map[string]bool {
	return *field[map[string]bool](queue, "allocatingAcceptedApps")
}

// countApplications returns how many a queue lists.
func countApplications(queue *objects.Queue) int {
	queue.RLock()
	defer queue.RUnlock()
	return len(*field[map[string]*objects.Application](queue, "applications"))
}

// swapApplications replaces a queue's list, and returns the one it had.
func swapApplications(queue *objects.Queue, apps map[string]*objects.Application) map[string]*objects.Application {
	queue.Lock()
	defer queue.Unlock()
	list := field[map[string]*objects.Application](queue, "applications")
	apps, *list = *list, apps
	return apps
}

// dropInboxes frees the 17 MiB of channels that core's request handlers would read. Nothing is sent on them.
func dropInboxes(core *scheduler.Scheduler) {
	*field[chan any](core, "pendingAllocEvents"), *field[chan any](core, "pendingNodeEvents") = nil, nil
}

// stopGangTimer keeps core from timing an application's placeholders, which the cache does.
func stopGangTimer(app *objects.Application) {
	app.Lock()
	defer app.Unlock()
	*field[time.Duration](app, "execTimeout") = 0
}

// allowPreemptionCheck lifts the 15 seconds that core leaves between two searches for victims.
func allowPreemptionCheck(ask *objects.Allocation) {
	ask.Lock()
	defer ask.Unlock()
	*field[time.Time](ask, "preemptCheckTime") = time.Time{}
}

// highestPriority is that of an application's pending asks. The caller holds its lock.
func highestPriority(app *objects.Application) *int32 {
	return field[int32](app, "askMaxPriority")
}

// sortedAsks is the list that core schedules an application from. The caller holds its lock.
func sortedAsks(app *objects.Application) *[]*objects.Allocation {
	return field[[]*objects.Allocation](app, "sortedRequests")
}

func field[F, S any](owner *S, name string) *F {
	value := reflect.ValueOf(owner).Elem().FieldByName(name)
	if !value.Type().AssignableTo(reflect.TypeFor[F]()) {
		panic("core's field " + name + " has changed its type")
	}
	return (*F)(unsafe.Pointer(value.UnsafeAddr()))
}
