package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// ValidateFile checks a file as Load would, and names its lines. The file is
// a queue file, or manifests in YAML or JSON that include either ConfigMap.
// The error is a Refusal; warnings are returned with it too.
func ValidateFile(name string, file io.Reader) ([]Warning, error) {
	_, warnings, err := checkFile(name, file)
	return warnings, err
}

// NormalizeFile is ValidateFile, and also returns a valid file as it is
// understood: a queue file as a queue file, and manifests as one ConfigMap.
func NormalizeFile(name string, file io.Reader) (string, []Warning, error) {
	understood, warnings, err := checkFile(name, file)
	if err != nil {
		return "", warnings, err
	}
	return understood(), warnings, nil
}

func checkFile(name string, file io.Reader) (understood func() string, _ []Warning, _ error) {
	var r report
	understood = validateFile(&r, file)
	for _, findings := range [][]Finding{r.warnings, r.refusal} {
		for i := range findings {
			findings[i].File = name
		}
	}
	if len(r.refusal) > 0 {
		return nil, r.warnings, r.refusal
	}
	return understood, r.warnings, nil
}

// validateFile returns a function that may be called only if nothing is refused.
func validateFile(r *report, file io.Reader) (understood func() string) {
	data, err := readAtMost(file, maxBytes)
	if err != nil {
		r.refuse(place{}, "%v", err)
		return nil
	}
	text := toText(data)
	documents, ok := parseYAML(r, place{}, text)
	switch {
	case !ok:
	case len(documents) == 0:
		r.refuse(place{}, "is empty; expected a queue file or a ConfigMap manifest")
	case slices.ContainsFunc(documents, isManifest):
		understood = validateManifests(r, documents).understoodManifest
	default:
		return r.load(nil, &v1.ConfigMap{Data: map[string]string{"queues" + queueFileSuffix: text}}, func(f Finding) Finding {
			f.Key = ""
			return f
		}).understoodQueues
	}
	if slices.ContainsFunc(r.refusal, func(f Finding) bool { return f.Key == "" }) && blameStrayText(r, 0, place{}, text) {
		r.warnings = nil // They are about a misread file.
	}
	return understood
}

func isManifest(document place) bool {
	return !document.field("kind").isNull() || !document.field("apiVersion").isNull()
}

// load adds Load's findings, after relocate has moved them to the file's lines.
func (r *report) load(defaults, overrides *v1.ConfigMap, relocate func(Finding) Finding) *Config {
	c, warnings, err := Load(defaults, overrides)
	for _, warning := range warnings {
		r.warnings = append(r.warnings, relocate(warning))
	}
	refusal, _ := errors.AsType[Refusal](err)
	for _, reason := range refusal {
		r.refusal = append(r.refusal, relocate(reason))
	}
	return c
}

func validateManifests(r *report, documents []place) *Config {
	byName := findConfigMaps(r, documents)
	values := valuePlaces{}
	defaults := values.readConfigMap(r, byName[DefaultsName])
	overrides := values.readConfigMap(r, byName[OverridesName])
	return r.load(defaults, overrides, values.relocate)
}

// findConfigMaps picks our ConfigMaps from among any other objects.
func findConfigMaps(r *report, documents []place) map[string]place {
	byName := map[string]place{}
	all := configMapsIn(r, documents)
	for _, object := range all {
		name := object.field("metadata").field("name")
		_, repeated := byName[name.text()]
		switch {
		case repeated:
			r.refuse(name, "ConfigMap %s is in the file twice", name.text())
		case slices.Contains(Names(), name.text()):
			byName[name.text()] = object
		case len(all) == 1:
			r.warn(name, "the ConfigMap is named %.80q, but only %s and %s are read", name.text(), OverridesName, DefaultsName)
			byName[OverridesName] = object
		}
	}
	if len(byName) == 0 {
		refuseWithoutConfigMap(r, documents)
	}
	return byName
}

func refuseWithoutConfigMap(r *report, documents []place) {
	for _, object := range documents {
		if name, kind := object.field("metadata").field("name").text(), object.field("kind"); slices.Contains(Names(), name) {
			r.refuse(kind, "the kind of %s must be ConfigMap, not %.80q", name, kind.text())
			return
		}
	}
	r.refuse(place{}, "has no ConfigMap named %s or %s", OverridesName, DefaultsName)
}

func configMapsIn(r *report, objects []place) (found []place) {
	for _, object := range objects {
		switch kind := object.field("kind"); {
		case strings.EqualFold(kind.text(), "ConfigMap"):
			if kind.text() != "ConfigMap" {
				r.refuse(kind, "kind %q must be spelled ConfigMap", kind.text())
			}
			found = append(found, object)
		case kind.text() == "List":
			found = append(found, configMapsIn(r, object.field("items").items())...)
		case kind.text() == "ConfigMapList":
			found = append(found, object.field("items").items()...)
		}
	}
	return found
}

// valuePlaces says where in the file the value in force of each key stands.
type valuePlaces map[string]place

// readConfigMap refuses what kubectl or the API server would not take as data.
func (v valuePlaces) readConfigMap(r *report, object place) *v1.ConfigMap {
	fields := []string{"apiVersion", "kind", "metadata", "immutable", "data", "binaryData"}
	for _, e := range object.entries() {
		if !slices.Contains(fields, e.name) {
			r.refuse(e.place, "unknown field %.80q of a ConfigMap; the nearest known field is %s", e.name, nearest{e.name, fields})
		}
	}

	cm := &v1.ConfigMap{Data: map[string]string{}, BinaryData: map[string][]byte{}}
	for _, e := range stringEntries(r, object.field("data").about("data")) {
		cm.Data[e.name], v[e.name] = e.text(), e.place
	}
	for _, e := range stringEntries(r, object.field("binaryData").about("binaryData")) {
		data, err := base64.StdEncoding.DecodeString(e.text())
		if err != nil {
			r.refuse(e.place, "%v", err)
			continue
		}
		name, _ := unpackedName(e.name)
		encoded := place{line: e.line}
		cm.BinaryData[e.name], v[e.name], v[name] = data, encoded, encoded
	}
	return cm
}

// stringEntries lists a ConfigMap's data, the entry that wins last.
func stringEntries(r *report, data place) []entry {
	if !data.isNull() && !data.is(yaml.MappingNode) {
		r.refuse(data, `must be a mapping of "key: value" lines`)
	}
	var entries []entry
	for _, e := range data.about("").entries() {
		if faults := validation.IsConfigMapKey(e.name); len(faults) > 0 {
			r.refuse(e.place, "%.80q: %s", e.name, faults[0])
			continue
		}
		switch e.key = e.name; {
		case !e.is(yaml.ScalarNode):
			r.refuse(e.place, `must be text; for several lines, put "|" after the key`)
		case !e.isNull() && e.node.ShortTag() != "!!str":
			r.refuse(e.place, "must be text; put %.80s in quotes", e.text())
		default:
			entries = append(entries, e)
		}
	}
	slices.Reverse(entries)
	return entries
}

func (v valuePlaces) relocate(f Finding) Finding {
	value := v[f.Key]
	// Only a literal block has the same lines in the file as in the value.
	if f.Line > 0 && (value.node == nil || value.node.Style&yaml.LiteralStyle == 0) {
		f.Line, f.Message = 0, fmt.Sprintf("line %d of the value: %s", f.Line, f.Message)
	}
	if f.Line > 0 {
		f.Line += value.node.Line
	} else {
		f.Line = value.line
	}
	return f
}
