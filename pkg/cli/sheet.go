package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
)

// maxRows is how much of a list a sheet shows without -o wide.
const maxRows = 5

// sheet is the text of why and fit: a headline, and then facts under their labels.
type sheet struct {
	strings.Builder
	now  time.Time
	wide bool
}

func (s *sheet) headline(format string, args ...any) {
	s.WriteString(strings.ReplaceAll(printable(fmt.Sprintf(format, args...)), "\n", " ") + "\n\n")
}

// fact writes lines under a label, or nothing if the first is empty.
func (s *sheet) fact(label string, lines ...string) {
	if len(lines) == 0 || lines[0] == "" {
		return
	}
	label += ":"
	for _, line := range lines {
		line = strings.NewReplacer("\n", " ", resourcev1.ResourceDeviceClassPrefix, "").Replace(printable(line))
		fmt.Fprintf(s, "%-14s %s\n", label, strings.TrimRight(line, " "))
		label = ""
	}
}

// list writes some items under a label, with their cells aligned.
func list[T any](s *sheet, label string, items api.Some[T], cells func(T) []string) {
	var rows [][]string
	for i, item := range items.Items {
		if s.wide || i < maxRows {
			rows = append(rows, cells(item))
		}
	}
	var table strings.Builder
	_ = writeTable(&table, rows) // A Builder does not fail.
	if more := items.Total - len(rows); more > 0 {
		fmt.Fprintf(&table, "and %d more\n", more)
	}
	s.fact(label, strings.Split(strings.TrimSuffix(table.String(), "\n"), "\n")...)
}

func (s *sheet) pods(label string, pods api.Some[api.Pod]) {
	list(s, label, pods, func(p api.Pod) []string {
		cells := []string{qualified(p.Namespace, p.Name), cmp.Or(p.Queue, "(another scheduler)"), "on " + p.Node, amountsText(p.Uses, s.wide)}
		if p.LatestEnd != nil {
			cells = append(cells, "ends "+until(s.now, p.LatestEnd)+" at the latest")
		}
		return cells
	})
}

func (s *sheet) jobs(label string, jobs api.Some[api.Job]) {
	list(s, label, jobs, func(j api.Job) []string {
		cells := []string{qualified(j.Namespace, j.Name), j.Queue, amountsText(j.Asks, s.wide), fmt.Sprint("priority ", j.Priority), "waiting " + since(s.now, j.Created.Time)}
		if j.LatestStart != nil {
			cells = append(cells, "starts "+until(s.now, j.LatestStart)+" at the latest")
		}
		return cells
	})
}

// wait writes what holds a job, from the cause to the cure.
func (s *sheet) wait(w *api.Wait) {
	s.fact("Cause", cmp.Or(w.Message, w.Cause))
	if l := w.Limit; l != nil && len(l.Max) > 0 {
		s.fact("Limit", fmt.Sprintf("%s is %s; in use: %s; asked for: %s", l, api.Text(l.Max), api.Text(l.Used), api.Text(l.Asks)))
	}
	lacks := "lacks "
	if w.Never {
		lacks = "is too small by "
	}
	list(s, "Nodes", w.Nodes, func(n api.Shortfall) []string { return []string{n.Node, lacks + api.Text(n.Lacks)} })
	if !w.Never {
		s.jobs("Ahead", w.Ahead)
	}
	s.jobs("Held for", w.HeldFor)
	if h := w.Hold; h != nil {
		s.fact("Holds", cmp.Or(placesText(h.Nodes), "what is freed under that limit"))
		s.fact("Latest start", until(s.now, h.LatestStart))
		if h.GivesWayAt != nil {
			s.fact("Gives way", until(s.now, h.GivesWayAt)+", unless it gains room")
		}
	}
	if w.Victims.Total > 0 {
		s.pods("Has preempted", w.Victims)
	} else {
		s.pods("In its way", w.InTheWay)
	}
	if w.NoPreemption != "" {
		s.fact("Preemption", "none: "+w.NoPreemption)
	} else if w.PreemptsAt != nil {
		s.fact("Preemption", "it may try "+until(s.now, w.PreemptsAt)+", after its queue's preemption.delay")
	}
	s.fact("Would help", w.Help...)
}
