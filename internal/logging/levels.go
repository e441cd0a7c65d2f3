package logging

import (
	"strings"
	"sync/atomic"

	"go.uber.org/zap/zapcore"
)

// debugVerbosity is the highest klog verbosity that counts as debug. zapr
// turns verbosity n into zap level -n.
const debugVerbosity = 4

// levels holds the configured levels by logger name. It is never modified.
type levels map[string]zapcore.Level

// of returns the level of the named logger, or of its nearest dotted parent.
func (l levels) of(name string) zapcore.Level {
	for {
		if level, ok := l[name]; ok {
			return level
		}
		if name == "" {
			return zapcore.InfoLevel
		}
		name = name[:max(strings.LastIndexByte(name, '.'), 0)]
	}
}

// lowestUnder returns the lowest level of the named logger and its descendants.
func (l levels) lowestUnder(name string) zapcore.Level {
	lowest := l.of(name)
	for other, level := range l {
		if name == "" || strings.HasPrefix(other, name+".") {
			lowest = min(lowest, level)
		}
	}
	return lowest
}

// gate remembers lowestUnder for one name, so that a disabled log call costs
// two atomic loads.
type gate struct {
	name   string
	levels *atomic.Pointer[levels]
	cached atomic.Pointer[threshold]
}

type threshold struct {
	from   *levels
	lowest zapcore.Level
}

func (g *gate) lowest() zapcore.Level {
	current, cached := g.levels.Load(), g.cached.Load()
	if cached == nil || cached.from != current {
		cached = &threshold{from: current, lowest: current.lowestUnder(g.name)}
		g.cached.Store(cached)
	}
	return cached.lowest
}

// gatedCore filters entries by the level of the logger that they name.
type gatedCore struct {
	zapcore.Core
	gate *gate
}

func (c gatedCore) Enabled(level zapcore.Level) bool {
	return level >= -debugVerbosity && max(level, zapcore.DebugLevel) >= c.gate.lowest()
}

func (c gatedCore) With(fields []zapcore.Field) zapcore.Core {
	return gatedCore{Core: c.Core.With(fields), gate: c.gate}
}

// Check goes by the entry's name, not the gate's, because zap's Named makes a
// child logger without telling the core.
func (c gatedCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	entry.Level = max(entry.Level, zapcore.DebugLevel)
	if entry.Level < c.gate.levels.Load().of(entry.LoggerName) {
		return checked
	}
	return c.Core.Check(entry, checked)
}
