package core

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/apache/yunikorn-core/pkg/scheduler/objects"
	"github.com/apache/yunikorn-core/pkg/scheduler/ugm"

	"github.com/bridle-scheduler/bridle/internal/workload"
	"github.com/bridle-scheduler/bridle/pkg/cache"
)

// Waiting returns the pods that are pending or withdrawn, in about the order in
// which core would place them. Each comes with the cause of its wait if that
// lies in core, and else with one that has no Kind. A pod is charged as if those
// before it were placed, so that no more pods blame the cluster than their
// quota would let run.
func (c *Core) Waiting() iter.Seq2[*Pod, cache.Cause] {
	return func(yield func(*Pod, cache.Cause) bool) {
		books := newQuotaBooks()
		apps := slices.SortedFunc(maps.Keys(c.waiting), func(a, b *application) int {
			return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
		})
		for _, app := range apps {
			pods := slices.SortedFunc(maps.Keys(app.waiting), func(a, b *Pod) int {
				return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
			})
			account := books.open(app)
			for _, p := range pods {
				if p.swap == nil && !yield(p, c.causeOf(p, account)) {
					return
				}
			}
		}
	}
}

// WithinQuota reports whether a pending pod, taken alone, passes no limit.
func (c *Core) WithinQuota(p *Pod) bool {
	return p.HasSlots() || newQuotaBooks().open(p.app).charge(p).Kind == ""
}

func (c *Core) causeOf(p *Pod, account *account) cache.Cause {
	if account == nil || p.HasSlots() {
		return cache.Cause{}
	}
	cause := account.charge(p)
	if preemption := c.preemptors[p]; preemption != nil && preemption.node != "" {
		return cache.Cause{Kind: cache.CausePreemption, Node: preemption.node,
			Message: "Waiting for preempted pods to make room on node " + preemption.node}
	}
	return cause
}

// quotaBooks are the limits as they would stand with the pods seen so far placed.
type quotaBooks struct {
	queues map[*objects.Queue]*queueBook
	users  map[userKey]workload.Resources
}

func newQuotaBooks() quotaBooks {
	return quotaBooks{queues: map[*objects.Queue]*queueBook{}, users: map[userKey]workload.Resources{}}
}

type userKey struct{ user, queue string }

type queueBook struct {
	path     string
	headroom workload.Resources
	// apps is how many more may start, and started those that core already counts.
	apps    int
	started []string
	limited bool
}

// account is one application's way through the books.
type account struct {
	app      *application
	queues   []*queueBook
	userRoom workload.Resources
	// held is set if the application may not start at all.
	held cache.Cause
	// userText is made on demand, as it takes a walk through the user's applications.
	userText string
}

func (b quotaBooks) open(app *application) *account {
	app.starvedIn = ""
	if app.object == nil {
		return nil
	}
	a := &account{app: app}
	for _, queue := range app.queues {
		if b.queues[queue] == nil {
			b.queues[queue] = newQueueBook(queue)
		}
		a.queues = append(a.queues, b.queues[queue])
	}
	path, user := app.object.GetQueuePath(), app.object.GetUser()
	key := userKey{user.User, path}
	if _, known := b.users[key]; !known {
		b.users[key] = fromCore(ugm.GetUserManager().Headroom(path, app.ID, user))
	}
	a.userRoom = b.users[key]
	if app.object.IsNew() || app.object.IsAccepted() {
		a.start()
	}
	return a
}

func newQueueBook(queue *objects.Queue) *queueBook {
	book := &queueBook{path: queue.QueuePath}
	// The root's maximum is the size of the cluster, which is no quota.
	if book.headroom = fromCore(queue.GetMaxQueueSet()); book.headroom != nil {
		deduct(book.headroom, fromCore(queue.GetAllocatedResource()))
	}
	if queue.GetMaxApps() > 0 {
		info := queue.GetPartitionQueueDAOInfo(false)
		book.limited, book.started = true, info.AllocatingAcceptedApps
		book.apps = int(info.MaxRunningApps) - int(info.RunningApps) - len(book.started)
	}
	return book
}

// start takes a place under each maxapplications limit.
func (a *account) start() {
	var needed []*queueBook
	for _, book := range a.queues {
		if !book.limited || slices.Contains(book.started, a.app.ID) {
			continue
		}
		if book.apps <= 0 {
			a.held = quotaCause("queue %s is at its maxapplications limit", book.path)
			return
		}
		needed = append(needed, book)
	}
	if path := a.app.object.GetQueuePath(); !ugm.GetUserManager().CanRunApp(path, a.app.ID, a.app.object.GetUser()) {
		a.held = quotaCause("%s is at its maxapplications limit in queue %s", a.user(), path)
		return
	}
	for _, book := range needed {
		book.apps--
	}
}

// charge books a pod, or returns the limit that it would pass.
func (a *account) charge(p *Pod) cache.Cause {
	if a.held.Kind != "" {
		return a.held
	}
	for _, book := range a.queues {
		if names := exceeds(p.Size, book.headroom); names != nil {
			a.app.starvedIn = book.path
			return quotaCause("queue %s is at its %s maximum", book.path, strings.Join(names, " and "))
		}
	}
	if names := exceeds(p.Size, a.userRoom); names != nil {
		a.app.starvedIn = a.app.object.GetQueuePath()
		return quotaCause("%s is at its %s limit in queue %s", a.user(), strings.Join(names, " and "), a.app.starvedIn)
	}
	for _, book := range a.queues {
		deduct(book.headroom, p.Size)
	}
	deduct(a.userRoom, p.Size)
	return cache.Cause{}
}

// user names who is limited. Core gives the smaller of two limits without saying whose it is.
func (a *account) user() string {
	if a.userText != "" {
		return a.userText
	}
	name := a.app.object.GetUser().User
	a.userText = fmt.Sprintf("user %q", name)
	if tracker := ugm.GetUserManager().GetUserTracker(name); tracker != nil && len(a.app.Groups) > 0 {
		if group := tracker.GetResourceUsageDAOInfo().Groups[a.app.ID]; group != "" {
			a.userText += fmt.Sprintf(" or group %q", group)
		}
	}
	return a.userText
}

func quotaCause(format string, args ...any) cache.Cause {
	return cache.Cause{Kind: cache.CauseQuota, Message: "Waiting for quota: " + fmt.Sprintf(format, args...)}
}
