package config

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// These types have the fields of core's own, which a test holds them to. They
// differ in that each value knows its line.
type (
	queueFile struct {
		Partitions []partition
		Checksum   text `yaml:",omitempty"`
	}
	partition struct {
		Name              text
		PlacementRules    []placementRule `yaml:",omitempty"`
		Limits            []limit         `yaml:",omitempty"`
		Preemption        preemption      `yaml:",omitempty"`
		NodeSortPolicy    nodeSortPolicy  `yaml:",omitempty"`
		UserGroupResolver resolver        `yaml:",omitempty"`
		Queues            []queue
	}
	preemption struct {
		Enabled, QuotaPreemptionEnabled optionalFlag `yaml:",omitempty"`
	}
	nodeSortPolicy struct {
		Type            text                       `yaml:",omitempty"`
		ResourceWeights map[string]scalar[float64] `yaml:",omitempty"`
	}
	resolver struct {
		Type text `yaml:",omitempty"`
	}
	queue struct {
		Name                text
		Parent              flag            `yaml:",omitempty"`
		AdminACL, SubmitACL text            `yaml:",omitempty"`
		Resources           queueResources  `yaml:",omitempty"`
		MaxApplications     count           `yaml:",omitempty"`
		Properties          map[string]text `yaml:",omitempty"`
		ChildTemplate       childTemplate   `yaml:",omitempty"`
		Limits              []limit         `yaml:",omitempty"`
		Queues              []queue         `yaml:",omitempty"`
	}
	childTemplate struct {
		MaxApplications count           `yaml:",omitempty"`
		Properties      map[string]text `yaml:",omitempty"`
		Resources       queueResources  `yaml:",omitempty"`
	}
	queueResources struct {
		Guaranteed, Max quantities `yaml:",omitempty"`
	}
	limit struct {
		Limit           text       `yaml:",omitempty"`
		Users, Groups   []text     `yaml:",omitempty"`
		MaxResources    quantities `yaml:",omitempty"`
		MaxApplications count      `yaml:",omitempty"`
	}
	placementRule struct {
		Name   text
		Value  text           `yaml:",omitempty"`
		Create flag           `yaml:",omitempty"`
		Filter filter         `yaml:",omitempty"`
		Parent *placementRule `yaml:",omitempty"`
	}
	filter struct {
		Type          text   `yaml:",omitempty"`
		Users, Groups []text `yaml:",omitempty"`
	}
	quantities map[string]text
)

// scalar is a value of the queue file. Its line is 0 if it is not written there.
type scalar[T string | bool | uint64 | float64] struct {
	value T
	line  int
}

type (
	text  = scalar[string]
	flag  = scalar[bool]
	count = scalar[uint64]
)

// UnmarshalYAML also takes a Boolean in any letter case, and a Boolean or a count in quotes.
func (s *scalar[T]) UnmarshalYAML(node *yaml.Node) error {
	s.line = node.Line
	err := node.Decode(&s.value)
	if err == nil || node.Kind != yaml.ScalarNode {
		return err
	}
	var normal string
	switch written := strings.TrimSpace(node.Value); reflect.TypeFor[T]().Kind() {
	case reflect.Bool:
		normal, err = boolean(new(bool))(written)
	case reflect.Uint64:
		normal, err = integer(new(int64), 0, math.MaxInt64)(written)
	default:
		return err
	}
	if err != nil {
		return &yaml.TypeError{Errors: []string{fmt.Sprintf("line %d: %.80q: %v", node.Line, node.Value, err)}}
	}
	return yaml.Unmarshal([]byte(normal), &s.value)
}

// MarshalYAML keeps text out of block scalars, not all of which the library reads back.
func (s scalar[T]) MarshalYAML() (any, error) {
	if written := fmt.Sprint(s.value); strings.ContainsFunc(written, unicode.IsControl) && utf8.ValidString(written) {
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: written}, nil
	}
	return s.value, nil
}

// IsZero tells the encoder what to omit.
func (s scalar[T]) IsZero() bool {
	var zero T
	return s.value == zero
}

// optionalFlag is a flag for which false differs from not being written.
type optionalFlag struct{ flag }

// IsZero tells the encoder what to omit.
func (f optionalFlag) IsZero() bool { return f.line == 0 }

// decodeQueueFile reads the first document that is not empty. The text must have passed parseYAML.
func decodeQueueFile(r *report, at place, written string) *queueFile {
	decoder := yaml.NewDecoder(strings.NewReader(written))
	decoder.KnownFields(true)
	var file *queueFile
	for file == nil {
		if err := decoder.Decode(&file); err != nil {
			if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
				mismatch.Errors = explainMismatches(mismatch.Errors)
			}
			refuseYAML(r, at, err)
			return nil
		}
	}
	return file
}

// explainMismatches words the decoder's errors for the author of the file, who knows no Go types.
func explainMismatches(messages []string) []string {
	fields := map[string][]string{}
	listFields(fields, reflect.TypeFor[queueFile]())
	unknownField := regexp.MustCompile(`(?s)^(line \d+: )field (.*) not found in type (\S+)$`)
	wrongKind := regexp.MustCompile(`(?s)^(line \d+: )cannot unmarshal .* into (\S+)$`)
	messages = messages[:min(len(messages), maxFindings+1)]
	for i, message := range messages {
		if parts := unknownField.FindStringSubmatch(message); parts != nil {
			messages[i] = fmt.Sprintf("%sunknown field %.80q; the nearest known field is %s", parts[1], parts[2], nearest{parts[2], fields[parts[3]]})
		} else if parts := wrongKind.FindStringSubmatch(message); parts != nil {
			messages[i] = parts[1] + "expected " + describeType(parts[2])
		}
	}
	return messages
}

func describeType(name string) string {
	switch {
	case strings.HasPrefix(name, "[]"):
		return `a list, with "- " before each item`
	case strings.Contains(name, "."):
		return `a mapping of "name: value" lines`
	case name == "float64":
		return "a number"
	}
	return "a single value, not a list or a mapping"
}

// listFields adds the YAML names of the fields of t and of every struct below it, by type.
func listFields(fields map[string][]string, t reflect.Type) {
	for t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || fields[t.String()] != nil {
		return
	}
	for field := range t.Fields() {
		if field.IsExported() {
			fields[t.String()] = append(fields[t.String()], strings.ToLower(field.Name))
			listFields(fields, field.Type)
		}
	}
}

// compact returns the file as YAML on one line, whose length does not grow with its depth.
func (f *queueFile) compact() string {
	return toYAML(&struct {
		Partitions []partition `yaml:",flow"`
	}{f.Partitions})
}
