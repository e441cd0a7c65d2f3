package usage

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/workload"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noon() time.Time { return time.Date(2026, time.January, 31, 12, 0, 0, 0, time.UTC) }

// viaJSON returns a part as another process would read it.
func viaJSON(text []byte) *api.Usage {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(text); err != nil {
		panic(err)
	}
	return must(api.Decode[api.Usage](object))
}

func TestTheStoredFormat(t *testing.T) {
	fixture := must(yaml.YAMLToJSON(must(os.ReadFile("testdata/v1alpha1.yaml"))))
	alice := Account{"root.research", "alice"}

	written := must(openBook(api.UserUsage, nil))
	written.add(Period{From: noon().Add(-time.Hour), To: noon(), Totals: map[Account]Seconds{
		alice:                   {"vcore": 4000 * 3600, "memory": 16 << 30 * 3600, "nvidia.com/gpu": 8 * 3600, "pods": 3600},
		{"root.product", "bob"}: {"vcore": 1800500, "memory": 1e20, "pods": 3600},
	}})
	if got := must(yaml.YAMLToJSON(must(json.Marshal(must(api.Encode(written.changed()[0].Usage)))))); string(got) != string(fixture) {
		t.Errorf("wrote\n%s, want\n%s", got, fixture)
	}

	// Half of this period has been counted, by a leader whose clock was ahead.
	read := must(openBook(api.UserUsage, []*api.Usage{viaJSON(fixture)}))
	read.add(Period{From: noon().Add(-time.Minute), To: noon().Add(time.Minute), Totals: map[Account]Seconds{alice: {"nvidia.com/gpu": 120}}})
	want := viaJSON(fixture)
	want.CountedUntil.Time, want.Totals[1].Seconds["nvidia.com/gpu"] = noon().Add(time.Minute), 28860
	if diff := cmp.Diff(want, read.changed()[0].Usage); diff != "" {
		t.Errorf("after a further minute (-want +got):\n%s", diff)
	}
}

func TestManyUsersWithLongNamesStayWithinTheSizeOfAnObject(t *testing.T) {
	const users, limit = 1000, 1 << 20
	seconds := Seconds{}
	for i := range 32 {
		seconds[fmt.Sprintf("deviceclass.resource.kubernetes.io/model-%d.gpu.example.com", i)] = 1e15 / 3
	}
	period := Period{From: noon(), To: noon().Add(time.Minute), Totals: map[Account]Seconds{}}
	for i := range users {
		period.Totals[Account{"root" + strings.Repeat(".level", 500), fmt.Sprint(strings.Repeat("é", 5000), i)}] = seconds
	}
	b := must(openBook(api.UserUsage, nil))
	b.add(period)
	var stored []*api.Usage
	for _, p := range b.changed() {
		text := must(json.Marshal(p.Usage))
		if stored = append(stored, viaJSON(text)); len(text) > limit {
			t.Errorf("part %s has %d bytes", p.Name, len(text))
		}
	}
	// The next leader finds each user again.
	b = must(openBook(api.UserUsage, stored))
	period.From, period.To = period.To, period.To.Add(time.Minute)
	b.add(period)
	totals := 0
	for _, p := range b.changed() {
		totals += len(p.Totals)
	}
	if totals != users {
		t.Errorf("%d users have %d totals", users, totals)
	}
}

// Leaders come and go at random, some without storing their last counts, while pods run through several midnights.
func TestTotalsAreExactThroughRestarts(t *testing.T) {
	const length = 4 * day
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		minutes := func(most time.Duration) time.Duration {
			return time.Duration(1+random.Int64N(int64(most/time.Minute))) * time.Minute
		}
		runs, want := make([]Run, 30), map[string]float64{}
		for i := range runs {
			from := noon().Add(minutes(length - 30*time.Hour))
			run := Run{Account{fmt.Sprint("root.q", i%3), fmt.Sprint("u", i%4)}, workload.Resources{"gpu": int64(1 + i%5)}, from, from.Add(minutes(29 * time.Hour))}
			for runs[i] = run; from.Before(run.To); from = from.Add(time.Minute) {
				want[from.Format(time.DateOnly)+run.Queue+run.User] += float64(60 * run.Size["gpu"])
			}
		}
		stored := map[string][]byte{}
		for now := noon(); now.Before(noon().Add(length)); now = now.Add(minutes(6 * time.Hour)) {
			until := now.Add(minutes(day))
			lead(runs, stored, now, until, func() bool { return random.IntN(90) == 0 })
			now = until
		}
		lead(runs, stored, noon().Add(2*length), noon().Add(2*length+time.Minute), func() bool { return true })

		got := map[string]float64{}
		for _, text := range stored {
			part := viaJSON(text)
			for _, total := range part.Totals {
				got[part.Day+total.Queue+total.User] += total.Seconds["gpu"]
			}
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
			t.Fatalf("seed %d (-want +got):\n%s", seed, diff)
		}
	}
}

// lead plays one leader, minute by minute.
func lead(runs []Run, stored map[string][]byte, start, end time.Time, stores func() bool) {
	var lastDay []*api.Usage
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		part := viaJSON(stored[name])
		lastDay = append(slices.DeleteFunc(lastDay, func(other *api.Usage) bool { return other.Day != part.Day }), part)
	}
	b, meter := must(openBook(api.UserUsage, lastDay)), NewMeter(start)
	for _, period := range periodsOf(runs, later(b.until, firstDayKept(start)), start) {
		b.add(period)
	}
	for now := start; now.Before(end); now = now.Add(time.Minute) {
		for _, run := range runs {
			switch {
			case !run.To.After(start):
			case later(run.From, start).Equal(now):
				meter.Add(now, run.Account, run.Size, +1)
			case run.To.Equal(now):
				meter.Add(now, run.Account, run.Size, -1)
			}
		}
		if !stores() {
			continue
		}
		for _, period := range meter.Take(now) {
			b.add(period)
		}
		for _, p := range b.changed() {
			stored[p.Name], p.changed = must(json.Marshal(p.Usage)), false
		}
		b.forget(now)
	}
}
