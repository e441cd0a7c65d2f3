package config

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	v1 "k8s.io/api/core/v1"
)

// FuzzQueueFile checks that core can start on whatever is accepted, and that it can be reloaded.
func FuzzQueueFile(f *testing.F) {
	f.Add(configs.DefaultSchedulerConfig)
	f.Add(withQueue(`parent: &p "True"`, "childtemplate: {resources: &r {max: {vcore: 1}}}", "queues: [{name: b, parent: *p, resources: *r}]"))
	for _, files := range []pairs{refusedQueueFiles(), faultyQueueFiles(), doubtfulQueueFiles(), plainMeanings()} {
		for _, text := range slices.Sorted(maps.Keys(files)) {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		cm := configMap(pairs{"queues.yaml": text})
		c, _, err := LoadStored(nil, cm)
		if err != nil {
			return
		}
		if c.Queues != "" {
			readByCore(t, c.Queues)
		}
		again, _, _ := c.Reload(nil, cm)
		expect(t, "after a reload", again, c)
	})
}

// FuzzKeys checks that a value's normal form means what the value did, since
// core gets the normal form and a restart-only key is restored from it.
func FuzzKeys(f *testing.F) {
	table := new(Config).keys()
	for row, k := range table {
		f.Add(uint8(row), k.fallback)
	}
	f.Add(uint8(4), "a in (c, b), !d, e > 1")
	f.Add(uint8(len(table)), "-1")
	f.Fuzz(func(t *testing.T, row uint8, text string) {
		name := rootLevelKey
		if int(row) < len(table) {
			name = table[row].name
		}
		c, _, err := Load(nil, configMap(pairs{name: text}))
		// A second reading would take a second byte-order mark off.
		if err != nil || strings.HasPrefix(c.Extra[name], "\ufeff") {
			return
		}
		again, _, err := c.Reload(nil, configMap(pairs{name: c.Extra[name]}))
		if err != nil {
			t.Fatal(err)
		}
		expect(t, name, again, c)
	})
}

// FuzzPackedValue checks that damage to a gzipped queue file is refused, never misread.
func FuzzPackedValue(f *testing.F) {
	packed := gzipped(withQueue())
	f.Add(uint8(20), uint8(1), uint8(0))
	f.Fuzz(func(t *testing.T, at, flip, cut uint8) {
		damaged := slices.Clone(packed)
		damaged[int(at)%len(damaged)] ^= flip
		damaged = damaged[:max(len(damaged)-int(cut), 0)]
		if c, _, err := Load(nil, &v1.ConfigMap{BinaryData: map[string][]byte{"queues.yaml.gz": damaged}}); err == nil {
			expect(t, "queues", c.Queues, mustLoad(t, pairs{"queues.yaml": withQueue()}).Queues)
		}
	})
}

// FuzzValidateFile checks that every finding is one line, and points into the file.
func FuzzValidateFile(f *testing.F) {
	files := filesToValidate()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f.Add(files[name][0])
	}
	f.Add(withQueue(`limits: [{limit: "two\nlines", users: [ann]}]`))
	f.Fuzz(func(t *testing.T, text string) {
		warnings, err := ValidateFile("f", strings.NewReader(text))
		refusal, _ := errors.AsType[Refusal](err)
		// YAML counts these as line ends, and may name the line after the last.
		lines := 2
		for _, end := range []string{"\n", "\u0085", "\u2028", "\u2029"} {
			lines += strings.Count(toText([]byte(text)), end)
		}
		for _, finding := range append(warnings, refusal...) {
			if finding.File != "f" || finding.Line > lines || strings.ContainsAny(finding.String(), "\n\r\x1b") {
				t.Errorf("in a file of %d lines: %#v", lines-1, finding)
			}
		}
	})
}
