package core

import (
	"net/http"
	"reflect"
	"unsafe"

	"github.com/apache/yunikorn-core/pkg/common/resources"
	"github.com/apache/yunikorn-core/pkg/common/security"
	"github.com/apache/yunikorn-core/pkg/rmproxy/rmevent"
	"github.com/apache/yunikorn-core/pkg/scheduler"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-core/pkg/scheduler/placement"
	"github.com/apache/yunikorn-core/pkg/scheduler/ugm"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	"github.com/julienschmidt/httprouter"
)

// This file lists all that Bridle uses of core beyond its exported API; see
// docs/architecture.md for why. Each has a test of its meaning in internals_test.go.

//go:linkname updateApplications github.com/apache/yunikorn-core/pkg/scheduler.(*ClusterContext).handleRMUpdateApplicationEvent
func updateApplications(*scheduler.ClusterContext, *rmevent.RMUpdateApplicationEvent)

//go:linkname updateNodes github.com/apache/yunikorn-core/pkg/scheduler.(*ClusterContext).handleRMUpdateNodeEvent
func updateNodes(*scheduler.ClusterContext, *rmevent.RMUpdateNodeEvent)

//go:linkname removeAllocation github.com/apache/yunikorn-core/pkg/scheduler.(*PartitionContext).removeAllocation
func removeAllocation(*scheduler.PartitionContext, *si.AllocationRelease) ([]*objects.Allocation, *objects.Allocation)

//go:linkname moveTerminatedApp github.com/apache/yunikorn-core/pkg/scheduler.(*PartitionContext).moveTerminatedApp
func moveTerminatedApp(*scheduler.PartitionContext, string)

//go:linkname dropExpiredApps github.com/apache/yunikorn-core/pkg/scheduler.(*PartitionContext).cleanupExpiredApps
func dropExpiredApps(*scheduler.PartitionContext)

//go:linkname placementRules github.com/apache/yunikorn-core/pkg/scheduler.(*PartitionContext).getPlacementManager
func placementRules(*scheduler.PartitionContext) *placement.AppPlacementManager

//go:linkname resolveUser github.com/apache/yunikorn-core/pkg/scheduler.(*PartitionContext).convertUGI
func resolveUser(partition *scheduler.PartitionContext, user *si.UserGroupInformation, forced bool) (security.UserGroup, error)

//go:linkname canRunApp github.com/apache/yunikorn-core/pkg/scheduler/objects.(*Queue).canRunApp
func canRunApp(*objects.Queue, string) bool

//go:linkname fairShare github.com/apache/yunikorn-core/pkg/common/resources.getFairShare
func fairShare(allocated, guaranteed, fairMax *resources.Resource) float64

//go:linkname groupOf github.com/apache/yunikorn-core/pkg/scheduler/ugm.(*UserTracker).getGroupForApp
func groupOf(*ugm.UserTracker, string) string

//go:linkname newRouter github.com/apache/yunikorn-core/pkg/webservice.newRouter
func newRouter() *httprouter.Router

//go:linkname compressResponse github.com/apache/yunikorn-core/pkg/webservice.compressResponse
func compressResponse(http.Handler) http.Handler

// queuesByApp returns the index in which core leaves completed applications for good.
func queuesByApp(partition *scheduler.PartitionContext) *objects.AppQueueMapping {
	return *field[*objects.AppQueueMapping](partition, "appQueueMapping")
}

// setPlaceholderData sets what the REST API shows of a gang, most of whose members never have a placeholder.
func setPlaceholderData(app *objects.Application, data map[string]*objects.PlaceholderData) {
	app.Lock()
	defer app.Unlock()
	*field[map[string]*objects.PlaceholderData](app, "placeholderData") = data
}

// dropInboxes frees the 17 MiB of channels that core's request handlers would read. Nothing is sent on them.
func dropInboxes(core *scheduler.Scheduler) {
	*field[chan any](core, "pendingAllocEvents"), *field[chan any](core, "pendingNodeEvents") = nil, nil
}

func field[F, S any](owner *S, name string) *F {
	value := reflect.ValueOf(owner).Elem().FieldByName(name)
	if !value.Type().AssignableTo(reflect.TypeFor[F]()) {
		panic("core's field " + name + " has changed its type")
	}
	return (*F)(unsafe.Pointer(value.UnsafeAddr()))
}
