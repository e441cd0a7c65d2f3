package api

import (
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// UsageKind is one of the two kinds that have the type [Usage]. They are apart so that RBAC can tell them apart.
type UsageKind string

// The kinds of Usage.
const (
	// QueueUsage has a total for each queue.
	QueueUsage UsageKind = "QueueUsage"
	// UserUsage has a total for each user in each queue.
	UserUsage UsageKind = "UserUsage"
)

// Plural returns the name of the kind's resource.
func (k UsageKind) Plural() string {
	if k == UserUsage {
		return "userusages"
	}
	return "queueusages"
}

const (
	// UsageDays is for how many days usage is kept, today included.
	UsageDays = 400
	// LabelDay has a Usage's day as a number, such as 20260131, which a selector can compare.
	LabelDay = Group + "/day"
)

// Usage is one part of the totals of one day. It is a stored format: see docs/usage.md.
type Usage struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	// Day is in UTC, such as 2026-01-31.
	Day string `json:"day"`
	// CountedUntil is the moment up to which the totals go.
	CountedUntil metav1.MicroTime `json:"countedUntil"`
	Totals       []Total          `json:"totals"`
}

// Total is what the pods of one queue, or of one user there, have had. It leaves out the queues below.
type Total struct {
	Queue string `json:"queue"`
	User  string `json:"user,omitempty"`
	// Seconds are amounts times seconds, by resource: CPUs for cpu, bytes for memory, and pieces for devices.
	Seconds map[string]float64 `json:"seconds"`
}

// NewUsage returns an empty part of the day that a moment is in.
func NewUsage(kind UsageKind, day time.Time, part int) *Usage {
	date := day.UTC().Format(time.DateOnly)
	return &Usage{
		TypeMeta:   metav1.TypeMeta{APIVersion: GroupVersion, Kind: string(kind)},
		ObjectMeta: metav1.ObjectMeta{Name: date + "." + strconv.Itoa(part), Labels: map[string]string{LabelDay: strconv.Itoa(dayNumber(day))}},
		Day:        date,
	}
}

// Days selects the days that two moments are in, and those between.
func Days(first, last time.Time) string {
	return fmt.Sprintf("%s>%d,%s<%d", LabelDay, dayNumber(first)-1, LabelDay, dayNumber(last)+1)
}

// DaysBefore selects the days before the one that a moment is in.
func DaysBefore(end time.Time) string { return fmt.Sprintf("%s<%d", LabelDay, dayNumber(end)) }

func dayNumber(moment time.Time) int {
	year, month, day := moment.UTC().Date()
	return year*10000 + int(month)*100 + day
}
