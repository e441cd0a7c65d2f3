package workload

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	parameterTimeout    = "placeholderTimeoutInSeconds"
	parameterStyle      = "gangSchedulingStyle"
	parameterDisruption = "disruptionMode"
	disruptionAll       = "All"
	disruptionSingle    = "Single"
	styleHard           = "Hard"
	styleSoft           = "Soft"

	maxTimeoutSeconds = math.MaxInt64 / int64(time.Second)
)

// Policy is how a gang gives up, and how it is preempted.
type Policy struct {
	// Hard fails the application if the room is not found in time. Otherwise
	// its pods are then scheduled one by one.
	Hard bool
	// Timeout is how long the search for room may take. Zero means the default.
	Timeout time.Duration
	// DisruptAll makes a preemption take all of the gang's pods or none.
	DisruptAll bool
}

// parsePolicy reads annotationPolicyParameters. However many items are wrong, it warns once.
func parsePolicy(text string, w *warnings) (policy Policy) {
	const maxListed = 4
	var problems []string
	for item := range strings.FieldsSeq(text) {
		var problem string
		switch key, value, isPair := strings.Cut(item, "="); {
		case !isPair:
			problem = " is not of the form key=value and is ignored"
		case key == parameterStyle:
			policy.Hard = value == styleHard
			if !policy.Hard && value != styleSoft {
				problem = " is not " + styleHard + " or " + styleSoft + ", so the style is " + styleSoft
			}
		case key == parameterDisruption:
			policy.DisruptAll = strings.EqualFold(value, disruptionAll)
			if !policy.DisruptAll && !strings.EqualFold(value, disruptionSingle) {
				problem = " is not " + disruptionAll + " or " + disruptionSingle + ", so the mode is " + disruptionSingle
			}
		case key == parameterTimeout:
			var ok bool
			if policy.Timeout, ok = parseTimeout(value); !ok {
				problem = " is not a count of seconds, so the default timeout applies"
			}
		default:
			problem = " is not a known parameter and is ignored"
		}
		if problem != "" && len(problems) < maxListed {
			problems = append(problems, quote(item)+problem)
		}
	}
	if len(problems) > 0 {
		w.addGangf("Annotation %s: %s", annotationPolicyParameters, strings.Join(problems, "; "))
	}
	return policy
}

// parseTimeout saturates: whoever writes more seconds than a Duration holds means "never".
func parseTimeout(text string) (time.Duration, bool) {
	seconds, err := strconv.ParseInt(text, 10, 64)
	if (err != nil && !errors.Is(err, strconv.ErrRange)) || seconds < 0 {
		return 0, false
	}
	return time.Duration(min(seconds, maxTimeoutSeconds)) * time.Second, true
}
