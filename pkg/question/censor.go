package question

import (
	"context"
	"regexp"

	"github.com/bridle-scheduler/bridle/internal/api"
)

// The ways in which a message names a gang or a pod. Group 1 is what comes before, group 2 the namespace, and group 3 what
// follows. An application's id may be any text, so it is taken to go on to the next words that a message is known to have there.
const (
	gangMention = `(^|\s)the gang of \w+ ([a-z0-9-]+)/(?s:.*?)($|\.$|, \d+ | or node\(s\)| in queue root|\. (?:No preemption|Its hold|It does|It may|Time limits)| \(Last attempt)`
	podMention  = `(?:(gave way to |count on |, )|pod )([a-z0-9-]+)/[a-z0-9.-]*[a-z0-9](?: of application (?s:.*?)( in queue root|$))?`
)

// censor takes out of an answer the names that are from namespaces which its asker may not see.
type censor struct {
	hides               func(namespace string) bool
	gangNames, podNames *regexp.Regexp
}

func newCensor(hides func(namespace string) bool) censor {
	return censor{hides, regexp.MustCompile(gangMention), regexp.MustCompile(podMention)}
}

func (s *Server) censorFor(ctx context.Context, a *asker) censor {
	return newCensor(func(namespace string) bool { return !a.sees(ctx, namespace) })
}

func (c censor) text(message string) string {
	replace := func(mention *regexp.Regexp, with string) {
		message = mention.ReplaceAllStringFunc(message, func(found string) string {
			if parts := mention.FindStringSubmatch(found); c.hides(parts[2]) {
				return parts[1] + with + parts[3]
			}
			return found
		})
	}
	replace(c.gangNames, "a gang in another namespace")
	replace(c.podNames, "a pod in another namespace")
	return message
}

func (c censor) job(j *api.Job) {
	if j.Message = c.text(j.Message); c.hides(j.Namespace) {
		j.Namespace, j.Kind, j.Name, j.User, j.Message = "", "", "", "", ""
	}
}

func (c censor) jobs(jobs api.Some[api.Job]) {
	for i := range jobs.Items {
		c.job(&jobs.Items[i])
	}
}

func (c censor) pods(pods api.Some[api.Pod]) {
	for i, p := range pods.Items {
		if c.hides(p.Namespace) {
			pods.Items[i].Namespace, pods.Items[i].Name = "", ""
		}
	}
}

func (c censor) wait(w *api.Wait) {
	if w == nil {
		return
	}
	w.Message = c.text(w.Message)
	c.jobs(w.Ahead)
	c.jobs(w.HeldFor)
	c.pods(w.InTheWay)
	c.pods(w.Victims)
}

func (c censor) explanation(e *api.Explanation) {
	if e == nil {
		return
	}
	if c.wait(e.Wait); e.Job != nil {
		c.job(e.Job)
	}
	for i, p := range e.Preempted.Items {
		e.Preempted.Items[i].Message = c.text(p.Message)
	}
}
