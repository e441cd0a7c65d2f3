package usage

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

// With these bounds a part stays below etcd's limit of 1.5 MiB, unless each of its accounts has used dozens of resources.
const (
	totalsPerPart = 250
	maxNameLength = 253
)

// book has the totals of one kind for the days that may still change. It writes nothing itself.
//
// It holds whole totals and not what is to be added, so a write that is repeated counts nothing twice.
type book struct {
	kind api.UsageKind
	// until is the moment up to which all has been counted.
	until time.Time
	// sheets are in the order of their days.
	sheets []*sheet
}

// sheet is one day. An account stays in the part that it was first put in.
type sheet struct {
	day      time.Time
	parts    []*part
	accounts map[Account]place
	// next is the number of the next new part.
	next int
}

type part struct {
	*api.Usage
	changed bool
}

type place struct {
	part  *part
	index int
}

// openBook starts from the stored parts of the last day that has any.
func openBook(kind api.UsageKind, stored []*api.Usage) (*book, error) {
	b := &book{kind: kind}
	for _, usage := range stored {
		date, err := time.Parse(time.DateOnly, usage.Day)
		if err != nil {
			return nil, fmt.Errorf("the day of %s %s: %w", kind, usage.Name, err)
		}
		s, p := b.sheetOf(date), &part{Usage: usage}
		s.parts = append(s.parts, p)
		for i, total := range usage.Totals {
			s.accounts[Account{total.Queue, total.User}] = place{p, i}
		}
		if number, err := strconv.Atoi(strings.TrimPrefix(usage.Name, usage.Day+".")); err == nil {
			s.next = max(s.next, number+1)
		}
		b.until = later(b.until, earlier(later(usage.CountedUntil.Time, date), endOfDay(date)))
	}
	return b, nil
}

// add takes in a period. If the last leader's clock was ahead, it leaves out the share of the time that has been counted.
func (b *book) add(period Period) {
	if !period.To.After(b.until) {
		return
	}
	share := period.To.Sub(later(period.From, b.until)).Seconds() / period.To.Sub(period.From).Seconds()
	b.until = period.To
	byName := func(a, b Account) int { return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.User, b.User)) }
	for _, account := range slices.SortedFunc(maps.Keys(period.Totals), byName) {
		at := b.placeOf(b.sheetOf(startOfDay(period.From)), account)
		total := &at.part.Totals[at.index]
		if total.Seconds == nil {
			total.Seconds = map[string]float64{}
		}
		for name, seconds := range period.Totals[account] {
			name, seconds := workload.InKubernetes(name, seconds*share)
			total.Seconds[name] += seconds
		}
		at.part.CountedUntil, at.part.changed = metav1.NewMicroTime(period.To), true
	}
}

func (b *book) sheetOf(date time.Time) *sheet {
	at, found := slices.BinarySearchFunc(b.sheets, date, func(s *sheet, date time.Time) int { return s.day.Compare(date) })
	if !found {
		b.sheets = slices.Insert(b.sheets, at, &sheet{day: date, accounts: map[Account]place{}})
	}
	return b.sheets[at]
}

func (b *book) placeOf(s *sheet, account Account) place {
	if account = (Account{shortened(account.Queue), shortened(account.User)}); b.kind == api.QueueUsage {
		account.User = ""
	}
	if at, known := s.accounts[account]; known {
		return at
	}
	if len(s.parts) == 0 || len(s.parts[len(s.parts)-1].Totals) >= totalsPerPart {
		s.parts, s.next = append(s.parts, &part{Usage: api.NewUsage(b.kind, s.day, s.next)}), s.next+1
	}
	p := s.parts[len(s.parts)-1]
	s.accounts[account] = place{p, len(p.Totals)}
	p.Totals = append(p.Totals, api.Total{Queue: account.Queue, User: account.User})
	return s.accounts[account]
}

// changed returns the parts that are to be stored, the oldest day first.
func (b *book) changed() []*part {
	var parts []*part
	for _, s := range b.sheets {
		parts = append(parts, slices.DeleteFunc(slices.Clone(s.parts), func(p *part) bool { return !p.changed })...)
	}
	return parts
}

// forget drops the days that have ended by a moment.
func (b *book) forget(by time.Time) {
	b.sheets = slices.DeleteFunc(b.sheets, func(s *sheet) bool { return !endOfDay(s.day).After(by) })
}

// shortened replaces the end of a very long name by a hash. It is valid UTF-8, or it would not be read back as it was.
func shortened(name string) string {
	const hashLength = 8
	if len(name) > maxNameLength {
		sum := sha256.Sum256([]byte(name))
		name = fmt.Sprintf("%s~%x", name[:maxNameLength-1-2*hashLength], sum[:hashLength])
	}
	return strings.ToValidUTF8(name, "?")
}
