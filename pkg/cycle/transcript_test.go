package cycle_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
)

// entry is one thing that has happened to a pod.
type entry struct {
	at                 time.Time
	what, name, detail string
}

// history returns a line for each run of like entries since it was last called.
func (s *simulation) history() string {
	var text strings.Builder
	for rest := s.log; len(rest) > 0; {
		first, count := rest[0], 1
		for count < len(rest) && rest[count].at.Equal(first.at) && rest[count].what == first.what {
			count++
		}
		fmt.Fprintf(&text, "%5gs %s %s\n", first.at.Sub(s.origin).Round(100*time.Millisecond).Seconds(), first.what, strings.Join(byDetail(rest[:count]), "; "))
		rest = rest[count:]
	}
	s.log = nil
	return text.String()
}

// state returns what runs and why the rest waits, unless the transcript ends with that already.
func (s *simulation) state() string {
	var running, waiting []entry
	for _, p := range s.pods {
		scheduled, nominated := p.condition(v1.PodScheduled), p.object.Status.NominatedNodeName
		switch {
		case p.node != "":
			running = append(running, entry{name: p.name})
		case nominated != "":
			waiting = append(waiting, entry{name: p.name, detail: fmt.Sprintf("nominated for %s (%s: %s)", nominated, scheduled.Reason, scheduled.Message)})
		default:
			waiting = append(waiting, entry{name: p.name, detail: fmt.Sprintf("(%s: %s)", scheduled.Reason, scheduled.Message)})
		}
	}
	text := "running " + cmp.Or(strings.Join(byDetail(running), ""), "nothing") + "\n"
	for _, line := range byDetail(waiting) {
		text += "waiting " + strings.TrimSuffix(line, " (: )") + "\n"
	}
	if text == s.shown {
		return "no change\n"
	}
	s.shown = text
	return text
}

// byDetail lists the names that have each detail.
func byDetail(entries []entry) (lines []string) {
	entries = slices.SortedStableFunc(slices.Values(entries), func(a, b entry) int { return byName(a.name, b.name) })
	var details []string
	names := map[string][]string{}
	for _, e := range entries {
		if names[e.detail] == nil {
			details = append(details, e.detail)
		}
		names[e.detail] = append(names[e.detail], e.name)
	}
	for _, detail := range details {
		lines = append(lines, strings.TrimSpace(ranges(names[detail])+" "+detail))
	}
	return lines
}

// ranges writes a-1, a-2, a-3 and a-5 as a-1..3,5.
func ranges(names []string) string {
	var text string
	for i := 0; i < len(names); {
		stem, first := splitName(names[i])
		count := 1
		for i+count < len(names) && names[i+count] == fmt.Sprint(stem, "-", first+count) {
			count++
		}
		if previous, _ := splitName(names[max(0, i-1)]); i > 0 && previous == stem && first > 0 {
			text += fmt.Sprint(",", first)
		} else {
			text += " " + names[i]
		}
		if count > 1 {
			text += fmt.Sprint("..", first+count-1)
		}
		i += count
	}
	return strings.TrimSpace(text)
}

func splitName(name string) (stem string, number int) {
	at := strings.LastIndex(name, "-")
	if number, err := strconv.Atoi(name[at+1:]); err == nil && at >= 0 {
		return name[:at], number
	}
	return name, 0
}

func byName(a, b string) int {
	oneStem, one := splitName(a)
	otherStem, other := splitName(b)
	return cmp.Or(cmp.Compare(oneStem, otherStem), cmp.Compare(one, other))
}
