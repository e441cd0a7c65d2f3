package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bridle-scheduler/bridle/internal/api"
)

func TestDaysAreInUTC(t *testing.T) {
	now := time.Date(2026, time.March, 2, 1, 0, 0, 0, time.FixedZone("", 9*3600))
	for text, want := range map[string]string{
		"0d": "2026-03-01", "30d": "2026-01-30", "2w": "2026-02-15", "16h": "2026-03-01", "17h": "2026-02-28", "2025-12-31": "2025-12-31",
		"": "", "d": "", "30": "", "-1d": "", "-1h": "", "1.5d": "", "99999999999d": "", "2026-02-30": "", "yesterday": "",
		"1m": "", "6M": "", "30s": "",
	} {
		got := ""
		if day, err := parseDay(text, now); err == nil {
			got = day.Format(time.DateOnly)
		}
		if got != want {
			t.Errorf("%q is the day %q, want %q", text, got, want)
		}
	}
}

func TestCSVHoldsNoFormula(t *testing.T) {
	part := &api.Usage{Day: "2026-01-31"}
	for _, user := range []string{`=HYPERLINK("x")`, "+1", "-1", "@sum", "\t=1", "a;=1", "a,\"b\"\r\n=1", "\x1b[2J", "ada-l@example.com"} {
		part.Totals = append(part.Totals, api.Total{Queue: "root.a.b", User: user, Seconds: map[string]float64{"cpu": 1800, "memory": 3600 << 30, "pods": 1}})
	}
	part.Totals = append(part.Totals, api.Total{Queue: "root.ab", User: "elsewhere"})
	report := newUsageReport(usageQuery{by: []string{byQueue, byUser}, queue: "root.a", depth: 1})
	report.add(part)
	report.add(part)
	var got strings.Builder
	if err := report.write(&got, &output{format: formatCSV}); err != nil {
		t.Fatal(err)
	}
	want := "queue,user,cpu hours,memory GiB hours\n"
	for _, cell := range []string{"' =1", "\ufffd[2J", "'+1", "'-1", `"'=HYPERLINK(""x"")"`, "'@sum", "\"a,\"\"b\"\"\ufffd =1\"", "a;'=1", "ada-l@example.com"} {
		want += "root.a," + cell + ",1.000000,2.000000\n"
	}
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
