package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// understoodQueues returns the queue file in its normal form, or "" if there is none.
func (c *Config) understoodQueues() string {
	if c.Queues == "" {
		return ""
	}
	n := normalizer{report: new(report)}
	file := decodeQueueFile(n.report, place{}, c.given[c.queueKey()])
	n.file(place{}, file)
	return toYAML(file)
}

// understoodManifest returns one ConfigMap with every key that is set and has
// an effect, in its normal form.
func (c *Config) understoodManifest() string {
	type metadata struct{ Name string }
	manifest := struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string
		Metadata   metadata
		Data       map[string]string
	}{"v1", "ConfigMap", metadata{OverridesName}, map[string]string{}}

	table := new(Config).keys()
	for name := range c.given {
		_, isLevel := loggerOf(name)
		value, inForce := c.Extra[name]
		if inForce && (isLevel || slices.ContainsFunc(table, func(k key) bool { return k.name == name && k.traits&noEffect == 0 })) {
			manifest.Data[name] = value
		}
	}
	if queues := c.understoodQueues(); queues != "" {
		manifest.Data[c.queueKey()] = queues
	}
	return toYAML(&manifest)
}

func toYAML[T any](value *T) string {
	var written strings.Builder
	encoder := yaml.NewEncoder(&written)
	encoder.SetIndent(2)
	// A Builder takes everything, and this package's types all encode.
	_ = encoder.Encode(value)
	_ = encoder.Close()
	return written.String()
}
