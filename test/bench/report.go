package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// result is one run. What a workload does not measure is zero.
type result struct {
	// rate is pods a second, from the first stored binding to the last.
	rate float64
	// firstBind and lastBind count from the contender's start.
	firstBind, lastBind, latency time.Duration
	// cpu is read once the events are stored as well.
	cpuAtLastBind, cpu time.Duration
	cpuPerPod          time.Duration
	memory             int64
	// idle is the share of one core that is used when nothing happens.
	idle float64
}

func (r result) String() string {
	return fmt.Sprintf("%4.0f pods/s, from %4.1f to %5.1f s, latency %4.1f ms, CPU %5.1f s (%5.1f s at the last bind, %.2f ms a pod), %4d MiB, idle %.1f%%",
		r.rate, r.firstBind.Seconds(), r.lastBind.Seconds(), r.latency.Seconds()*1000, r.cpu.Seconds(), r.cpuAtLastBind.Seconds(),
		r.cpuPerPod.Seconds()*1000, r.memory>>20, r.idle*100)
}

// row is all runs of one contender on one workload.
type row struct {
	workload  string
	contender contender
	// baseline is set if the contender is from the other build.
	baseline bool
	results  []result
}

func (r row) name() string {
	if r.baseline {
		return "baseline"
	}
	return string(r.contender)
}

func median[T cmp.Ordered](values []T) (middle T) {
	if len(values) > 0 {
		middle = slices.Sorted(slices.Values(values))[len(values)/2]
	}
	return middle
}

func (r row) median(of func(result) float64) float64 {
	values := make([]float64, len(r.results))
	for i, result := range r.results {
		values[i] = of(result)
	}
	return median(values)
}

// report writes the medians as a Markdown table, each with its ratio to kube-scheduler's.
func report(out io.Writer, rows []row) error {
	columns := []struct {
		title string
		of    func(result) float64
		// perPod figures are also given as a ratio to Bridle's own in the workload "plain".
		perPod bool
	}{
		{"Pods/s", func(r result) float64 { return r.rate }, true},
		{"First bind, s", func(r result) float64 { return r.firstBind.Seconds() }, false},
		{"Last bind, s", func(r result) float64 { return r.lastBind.Seconds() }, false},
		{"Latency, ms", func(r result) float64 { return r.latency.Seconds() * 1000 }, false},
		{"CPU, s", func(r result) float64 { return r.cpu.Seconds() }, false},
		{"CPU at the last bind, s", func(r result) float64 { return r.cpuAtLastBind.Seconds() }, false},
		{"CPU per pod, ms", func(r result) float64 { return r.cpuPerPod.Seconds() * 1000 }, true},
		{"Memory, MiB", func(r result) float64 { return float64(r.memory >> 20) }, false},
		{"Idle CPU, %", func(r result) float64 { return r.idle * 100 }, false},
	}
	var table strings.Builder
	table.WriteString("| Workload | Contender |")
	for _, column := range columns {
		table.WriteString(" " + column.title + " |")
	}
	table.WriteString("\n" + strings.Repeat("|---", 2+len(columns)) + "|\n")
	plain := slices.IndexFunc(rows, func(r row) bool { return r.workload == "plain" && r.contender == bridle })
	for _, r := range rows {
		peer := slices.IndexFunc(rows, func(other row) bool { return other.workload == r.workload && other.contender == kubeScheduler })
		fmt.Fprintf(&table, "| %s | %s |", r.workload, r.name())
		for _, column := range columns {
			if value := r.median(column.of); value != 0 {
				fmt.Fprintf(&table, " %.4g", value)
				if peer >= 0 && r.contender != kubeScheduler {
					fmt.Fprintf(&table, " (%.2f×)", value/rows[peer].median(column.of))
				}
				if column.perPod && plain >= 0 && r.contender == bridle && r.workload != "plain" {
					fmt.Fprintf(&table, " (%.2f× plain)", value/rows[plain].median(column.of))
				}
			}
			table.WriteString(" |")
		}
		table.WriteString("\n")
	}
	_, err := io.WriteString(out, table.String())
	return err
}
