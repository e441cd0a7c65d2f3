package core

import (
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/yunikorn-core/pkg/common/resources"
	"github.com/apache/yunikorn-core/pkg/rmproxy/rmevent"
	"github.com/apache/yunikorn-core/pkg/scheduler"
	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-core/pkg/scheduler/ugm"
	sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"
	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

const maxPrivateFunctions, maxPrivateFields = 12, 4

// meanings has a test for each of core's private names that Bridle uses.
func meanings() map[string]func(*WithT, *running) {
	return map[string]func(*WithT, *running){
		"handleRMUpdateApplicationEvent": addsAndRemovesApplicationsAtOnce,
		"handleRMUpdateNodeEvent":        addsAndRemovesNodesAtOnce,
		"removeAllocation":               releasesAllocationsAndAsks,
		"moveTerminatedApp":              filesAnApplicationAsCompleted,
		"cleanupExpiredApps":             dropsOnlyExpiredApplications,
		"getPlacementManager":            placesByTheRulesInForce,
		"convertUGI":                     refusesUsersAsAddingAnApplicationWould,
		"canRunApp":                      countsRunningApplicationsUpTheTree,
		"getFairShare":                   measuresAgainstTheGuaranteeOrElseTheMaximum,
		"getGroupForApp":                 namesTheGroupThatIsCharged,
		"newRouter":                      routesTheRESTAPI,
		"compressResponse":               compressesForThoseWhoAsk,
		"appQueueMapping":                keepsCompletedApplicationsUntilTold,
		"placeholderData":                isWhatTheRESTAPIShows,
		"pendingAllocEvents":             takes(&rmevent.RMUpdateAllocationEvent{}, "pendingAllocEvents"),
		"pendingNodeEvents":              takes(&rmevent.RMUpdateNodeEvent{}, "pendingNodeEvents"),
	}
}

func TestPrivateNamesMeanWhatWeTakeThemFor(t *testing.T) {
	for name, test := range meanings() {
		t.Run(name, func(t *testing.T) {
			test(NewWithT(t), start(t, fixture.Queues(
				fixture.Queue("open").GroupMax("lab", "vcore", "10"),
				fixture.Queue("two", fixture.Queue("a").MaxApps(1), fixture.Queue("b").MaxApps(2)).MaxApps(2),
			)))
		})
	}
}

// The uses are read from the source, so that a new one cannot be overlooked.
func TestPrivateNamesAreFewAndEachHasATest(t *testing.T) {
	g := NewWithT(t)
	files, err := filepath.Glob("*.go")
	g.Expect(err).NotTo(HaveOccurred())
	var functions, fields []string
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		text, err := os.ReadFile(file)
		g.Expect(err).NotTo(HaveOccurred())
		source := string(text)
		if file != "internals.go" {
			g.Expect(source).NotTo(MatchRegexp(`go:linkname|"unsafe"|\bfield\[`), file)
			continue
		}
		for _, use := range regexp.MustCompile(`(?m)^//go:linkname .*\.(\w+)$`).FindAllStringSubmatch(source, -1) {
			functions = append(functions, use[1])
		}
		for _, use := range regexp.MustCompile(`\bfield\[.+?\]\(\w+, "(\w+)"\)`).FindAllStringSubmatch(source, -1) {
			fields = append(fields, use[1])
		}
		g.Expect(fields).To(HaveLen(strings.Count(source, "field[") - strings.Count(source, "func field[")))
	}
	g.Expect(len(functions)).To(BeNumerically("<=", maxPrivateFunctions))
	g.Expect(len(fields)).To(BeNumerically("<=", maxPrivateFields))
	g.Expect(slices.Concat(functions, fields)).To(ConsistOf(slices.Collect(maps.Keys(meanings()))))
}

func placesByTheRulesInForce(g *WithT, r *running) {
	queueOf := func(requested, namespace string) string {
		return r.QueueIfRunning(&workload.Application{ID: "app", User: "ann", Queue: requested, Tags: map[string]string{"namespace": namespace}})
	}
	g.Expect(queueOf("root.open", "team")).To(Equal("root.open"))
	g.Expect(queueOf("", "team")).To(Equal("root.team"))
	g.Expect(r.partition.GetQueue("root.team")).To(BeNil())
}

func refusesUsersAsAddingAnApplicationWould(g *WithT, r *running) {
	user, err := resolveUser(r.partition, &si.UserGroupInformation{User: "ann", Groups: []string{"lab"}}, false)
	g.Expect(user, err).To(And(HaveField("User", "ann"), HaveField("Groups", ConsistOf("lab"))))
	g.Expect(resolveUser(r.partition, &si.UserGroupInformation{}, false)).Error().To(HaveOccurred())
}

func addsAndRemovesApplicationsAtOnce(g *WithT, r *running) {
	send := func(request *si.ApplicationRequest) error {
		request.RmID = r.opts.Config.ClusterID
		updateApplications(r.cluster, &rmevent.RMUpdateApplicationEvent{Request: request})
		return r.answer()
	}
	add := func(id, queue string) error {
		return send(&si.ApplicationRequest{New: []*si.AddApplicationRequest{
			{ApplicationID: id, QueueName: queue, PartitionName: r.partition.Name, Ugi: &si.UserGroupInformation{User: "ann"}},
		}})
	}
	g.Expect(add("good", "root.open")).To(Succeed())
	g.Expect(r.partition.GetApplication("good").GetQueuePath()).To(Equal("root.open"))
	g.Expect(add("bad", "root.missing")).NotTo(Succeed())
	g.Expect(r.partition.GetApplication("bad")).To(BeNil())
	g.Expect(send(&si.ApplicationRequest{Remove: []*si.RemoveApplicationRequest{{ApplicationID: "good", PartitionName: r.partition.Name}}})).To(Succeed())
	g.Expect(r.partition.GetApplication("good")).To(BeNil())
}

func addsAndRemovesNodesAtOnce(g *WithT, r *running) {
	send := func(action si.NodeInfo_ActionFromRM, cpus int64) error {
		updateNodes(r.cluster, &rmevent.RMUpdateNodeEvent{Request: &si.NodeRequest{RmID: r.opts.Config.ClusterID, Nodes: []*si.NodeInfo{{
			NodeID: "new", Action: action, SchedulableResource: toSI(workload.Resources{workload.ResourceCPU: cpus}),
			Attributes: map[string]string{sicommon.NodePartition: r.partition.Name},
		}}}})
		return r.answer()
	}
	g.Expect(send(si.NodeInfo_CREATE, 1)).To(Succeed())
	g.Expect(send(si.NodeInfo_CREATE, 1)).NotTo(Succeed())
	g.Expect(send(si.NodeInfo_UPDATE, 2)).To(Succeed())
	g.Expect(r.View().Nodes).To(HaveKeyWithValue("new", workload.Resources{workload.ResourceCPU: 2}))
	g.Expect(send(si.NodeInfo_DECOMISSION, 0)).To(Succeed())
	g.Expect(r.View().Nodes).NotTo(HaveKey("new"))
}

func releasesAllocationsAndAsks(g *WithT, r *running) {
	pod := func(name string) fixture.PodBuilder {
		return fixture.Pod(name).App("job").Queue("root.open").User("ann").CPU("1")
	}
	app := r.apps[r.add(pod("stays").On(onlyNode), 0).App]
	r.add(pod("stopped").On(onlyNode), 0)
	r.add(pod("failed").On(onlyNode), 0)
	r.add(pod("ask"), 0)
	r.add(pod("foreign").Scheduler("other").On(onlyNode), 0)
	for _, release := range []*si.AllocationRelease{
		{ApplicationID: "job", AllocationKey: "stopped", TerminationType: si.TerminationType_STOPPED_BY_RM},
		{ApplicationID: "job", AllocationKey: "failed", TerminationType: si.TerminationType_SCHEDULING_FAILED_ON_RM},
		{ApplicationID: "job", AllocationKey: "ask", TerminationType: si.TerminationType_STOPPED_BY_RM},
		{AllocationKey: "foreign", TerminationType: si.TerminationType_STOPPED_BY_RM},
	} {
		g.Expect(r.View().Pods).To(HaveKey(BeEquivalentTo(release.AllocationKey)))
		removeAllocation(r.partition, release)
	}
	one := workload.Resources{workload.ResourceCPU: 1000, workload.ResourcePods: 1}
	g.Expect(r.View().Pods).To(HaveLen(1))
	g.Expect(fromCore(app.queue.object.GetAllocatedResource())).To(Equal(one))
	g.Expect(usageByQueue(Limit{User: "ann"})["root.open"].ResourceUsage).To(BeEquivalentTo(one))
	g.Expect(resources.IsZero(app.queue.object.GetPendingResource())).To(BeTrue())
}

// completed returns an application that has run and is Completed, and that core has not filed yet.
func (r *running) completed(g *WithT, id string) *objects.Application {
	r.remove(r.add(fixture.Pod("").App(id).Queue("root.open").CPU("1").On(onlyNode), 0))
	app := r.partition.GetApplication(id)
	app.Lock()
	defer app.Unlock()
	g.Expect(app.HandleApplicationEvent(objects.CompleteApplication)).To(Succeed())
	return app
}

func filesAnApplicationAsCompleted(g *WithT, r *running) {
	app := r.completed(g, "job")
	g.Expect(r.partition.GetCompletedApplications()).To(BeEmpty())
	moveTerminatedApp(r.partition, "job")
	g.Expect(r.partition.GetCompletedApplications()).To(ConsistOf(BeIdenticalTo(app)))
	g.Expect(r.partition.GetApplication("job")).To(BeNil())
	g.Expect(r.partition.GetQueue("root.open").GetCopyOfApps()).To(BeEmpty())
}

func dropsOnlyExpiredApplications(g *WithT, r *running) {
	old, recent := r.completed(g, "old"), r.completed(g, "recent")
	moveTerminatedApp(r.partition, "old")
	moveTerminatedApp(r.partition, "recent")
	old.Lock()
	g.Expect(old.HandleApplicationEvent(objects.ExpireApplication)).To(Succeed())
	old.Unlock()
	g.Expect(r.partition.GetCompletedApplications()).To(HaveLen(2))
	dropExpiredApps(r.partition)
	g.Expect(r.partition.GetCompletedApplications()).To(ConsistOf(BeIdenticalTo(recent)))
}

func keepsCompletedApplicationsUntilTold(g *WithT, r *running) {
	r.completed(g, "job")
	moveTerminatedApp(r.partition, "job")
	g.Expect(queuesByApp(r.partition).GetQueueByAppId("job")).To(BeIdenticalTo(r.partition.GetQueue("root.open")))
	queuesByApp(r.partition).RemoveAppQueueMapping("job")
	g.Expect(queuesByApp(r.partition).GetQueueByAppId("job")).To(BeNil())
}

func countsRunningApplicationsUpTheTree(g *WithT, r *running) {
	room := func() [2]bool {
		return [2]bool{canRunApp(r.partition.GetQueue("root.two.a"), "next"), canRunApp(r.partition.GetQueue("root.two.b"), "next")}
	}
	r.add(fixture.Pod("").App("waits").Queue("root.two.a").CPU("1"), 0)
	g.Expect(room()).To(Equal([2]bool{true, true}))
	first := r.add(fixture.Pod("").App("first").Queue("root.two.a").CPU("1").On(onlyNode), 0)
	g.Expect(room()).To(Equal([2]bool{false, true}))
	r.add(fixture.Pod("").App("second").Queue("root.two.b").CPU("1").On(onlyNode), 0)
	g.Expect(room()).To(Equal([2]bool{false, false}))
	r.remove(first)
	g.Expect(room()).To(Equal([2]bool{true, true}))
}

func measuresAgainstTheGuaranteeOrElseTheMaximum(g *WithT, _ *running) {
	used, most := toCore(workload.Resources{"a": 10, "b": 30}), toCore(workload.Resources{"a": 100, "b": 100})
	g.Expect(fairShare(used, nil, most)).To(Equal(0.3))
	g.Expect(fairShare(used, toCore(workload.Resources{"a": 5}), most)).To(Equal(2.0))
	g.Expect(fairShare(used, toCore(workload.Resources{"b": 600}), most)).To(Equal(0.1))
	g.Expect(fairShare(nil, nil, most)).To(BeZero())
}

func namesTheGroupThatIsCharged(g *WithT, r *running) {
	r.add(fixture.Pod("").App("limited").Queue("root.open").User("ann", "staff", "lab").CPU("1").On(onlyNode), 0)
	r.add(fixture.Pod("").App("free").Queue("root.two.a").User("ann", "staff", "lab").CPU("1").On(onlyNode), 0)
	tracker := ugm.GetUserManager().GetUserTracker("ann")
	g.Expect(groupOf(tracker, "limited")).To(Equal("lab"))
	g.Expect(groupOf(tracker, "free")).To(BeEmpty())
}

func routesTheRESTAPI(g *WithT, _ *running) {
	router := newRouter()
	for path, known := range map[string]bool{"/ws/v1/partitions": true, "/ws/v1/partition/default/queues": true, "/ws/v1/metrics": true, "/ws/v1/nothing": false} {
		handler, _, _ := router.Lookup(http.MethodGet, path)
		g.Expect(handler != nil).To(Equal(known), path)
	}
}

func compressesForThoseWhoAsk(g *WithT, _ *running) {
	body := strings.Repeat("queue ", 10_000)
	get := func(encoding string) io.Reader {
		request, response := httptest.NewRequest(http.MethodGet, "/ws/v1/partitions", nil), httptest.NewRecorder()
		request.Header.Set("Accept-Encoding", encoding)
		compressResponse(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })).ServeHTTP(response, request)
		return response.Body
	}
	g.Expect(io.ReadAll(get(""))).To(BeEquivalentTo(body))
	unpacked, err := gzip.NewReader(get("gzip"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(io.ReadAll(unpacked)).To(BeEquivalentTo(body))
}

func isWhatTheRESTAPIShows(g *WithT, r *running) {
	app := r.apps[r.add(fixture.Pod("").Queue("root.open").CPU("1").On(onlyNode), 0).App].object
	data := &objects.PlaceholderData{TaskGroupName: "workers", Count: 3, Replaced: 1, MinResource: toCore(workload.Resources{"a": 1})}
	setPlaceholderData(app, map[string]*objects.PlaceholderData{"workers": data})
	g.Expect(app.GetAllPlaceholderData()).To(ConsistOf(data))
}

// takes shows that a channel takes a kind of event that Bridle never sends, and none of those that Bridle does send.
func takes[E any](event E, name string) func(*WithT, *running) {
	return func(g *WithT, r *running) {
		idle := scheduler.NewScheduler()
		waiting := reflect.ValueOf(idle).Elem().FieldByName(name).Len
		idle.HandleEvent(&rmevent.RMRegistrationEvent{})
		idle.HandleEvent(&rmevent.RMConfigUpdateEvent{})
		g.Expect(waiting()).To(BeZero())
		idle.HandleEvent(event)
		g.Expect(waiting()).To(Equal(1))
		g.Expect(reflect.ValueOf(r.scheduler).Elem().FieldByName(name).IsNil()).To(BeTrue())
	}
}
