package question

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"

	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
)

// maxAnswerBytes keeps a list of jobs well within what etcd stores, and maxTotals bounds the queues that it sums up.
const maxAnswerBytes, maxTotals = 512 << 10, 500

func (s *Server) jobs(ctx context.Context, a *asker, q api.JobsQuestion) (*api.JobList, error) {
	if q.Namespace != "" {
		if err := a.require(ctx, "list", q.Namespace); err != nil {
			return nil, err
		}
	}
	var jobs iter.Seq[api.Job]
	var known bool
	if err := s.onLoop(ctx, func() { jobs, known = s.Reporter.Jobs(q.Queue), q.Queue == "" || s.Reporter.HasQueue(q.Queue) }); err != nil {
		return nil, err
	}
	if !known {
		return nil, fmt.Errorf("there is no queue %s", q.Queue)
	}
	list, others, hide, room := &api.JobList{}, map[string]api.JobTotals{}, s.censorFor(ctx, a), maxAnswerBytes
	for job := range jobs {
		if (q.Namespace != "" && job.Namespace != q.Namespace) || !a.sees(ctx, job.Namespace) {
			sum := others[job.Queue]
			others[job.Queue] = api.JobTotals{
				Queue: job.Queue, Jobs: sum.Jobs + 1, Running: sum.Running + job.Running, Waiting: sum.Waiting + job.Waiting,
				Uses: quota.Add(sum.Uses, job.Uses), Asks: quota.Add(sum.Asks, job.Asks),
			}
		} else if list.Total++; room > 0 {
			hide.job(&job)
			encoded, _ := json.Marshal(job) // Strings and numbers always encode.
			list.Items, room = append(list.Items, job), room-len(encoded)
		}
	}
	list.Others = slices.SortedFunc(maps.Values(others), func(a, b api.JobTotals) int { return cmp.Compare(a.Queue, b.Queue) })
	list.Others = list.Others[:min(len(list.Others), maxTotals)]
	return list, nil
}

func (s *Server) why(ctx context.Context, a *asker, q api.WhyQuestion) (e *api.Explanation, err error) {
	if err := a.require(ctx, "list", q.Namespace); err != nil {
		return nil, err
	}
	if err := s.onLoop(ctx, func() { e = s.Reporter.Why(q) }); err != nil {
		return nil, err
	}
	s.censorFor(ctx, a).explanation(e)
	return e, nil
}

func (s *Server) fit(ctx context.Context, a *asker, text string) (fits []api.Fit, err error) {
	submission, err := readSubmission(text)
	if err == nil {
		err = s.admit(ctx, a, submission)
	}
	if err != nil {
		return nil, err
	}
	var refusal error
	if err := s.onLoop(ctx, func() { fits, refusal = s.Reporter.Fit(submission) }); err != nil {
		return nil, err
	}
	hide := s.censorFor(ctx, a)
	for i := range fits {
		hide.pods(fits[i].Victims)
		hide.wait(fits[i].Wait)
	}
	return fits, refusal
}
