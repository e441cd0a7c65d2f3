package config

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// unreadable is neither a Boolean nor a regular expression.
const unreadable = "(unreadable"

// LoadForAdmission reads the configuration of the admission controller, which
// must keep working while the scheduler refuses the ConfigMaps: a bad key alone
// takes a safe value, and the queue file is not read. running is the previous
// result, or nil at start-up.
func LoadForAdmission(running *Config, defaults, overrides *v1.ConfigMap) (*Config, []Warning) {
	if running != nil && !running.HotRefresh {
		return running, nil
	}
	var r report
	c := &Config{given: merge(&r, defaults, overrides)}
	for _, failed := range r.refusal {
		// A key that cannot be unpacked is bad. Left out, it would take its default.
		if name, packed := unpackedName(failed.Key); packed {
			c.given[name] = unreadable
		}
	}
	c.readKeys(&r, running)
	c.readLogLevels(&r)
	return c, slices.Concat(r.warnings, r.faults, r.refusal)
}
