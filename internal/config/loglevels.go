package config

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap/zapcore"
)

const rootLevelKey = "log.level"

// loggerOf returns the logger whose level the key sets; "" is the root.
func loggerOf(key string) (name string, ok bool) {
	if key == rootLevelKey {
		return "", true
	}
	name, hasPrefix := strings.CutPrefix(key, "log.")
	name, hasSuffix := strings.CutSuffix(name, ".level")
	return name, hasPrefix && hasSuffix && !slices.Contains(strings.Split(name, "."), "")
}

// readLogLevels sets LogLevels, and the same levels in Extra for core.
func (c *Config) readLogLevels(r *report) {
	families := []string{"shim", "core", "admission", "kubernetes", "deprecation", "test"}
	c.LogLevels = map[string]zapcore.Level{}
	for _, key := range slices.Sorted(maps.Keys(c.given)) {
		name, ok := loggerOf(key)
		if !ok {
			continue
		}
		text := strings.TrimSpace(c.given[key])
		if text == "" {
			continue
		}
		level, err := parseLevel(text)
		if err != nil {
			r.warn(place{key: key}, "%.80q: %v; ignored", text, err)
			continue
		}
		if family, _, _ := strings.Cut(name, "."); name != "" && !slices.Contains(families, family) {
			r.warn(place{key: key}, "no logger's name starts with %.80q; the nearest is %s", family, nearest{family, families})
		}
		c.LogLevels[name], c.Extra[key] = level, level.CapitalString()
	}

	// At info, core's scheduler writes about ten lines for each pod, some of
	// them under its locks.
	chosen := func(name string) bool { _, ok := c.LogLevels[name]; return ok }
	if !chosen("") && !chosen("core") && !chosen("core.scheduler") {
		c.LogLevels["core.scheduler"], c.Extra["log.core.scheduler.level"] = zapcore.WarnLevel, zapcore.WarnLevel.CapitalString()
	}
}

func parseLevel(text string) (zapcore.Level, error) {
	if number, err := strconv.Atoi(text); err == nil {
		return zapcore.Level(min(max(number, int(zapcore.DebugLevel)), int(zapcore.FatalLevel))), nil
	}
	level, err := zapcore.ParseLevel(text)
	if err != nil {
		return 0, errors.New("must be debug, info, warn, error, dpanic, panic, fatal, or -1 to 5")
	}
	return level, nil
}
