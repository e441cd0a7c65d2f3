package logging

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	corelog "github.com/apache/yunikorn-core/pkg/log"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
)

type byName = map[string]zapcore.Level

// expectLines checks the level, logger and message of all that was written since the last call.
func expectLines(t *testing.T, output *bytes.Buffer, want ...string) {
	t.Helper()
	var got []string
	for line := range strings.Lines(output.String()) {
		columns := strings.Split(strings.TrimSpace(line), "\t")
		got = append(got, columns[1]+" "+columns[2]+" "+columns[4])
	}
	output.Reset()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("lines (-want +got):\n%s", diff)
	}
}

func TestFormat(t *testing.T) {
	var output bytes.Buffer
	New(&output).Named("shim.cache").Warn("slow", zap.String("pod", "a\nb"), zap.Duration("took", time.Second))
	want := regexp.MustCompile(`^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d{4})\tWARN\tshim.cache\tlogging/logging_test.go:\d+\tslow\t\{"pod": "a\\nb", "took": "1s"\}\n$`)
	if !want.Match(output.Bytes()) {
		t.Errorf("got %q, want a match of %s", &output, want)
	}
}

func TestLevelsAreInheritedAndFollowChanges(t *testing.T) {
	var output bytes.Buffer
	loggers := New(&output)
	shim := loggers.Named("shim")
	all := []*zap.Logger{shim, shim.With(zap.Int("n", 1)).Named("cache").Named("node"), loggers.Named("shimmer")}

	for _, tc := range []struct {
		levels byName
		want   []string
	}{
		{nil, []string{"INFO shim m", "INFO shim.cache.node m", "INFO shimmer m"}},
		{byName{"": zap.WarnLevel}, nil},
		{byName{"shim": zap.ErrorLevel}, []string{"INFO shimmer m"}},
		{byName{"": zap.WarnLevel, "shim.cache": zap.DebugLevel}, []string{"DEBUG shim.cache.node m", "INFO shim.cache.node m"}},
		{byName{"shim": zap.DebugLevel, "shim.cache.node": zap.WarnLevel}, []string{"DEBUG shim m", "INFO shim m", "INFO shimmer m"}},
	} {
		loggers.SetLevels(tc.levels)
		for _, logger := range all {
			logger.Debug("m")
			logger.Info("m")
		}
		expectLines(t, &output, tc.want...)
	}
}

func TestDPanicOnlyLogs(t *testing.T) {
	var output bytes.Buffer
	New(&output).Named("core").DPanic("channel full")
	expectLines(t, &output, "DPANIC core channel full")
}

func TestLevelsChangeWhileOthersLog(t *testing.T) {
	var output bytes.Buffer
	loggers := New(&output)
	logger := loggers.Named("shim")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 100 {
				loggers.SetLevels(byName{"shim": zapcore.Level(i % 2)})
				logger.Error("m")
			}
		})
	}
	group.Wait()
	if lines := strings.Count(output.String(), "\tm\n"); lines != 400 {
		t.Errorf("got %d whole lines, want 400", lines)
	}
}

// Core takes a logger once in a process, so this runs as an example, which -count does not repeat.
func ExampleLoggers_Install() {
	var output bytes.Buffer
	loggers := New(&output)
	loggers.Install()
	logAll := func() {
		corelog.Log(corelog.SchedQueue).Info("from core")
		klog.ErrorS(errors.New("lost"), "klog error")
		klog.V(4).InfoS("klog detail")
		klog.V(5).InfoS("klog trace")
		klog.Background().WithName("plugin").V(2).Info("contextual detail")
		klog.Background().V(5).Info("contextual trace")
	}
	logAll()
	loggers.SetLevels(byName{"core": zap.WarnLevel, "kubernetes": zap.DebugLevel})
	logAll()

	timeCallerAndFields := regexp.MustCompile(`(?m)^\S+\t|\t\S+\.go:\d+|\t\{.*`)
	fmt.Print(strings.ReplaceAll(timeCallerAndFields.ReplaceAllString(output.String(), ""), "\t", " "))
	// Output:
	// INFO core.scheduler.queue from core
	// ERROR kubernetes klog error
	// ERROR kubernetes klog error
	// DEBUG kubernetes klog detail
	// DEBUG kubernetes.plugin contextual detail
}
