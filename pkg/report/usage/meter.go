// Package usage adds up what each queue and user has had, and stores the totals by day.
//
// A [Meter] counts on the scheduler's loop, from the moment at which a leader has recovered. A [Keeper]
// adds its counts to the stored ones. Those say up to when they go, so the next leader knows
// which time before its own start is still to be counted. Nothing here changes a decision.
//
// It is not for import from outside Bridle.
package usage

import (
	"maps"
	"time"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

const day = 24 * time.Hour

// Account is who is charged: a user, by the name in Kubernetes, in a queue.
type Account struct{ Queue, User string }

// Seconds are amounts times seconds, in core's names and units.
type Seconds map[string]float64

// Integral adds up an amount that changes over time. Its zero value is ready.
type Integral struct {
	amounts map[string]int64
	since   time.Time
	seconds Seconds
}

// Add changes the amount from now on, by a size times a sign.
func (i *Integral) Add(now time.Time, size workload.Resources, sign int64) {
	if i.amounts == nil {
		i.amounts, i.seconds = map[string]int64{}, Seconds{}
	}
	i.advance(now)
	for name, amount := range size {
		if i.amounts[name] += sign * amount; i.amounts[name] == 0 {
			delete(i.amounts, name)
		}
	}
}

// Until returns the total up to now.
func (i *Integral) Until(now time.Time) Seconds {
	i.advance(now)
	return maps.Clone(i.seconds)
}

func (i *Integral) advance(now time.Time) {
	if !now.After(i.since) {
		return // A clock that is set back counts nothing again.
	}
	elapsed := now.Sub(i.since).Seconds()
	for name, amount := range i.amounts {
		i.seconds[name] += float64(amount) * elapsed
	}
	i.since = now
}

// Period is what the accounts have had in a stretch of time that lies within one day.
type Period struct {
	From, To time.Time
	Totals   map[Account]Seconds
}

// Meter counts by account. One goroutine owns it.
type Meter struct {
	// from is when the open period began.
	from     time.Time
	accounts map[Account]*Integral
	closed   []Period
}

// NewMeter returns a Meter that counts from now.
func NewMeter(now time.Time) *Meter { return &Meter{from: now, accounts: map[Account]*Integral{}} }

// Add changes what an account has from now on, by a size times a sign.
func (m *Meter) Add(now time.Time, account Account, size workload.Resources, sign int64) {
	m.closeDays(now)
	integral := m.accounts[account]
	if integral == nil {
		integral = &Integral{since: m.from}
		m.accounts[account] = integral
	}
	integral.Add(now, size, sign)
}

// Take returns what has been counted since the last call, oldest first.
func (m *Meter) Take(now time.Time) []Period {
	if m.closeDays(now); now.After(m.from) {
		m.close(now)
	}
	periods := m.closed
	m.closed = nil
	return periods
}

func (m *Meter) closeDays(now time.Time) {
	for end := endOfDay(m.from); !now.Before(end); end = endOfDay(end) {
		m.close(end)
	}
}

func (m *Meter) close(at time.Time) {
	period := Period{From: m.from, To: at, Totals: make(map[Account]Seconds, len(m.accounts))}
	for account, integral := range m.accounts {
		if integral.advance(at); len(integral.seconds) > 0 {
			period.Totals[account], integral.seconds = integral.seconds, Seconds{}
		}
		if len(integral.amounts) == 0 {
			delete(m.accounts, account)
		}
	}
	m.from, m.closed = at, append(m.closed, period)
}

// startOfDay returns the last midnight in UTC.
func startOfDay(moment time.Time) time.Time { return moment.UTC().Truncate(day) }

func endOfDay(moment time.Time) time.Time { return startOfDay(moment).Add(day) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
