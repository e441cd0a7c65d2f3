// Package logging owns the process's log output: one console stream shared by
// Bridle, core and the Kubernetes libraries, with a level for each named logger
// that can change while the process runs. It must not read the configuration;
// its caller hands it the levels.
package logging

import (
	"io"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"

	corelog "github.com/apache/yunikorn-core/pkg/log"
	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
)

// kubernetesLogger receives everything that is logged through klog.
const kubernetesLogger = "kubernetes"

// Loggers makes named loggers that share one output and one set of levels.
type Loggers struct {
	output zapcore.Core
	levels atomic.Pointer[levels]

	// mu keeps klog's verbosity in step with levels.
	mu        sync.Mutex
	installed bool
}

// New returns Loggers that write to w, at level info until SetLevels is called.
func New(w io.Writer) *Loggers {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{
		TimeKey:        "time",
		LevelKey:       "level",
		NameKey:        "logger",
		CallerKey:      "caller",
		MessageKey:     "message",
		StacktraceKey:  "stacktrace",
		EncodeTime:     zapcore.ISO8601TimeEncoder,
		EncodeLevel:    zapcore.CapitalLevelEncoder,
		EncodeCaller:   zapcore.ShortCallerEncoder,
		EncodeDuration: zapcore.StringDurationEncoder,
	})
	l := &Loggers{output: zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), zapcore.DebugLevel)}
	l.levels.Store(&levels{})
	return l
}

// Named returns the logger with the given dotted name. It, and every logger
// derived from it, follows later calls of SetLevels. DPanic only logs.
func (l *Loggers) Named(name string) *zap.Logger {
	gate := &gate{name: name, levels: &l.levels}
	return zap.New(gatedCore{Core: l.output, gate: gate}, zap.AddCaller()).Named(name)
}

// SetLevels replaces all levels at once. A logger that is not listed takes the
// level of its nearest dotted parent; "" is the root, and defaults to info.
func (l *Loggers) SetLevels(byName map[string]zapcore.Level) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := levels(maps.Clone(byName))
	l.levels.Store(&next)
	if l.installed {
		l.setKlogVerbosity()
	}
}

// Install sends core's and klog's output to these loggers. Call it first in
// main, before loading a configuration: core keeps whichever logger it has
// when it is first used, and klog's logger must not change while in use.
func (l *Loggers) Install() {
	l.InstallForCore()
	klog.SetLoggerWithOptions(zapr.NewLogger(l.Named(kubernetesLogger)), klog.ContextualLogger(true))

	l.mu.Lock()
	defer l.mu.Unlock()
	l.installed = true
	l.setKlogVerbosity()
}

// InstallForCore is Install for a process that sets up klog by itself.
func (l *Loggers) InstallForCore() {
	// Core changes the level of the zap.Config that it is given, so it gets
	// one that is connected to nothing.
	corelog.InitializeLogger(l.Named(""), &zap.Config{Level: zap.NewAtomicLevel()})
}

// setKlogVerbosity serves callers of klog.V, which asks klog's own verbosity
// and not the logger.
func (l *Loggers) setKlogVerbosity() {
	verbosity := 0
	if l.levels.Load().lowestUnder(kubernetesLogger) <= zapcore.DebugLevel {
		verbosity = debugVerbosity
	}
	// Set changes the process's verbosity whatever its receiver, and fails
	// only on text that is no number.
	_ = new(klog.Level).Set(strconv.Itoa(verbosity))
}
