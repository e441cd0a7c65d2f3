package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/bridle-scheduler/bridle/internal/api"
)

const (
	formatCSV = "csv"
	// partsPerPage keeps a year of many users from being in memory at once.
	partsPerPage = 50

	byDay, byQueue, byUser = "day", "queue", "user"
)

// usageQuery is what the user has asked to see.
type usageQuery struct {
	// first and last are days, and both count.
	first, last time.Time
	by          []string
	// queue is the path at and below which usage counts.
	queue string
	// depth is how many levels below the root have rows of their own, or zero for all.
	depth uint
}

func (p *plugin) usageCommand() *cobra.Command {
	var query usageQuery
	var since, until string
	command := &cobra.Command{
		Use:   "usage",
		Short: "Show the GPU, CPU and memory hours of each queue or user",
		Long: "Show the GPU, CPU and memory hours of each queue or user, by what their pods were charged.\n" +
			"Usage is kept by whole days in UTC, for " + strconv.Itoa(api.UsageDays) + " days. Reading it needs no running scheduler.",
		Example: "  kubectl bridle usage --since 30d\n  kubectl bridle usage --since 2026-01-01 --until 2026-01-31 --by queue,user -o csv",
		Args:    cobra.NoArgs,
	}
	format, flags, groups := addOutputFlag(command, formatCSV), command.Flags(), []string{byQueue, byUser, byDay}
	flags.StringVar(&since, "since", "30d", "The first day: a date such as 2026-01-31, or a time ago such as 30d, 2w or 12h")
	flags.StringVar(&until, "until", "0d", "The last day, in the same forms")
	flags.StringSliceVar(&query.by, "by", []string{byQueue}, "What each row is for. Any of: "+strings.Join(groups, ", "))
	flags.StringVar(&query.queue, "queue", api.RootQueue, "Count only this queue and those below it")
	flags.UintVar(&query.depth, "depth", 0, "Add deeper queues to their parent at this level below the root")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("by", cobra.FixedCompletions(groups, cobra.ShellCompDirectiveNoFileComp)))
	cobra.CheckErr(command.RegisterFlagCompletionFunc("queue", p.completeQueue))
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := query.complete(since, until, time.Now()); err != nil {
			return err
		}
		c, err := p.connect(command.Context())
		if err != nil {
			return err
		}
		report, err := c.usage(command.Context(), query)
		if err == nil && len(report.hours) == 0 {
			err = c.checkQueue(command.Context(), query.queue)
		}
		if err != nil {
			return err
		}
		return report.write(p.Out, format)
	}
	return command
}

// complete checks the flags, and reads the days.
func (q *usageQuery) complete(since, until string, now time.Time) (err error) {
	if q.first, err = parseDay(since, now); err != nil {
		return fmt.Errorf("--since: %w", err)
	}
	if q.last, err = parseDay(until, now); err != nil {
		return fmt.Errorf("--until: %w", err)
	}
	if q.last.Before(q.first) {
		return fmt.Errorf("the first day, %s, is after the last, %s", q.first.Format(time.DateOnly), q.last.Format(time.DateOnly))
	}
	for i, group := range q.by {
		if !slices.Contains([]string{byQueue, byUser, byDay}, group) || slices.Contains(q.by[:i], group) {
			return fmt.Errorf("--by takes queue, user and day, each at most once, and not %q", group)
		}
	}
	if len(q.by) == 0 {
		return errors.New("--by needs queue, user or day")
	}
	q.queue = fullPath(q.queue)
	return nil
}

// parseDay returns the start of a day in UTC.
func parseDay(text string, now time.Time) (time.Time, error) {
	const day = 24 * time.Hour
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return date, nil
	}
	for suffix, days := range map[string]int{"d": 1, "w": 7} {
		if count, err := strconv.ParseUint(strings.TrimSuffix(text, suffix), 10, 16); err == nil && strings.HasSuffix(text, suffix) {
			return now.UTC().AddDate(0, 0, -int(count)*days).Truncate(day), nil
		}
	}
	if count, found := strings.CutSuffix(strings.ToLower(text), "m"); found && count != "" && strings.Trim(count, "0123456789") == "" {
		return time.Time{}, fmt.Errorf("%q could be minutes or months, and usage is kept by day: give days such as 30d, or a date such as 2026-01-31", text)
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 && strings.HasSuffix(text, "h") {
		return now.Add(-ago).UTC().Truncate(day), nil
	}
	return time.Time{}, fmt.Errorf("%q is neither a date such as 2026-01-31 nor a time ago such as 30d, 2w or 12h", text)
}

// checkQueue fails for a queue that neither exists nor has usage on any day, as one that was removed may have.
func (c *connection) checkQueue(ctx context.Context, path string) error {
	if !c.lacksQueue(ctx, path) {
		return nil
	}
	ever, err := c.usage(ctx, usageQuery{last: time.Now(), by: []string{byQueue}, queue: path})
	if err == nil && len(ever.hours) == 0 {
		return fmt.Errorf("there is no queue %s, and no usage of one is stored", path)
	}
	return err
}

func (c *connection) usage(ctx context.Context, query usageQuery) (*usageReport, error) {
	kind := api.QueueUsage
	if slices.Contains(query.by, byUser) {
		kind = api.UserUsage
	}
	resource, report := api.Resource(kind.Plural()), newUsageReport(query)
	parts := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.dynamic.Resource(resource).Namespace(c.namespace).List(ctx, options)
	})
	parts.PageSize, parts.PageBufferSize = partsPerPage, 1
	err := parts.EachListItem(ctx, metav1.ListOptions{LabelSelector: api.Days(query.first, query.last)}, func(object runtime.Object) error {
		part, err := api.Decode[api.Usage](object.(*unstructured.Unstructured))
		if err == nil {
			report.add(part)
		}
		return err
	})
	switch {
	case apierrors.IsForbidden(err) && kind == api.UserUsage:
		return nil, fmt.Errorf("you may not see usage by user: that needs the Role bridle-usage-reader in the namespace %s", c.namespace)
	case err != nil:
		return nil, c.explain(err, resource)
	}
	return report, nil
}
