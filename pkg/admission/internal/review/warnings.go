package review

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Once the warnings of one request pass 4,096 characters, the API server cuts each
// to 256 and drops the last ones without a word. These limits leave room for its own.
const (
	maxWarningsLength = 3500
	maxWarningLength  = 700
)

// fitWarnings returns the first warnings in a form that the API server passes on whole, and counts the rest.
func fitWarnings(warnings []string) (fitting []string) {
	room := maxWarningsLength
	for i, warning := range warnings {
		// The API server drops a warning that has a control character.
		warning = strings.Join(strings.FieldsFunc(warning, unicode.IsControl), " ")
		if utf8.RuneCountInString(warning) > maxWarningLength {
			warning = fmt.Sprintf("%.*s...", maxWarningLength, warning)
		}
		room -= utf8.RuneCountInString(warning)
		if room < 0 {
			return append(fitting, fmt.Sprintf("%d more warning(s) did not fit in this reply", len(warnings)-i))
		}
		fitting = append(fitting, warning)
	}
	return fitting
}
