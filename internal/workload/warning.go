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
	*w = append(*w, Warning{reasonScheduling, reasonScheduling, cut(fmt.Sprintf(format, args...), maxMessage)})
}

func (w *warnings) addGangf(format string, args ...any) {
	*w = append(*w, Warning{ReasonGangScheduling, actionTaskGroupsError, cut(fmt.Sprintf(format, args...), maxMessage)})
}

// quote makes a user's text fit to stand in a message.
func quote(text string) string {
	return cut(strconv.Quote(cut(text, maxQuoted)), 2*maxQuoted)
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
	found := "unexpected " + cut(mismatch.Value, maxQuoted)
	if mismatch.Field == "" {
		return found
	}
	// The path begins with the Go name of an embedded struct.
	return found + " in " + quote(strings.TrimPrefix(mismatch.Field, "TaskGroup."))
}

// cut shortens text to at most limit bytes, and shows that it did.
func cut(text string, limit int) string {
	const ellipsis = "..."
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
