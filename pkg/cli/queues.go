package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/dynamic/dynamicinformer"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/bridle-scheduler/bridle/internal/api"
)

const (
	// redrawInterval gathers the changes to several queues into one picture.
	redrawInterval = time.Second
	// checkInterval is how often a watch makes sure that the scheduler still runs.
	checkInterval = 30 * time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

// queuesView is what the user has asked to see.
type queuesView struct {
	output *output
	// top is the path of the queue that the tree starts at.
	top       string
	resources []string
}

// queueList is the form for JSON and YAML.
type queueList struct {
	Queues []api.QueueStatus `json:"queues"`
}

func (p *plugin) queuesCommand() *cobra.Command {
	view, watch := queuesView{top: api.RootQueue}, false
	command := &cobra.Command{
		Use:     "queues [QUEUE]",
		Aliases: []string{"queue"},
		Short:   "Show the tree of queues: what each uses, is guaranteed, may have, waits for and borrows",
		Example: "  kubectl bridle queues\n  kubectl bridle queues root.research --resource nvidia.com/gpu --watch",
		Args:    cobra.MaximumNArgs(1),
		ValidArgsFunction: func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return p.completeQueue(command, args, typed)
		},
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				view.top = fullPath(args[0])
			}
			return p.showQueues(command.Context(), view, watch)
		},
	}
	view.output = addOutputFlag(command)
	command.Flags().BoolVarP(&watch, "watch", "w", false, "Show the tree again whenever it changes")
	command.Flags().StringSliceVar(&view.resources, "resource", nil, "Show only these resources, such as cpu or nvidia.com/gpu")
	return command
}

func (p *plugin) showQueues(ctx context.Context, view queuesView, watch bool) error {
	c, err := p.connect(ctx)
	if err != nil {
		return err
	}
	if err := c.checkScheduler(ctx); err != nil {
		return err
	}
	queues, err := c.queues(ctx)
	if err != nil {
		return err
	}
	if watch {
		return p.watchQueues(ctx, c, view)
	}
	if len(queues) == 0 {
		return fmt.Errorf("the namespace %s has no Queue objects yet: if that lasts, the scheduler's log says why", c.namespace)
	}
	return view.write(p.Out, queues)
}

func (c *connection) queues(ctx context.Context) ([]api.QueueStatus, error) {
	resource := api.Resource(api.Queues)
	list, err := c.dynamic.Resource(resource).Namespace(c.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, c.explain(err, resource)
	}
	return readQueues(list.Items)
}

// lacksQueue reports whether the Queue objects show that there is no queue of a path. Without them, it cannot tell.
func (c *connection) lacksQueue(ctx context.Context, path string) bool {
	queues, err := c.queues(ctx)
	return err == nil && len(queues) > 0 && !slices.ContainsFunc(queues, func(q api.QueueStatus) bool { return q.Path == path })
}

// readQueues puts each queue before those below it. It leaves out objects that the scheduler has not made, and is about to delete.
func readQueues(objects []unstructured.Unstructured) ([]api.QueueStatus, error) {
	var queues []api.QueueStatus
	for i := range objects {
		queue, err := api.Decode[api.Queue](&objects[i])
		if err != nil {
			return nil, fmt.Errorf("reading Queue %s: %w", objects[i].GetName(), err)
		}
		if queue.Name == api.QueueName(queue.Status.Path) {
			queues = append(queues, queue.Status)
		}
	}
	slices.SortFunc(queues, func(a, b api.QueueStatus) int { return comparePaths(a.Path, b.Path) })
	return queues, nil
}

func (v queuesView) write(w io.Writer, all []api.QueueStatus) error {
	queues := slices.DeleteFunc(slices.Clone(all), func(q api.QueueStatus) bool { return !contains(v.top, q.Path) })
	if len(queues) == 0 {
		return fmt.Errorf("there is no queue %s", v.top)
	}
	return show(w, v.output, queueList{queues}, func() error { return v.writeTree(w, queues, all[0]) })
}

// watchQueues ends only when it is interrupted. It outlasts a scheduler that is down, and says so meanwhile.
func (p *plugin) watchQueues(ctx context.Context, c *connection, view queuesView) error {
	informer := dynamicinformer.NewFilteredDynamicInformer(c.dynamic, api.Resource(api.Queues), c.namespace, 0, nil, nil).Informer()
	go informer.RunWithContext(ctx)
	toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	shown := ""
	redraw, check := time.Tick(redrawInterval), time.Tick(checkInterval)
	for ctx.Err() == nil {
		var picture strings.Builder
		queues, err := readQueues(stored(informer.GetStore()))
		if err == nil {
			err = view.write(&picture, queues)
		}
		if err != nil && err.Error() != shown {
			shown = err.Error()
			p.warnOf(err)
		} else if err == nil && picture.String() != shown {
			if _, err := io.WriteString(p.Out, p.separator(view.output, shown == "")+picture.String()); err != nil {
				return err
			}
			shown = picture.String()
		}
		select {
		case <-redraw:
		case <-check:
			if err := c.checkScheduler(ctx); err != nil && ctx.Err() == nil {
				p.warnOf(err)
			}
		case <-ctx.Done():
		}
	}
	return nil
}

func stored(store toolscache.Store) (objects []unstructured.Unstructured) {
	for _, object := range store.List() {
		objects = append(objects, *object.(*unstructured.Unstructured))
	}
	return objects
}

func (p *plugin) warnOf(err error) { fmt.Fprintln(p.ErrOut, "warning:", printable(err.Error())) }

// separator returns what goes before a picture in a watch.
func (p *plugin) separator(o *output, first bool) string {
	switch {
	case o.format == formatYAML:
		return "---\n"
	case o.format != formatJSON && printers.IsTerminal(p.Out):
		return clearScreen
	case o.format == formatJSON || first:
		return ""
	default:
		return "\n"
	}
}

// completeQueue offers the paths of all queues.
func (p *plugin) completeQueue(command *cobra.Command, _ []string, typed string) (paths []string, _ cobra.ShellCompDirective) {
	if c, err := p.connect(command.Context()); err == nil {
		queues, _ := c.queues(command.Context()) // A completion has no way to show an error.
		for _, q := range queues {
			if strings.HasPrefix(q.Path, typed) {
				paths = append(paths, q.Path)
			}
		}
	}
	return paths, cobra.ShellCompDirectiveNoFileComp
}

// fullPath reads a queue's name as core does: in any case, and with or without the root.
func fullPath(name string) string {
	if name = strings.ToLower(name); contains(api.RootQueue, name) {
		return name
	}
	return api.RootQueue + "." + name
}

// contains reports whether a path is that of a queue or of one below it.
func contains(queue, path string) bool { return strings.HasPrefix(path+".", queue+".") }

// comparePaths keeps root.a.b ahead of root.a-b.
func comparePaths(a, b string) int {
	return slices.Compare(strings.Split(a, "."), strings.Split(b, "."))
}
