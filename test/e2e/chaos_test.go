package e2e_test

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/test/e2e/chaos"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

var _ = Describe("Chaos", Label("chaos", "slow"), func() {
	// setting reads what `make chaos` has been given.
	setting := func(name, otherwise string) string { return cmp.Or(os.Getenv("BRIDLE_CHAOS_"+name), otherwise) }
	number := func(name, text string) int {
		value, err := strconv.Atoi(text)
		if err != nil || value < 1 {
			Fail(fmt.Sprintf("%s must be a positive number, not %q", name, text))
		}
		return value
	}

	for seed := range strings.FieldsSeq(setting("SEED", "1")) {
		It("loses no pod, device or quota with seed "+seed, func() {
			opts := chaos.Options{
				Seed:     uint64(number("SEED", seed)),
				Pods:     number("PODS", setting("PODS", "400")),
				Replicas: number("REPLICAS", setting("REPLICAS", "2")),
			}
			if program := setting("PROGRAM", ""); program != "" {
				opts.Launch = append(opts.Launch, harness.WithProgram(harness.Program(program)))
			}
			report := chaos.Run(cluster, opts)
			AddReportEntry("chaos", fmt.Sprintf("%d pods: %s\n%d gangs: %s\n%d faults: %s\npeak use in percent: %s\nmedian backlog %d, %s",
				report.Pods.Total(), report.Pods, report.Gangs.Total(), report.Gangs, report.Faults.Total(), report.Faults, report.Peaks, report.Backlog, report.Outcomes))
			if opts.Pods >= 400 {
				Expect(report.Backlog).To(BeNumerically(">=", 20), "a backlog should have stood")
				Expect(report.Outcomes).To(HaveKey(chaos.Preempted))
			}
		})
	}
})
