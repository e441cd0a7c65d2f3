package workload

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	parameterTimeout = "placeholderTimeoutInSeconds"
	parameterStyle   = "gangSchedulingStyle"
	styleHard        = "Hard"
	styleSoft        = "Soft"

	maxTimeoutSeconds = math.MaxInt64 / int64(time.Second)
)

// parsePolicy reads annotationPolicyParameters. However many items are wrong, it warns once.
func parsePolicy(text string, w *warnings) (hard bool, timeout time.Duration) {
	const maxListed = 4
	var problems []string
	for item := range strings.FieldsSeq(text) {
		var problem string
		switch key, value, isPair := strings.Cut(item, "="); {
		case !isPair:
			problem = " is not of the form key=value and is ignored"
		case key == parameterStyle:
			hard = value == styleHard
			if !hard && value != styleSoft {
				problem = " is not " + styleHard + " or " + styleSoft + ", so the style is " + styleSoft
			}
		case key == parameterTimeout:
			var ok bool
			if timeout, ok = parseTimeout(value); !ok {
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
	return hard, timeout
}

// parseTimeout saturates: whoever writes more seconds than a Duration holds means "never".
func parseTimeout(text string) (time.Duration, bool) {
	seconds, err := strconv.ParseInt(text, 10, 64)
	if (err != nil && !errors.Is(err, strconv.ErrRange)) || seconds < 0 {
		return 0, false
	}
	return time.Duration(min(seconds, maxTimeoutSeconds)) * time.Second, true
}
