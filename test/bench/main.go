// Command bench measures Bridle beside kube-scheduler and beside the API
// server's own ceiling. docs/performance.md has the method and the results.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"time"
)

// runTimeout ends a run that is stuck.
const runTimeout = 20 * time.Minute

type options struct {
	bin, baseline string
	workloads     *regexp.Regexp
	contenders    *regexp.Regexp
	runs          int
	profiles      string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := benchmark(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func benchmark(ctx context.Context) error {
	opts := options{workloads: regexp.MustCompile(""), contenders: regexp.MustCompile("")}
	pattern := func(into **regexp.Regexp) func(string) error {
		return func(text string) (err error) {
			*into, err = regexp.Compile(text)
			return err
		}
	}
	flag.StringVar(&opts.bin, "bin", "bin", "directory of the programs")
	flag.StringVar(&opts.baseline, "baseline", "", "directory of another build of Bridle, which then runs after this one in each workload")
	flag.Func("workloads", "run only the workloads that match this expression", pattern(&opts.workloads))
	flag.Func("contenders", "run only the contenders that match this expression", pattern(&opts.contenders))
	flag.IntVar(&opts.runs, "runs", 3, "runs of which the median is reported; the large and the extra workloads run once")
	flag.StringVar(&opts.profiles, "profiles", "", "write CPU profiles of Bridle into this directory, one for every two seconds; pprof adds them up")
	ceiling := flag.Bool("ceiling", false, "be the ceiling's client")
	flag.Parse()
	if *ceiling {
		return postBindings(ctx)
	}

	var rows []row
	var failures []error
	for _, w := range workloads() {
		if !opts.workloads.MatchString(w.name) || ctx.Err() != nil {
			continue
		}
		measured, err := measure(ctx, opts, w)
		if err != nil {
			failures = append(failures, fmt.Errorf("workload %s: %w", w.name, err))
			fmt.Fprintln(os.Stderr, failures[len(failures)-1])
		}
		rows = append(rows, measured...)
	}
	return errors.Join(append(failures, ctx.Err(), report(os.Stdout, rows))...)
}

// measure lets the contenders take turns, so that a drifting machine affects all alike.
func measure(ctx context.Context, opts options, w workload) ([]row, error) {
	var rows []row
	for _, c := range w.contenders {
		if opts.contenders.MatchString(string(c)) {
			rows = append(rows, row{workload: w.name, contender: c})
			if opts.baseline != "" && (c == bridle || c == pluginMode) && !w.nativeGroups {
				rows = append(rows, row{workload: w.name, contender: c, baseline: true})
			}
		}
	}
	runs := opts.runs
	if w.once {
		runs = 1
	}
	for range runs {
		for i := range rows {
			r, err := runOnce(ctx, opts, w, rows[i])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", rows[i].name(), err)
			}
			fmt.Fprintf(os.Stderr, "%-14s %-15s %s\n", w.name, rows[i].name(), r)
			rows[i].results = append(rows[i].results, r)
		}
	}
	return rows, nil
}
