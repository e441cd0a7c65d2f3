package config

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// maxFindings bounds the warnings, and the reasons in a refusal.
const maxFindings = 100

// Finding is something wrong with a configuration, and where it is.
type Finding struct {
	// File is set by ValidateFile only.
	File string
	// Key is the ConfigMap key, if the finding is about one.
	Key string
	// Line counts from the start of File if that is set, else from the start
	// of the key's value. It is 0 if there is no line to name.
	Line    int
	Message string
}

// Warning is a Finding that does not stop the configuration from being used.
type Warning = Finding

func (f Finding) String() string {
	parts := []string{f.File, f.Key, "", f.Message}
	if f.Line > 0 {
		parts[2] = fmt.Sprintf("line %d", f.Line)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Same reports whether two findings differ at most in their lines, which any edit above them moves.
func (f Finding) Same(other Finding) bool {
	return f.Key == other.Key && f.Message == other.Message
}

// Refusal lists the reasons why a configuration cannot be used.
type Refusal []Finding

// Error gives one line for each reason.
func (r Refusal) Error() string {
	lines := make([]string, len(r))
	for i, finding := range r {
		lines[i] = finding.String()
	}
	return strings.Join(lines, "\n")
}

// report collects findings, so that one pass names every bad key.
type report struct {
	warnings []Warning
	refusal  Refusal
	// faults are settings that have no plain meaning, but that the scheduler can run on.
	faults []Finding
}

func (r *report) warn(at place, format string, args ...any) {
	r.warnings = addFinding(r.warnings, at, format, args...)
}

func (r *report) refuse(at place, format string, args ...any) {
	r.refusal = addFinding(r.refusal, at, format, args...)
}

func (r *report) fault(at place, format string, args ...any) {
	r.faults = addFinding(r.faults, at, format, args...)
}

// judgeFaults makes each fault a warning if it is tolerated, and else a reason for refusal.
func (r *report) judgeFaults(tolerated func(Finding) bool) {
	for _, fault := range r.faults {
		if tolerated(fault) {
			fault.Message += " (tolerated, because it is stored already)"
			r.warnings = append(r.warnings, fault)
		} else {
			r.refusal = append(r.refusal, fault)
		}
	}
}

func (r *report) refuses(key string) bool {
	return slices.ContainsFunc(r.refusal, func(f Finding) bool { return f.Key == key })
}

func addFinding(list []Finding, at place, format string, args ...any) []Finding {
	switch {
	case len(list) > maxFindings:
		return list
	case len(list) == maxFindings:
		return append(list, Finding{Message: fmt.Sprintf("only the first %d are listed", maxFindings)})
	}
	message := fmt.Sprintf(format, args...)
	if at.subject != "" {
		message = at.subject + ": " + message
	}
	return append(list, Finding{Key: at.key, Line: at.line, Message: printable(message)})
}

// printable keeps a message on one line, and fit for a terminal or an event.
// The errors of core and of libraries repeat the user's text as it is.
func printable(message string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, message)
}

// nearest prints as the known name that is most like the given one. The search
// runs only if a message is really made.
type nearest struct {
	given string
	known []string
}

func (n nearest) String() string {
	given := strings.ToLower(fmt.Sprintf("%.100s", n.given))
	// A key with a wrong or missing prefix is many edits from the one meant.
	last := "." + given[strings.LastIndexByte(given, '.')+1:]
	candidates := slices.DeleteFunc(slices.Clone(n.known), func(name string) bool {
		return !strings.HasSuffix(strings.ToLower(name), last)
	})
	if len(candidates) == 0 {
		candidates = n.known
	}
	return slices.MinFunc(candidates, func(a, b string) int {
		return levenshtein.ComputeDistance(given, strings.ToLower(a)) - levenshtein.ComputeDistance(given, strings.ToLower(b))
	})
}
