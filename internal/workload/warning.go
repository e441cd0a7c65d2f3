package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Warning is a problem in a user's input, in the form of a Warning event for
// the pod. Message names the cause and what is done instead.
type Warning struct{ Reason, Action, Message string }

// The event reasons and actions of a Warning.
const (
	reasonScheduling      = "Scheduling"
	ReasonGangScheduling  = "GangScheduling"
	actionTaskGroupsError = "TaskGroupsError"
)

const (
	// maxMessage is the API server's limit on the note of an event.
	maxMessage = 1024
	// maxQuoted shows any label value whole.
	maxQuoted = 100
)

// warnings collects the problems met while one object is read.
type warnings []Warning

func (w *warnings) addf(format string, args ...any) {
	*w = append(*w, Warning{reasonScheduling, reasonScheduling, Cut(fmt.Sprintf(format, args...), maxMessage)})
}

func (w *warnings) addGangf(format string, args ...any) {
	*w = append(*w, Warning{ReasonGangScheduling, actionTaskGroupsError, Cut(fmt.Sprintf(format, args...), maxMessage)})
}

// quote makes a user's text fit to stand in a message.
func quote(text string) string {
	return Cut(strconv.Quote(Cut(text, maxQuoted)), 2*maxQuoted)
}

// explainJSON words a decoding error for the author of the text, who knows no Go types.
func explainJSON(err error) string {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf("%v at byte %d", syntax, syntax.Offset)
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return quote(err.Error())
	}
	found := "unexpected " + Cut(mismatch.Value, maxQuoted)
	if mismatch.Field == "" {
		return found
	}
	// The path begins with the Go name of an embedded struct.
	return found + " in " + quote(strings.TrimPrefix(mismatch.Field, "TaskGroup."))
}

// Cut shortens text to at most limit bytes of valid UTF-8, and shows that it did.
func Cut(text string, limit int) string {
	const ellipsis = "..."
	if len(text) > limit {
		text = text[:limit-len(ellipsis)] + ellipsis
	}
	return strings.ToValidUTF8(text, "")
}
