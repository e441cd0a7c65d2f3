package config

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on one YAML text, with its aliases expanded. The decoder's cost is
// quadratic in the keys of a mapping, and core's in the depth of its queues.
const (
	maxEntries     = 500_000
	maxMappingKeys = 1000
	maxDepth       = 200
)

// place is a position in the configuration: a key and, within YAML, a node.
// Stepping to something that is not there keeps the nearest line.
//
// The queue file is decoded by the library, with KnownFields. Nodes are walked for what a decoder
// cannot do: to hold a text to the limits before it is decoded, and to find a key's line in a manifest.
type place struct {
	key     string
	line    int
	node    *yaml.Node
	subject string // what stands here, such as "queue root.a"
}

func (p place) about(subject string) place {
	p.subject = subject
	return p
}

// on returns the place at another line, unless that is 0.
func (p place) on(line int) place {
	p.line = cmp.Or(line, p.line)
	return p
}

func (p place) step(line int, node *yaml.Node) place {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	p.line, p.node = line, node
	return p
}

func (p place) is(kind yaml.Kind) bool {
	return p.node != nil && p.node.Kind == kind
}

func (p place) isNull() bool {
	return p.node == nil || p.node.ShortTag() == "!!null"
}

// text returns a scalar as it is written, and "" for anything else.
func (p place) text() string {
	if !p.is(yaml.ScalarNode) || p.isNull() {
		return ""
	}
	return p.node.Value
}

// entry is one key of a mapping.
type entry struct {
	name string
	place
}

// entries lists a mapping's own keys, then those that it merges in with "<<".
func (p place) entries() []entry {
	if !p.is(yaml.MappingNode) {
		return nil
	}
	var own, merged []entry
	for i := 0; i < len(p.node.Content); i += 2 {
		name := p.step(0, p.node.Content[i])
		value := p.step(p.node.Content[i].Line, p.node.Content[i+1])
		if name.node.ShortTag() != "!!merge" {
			own = append(own, entry{name.text(), value})
			continue
		}
		for _, source := range append(value.items(), value) {
			merged = append(merged, source.entries()...)
		}
	}
	return append(own, merged...)
}

func (p place) field(name string) place {
	for _, e := range p.entries() {
		if e.name == name {
			return e.place
		}
	}
	p.node = nil
	return p
}

// items lists a sequence without its nulls, as the decoder does for structs.
func (p place) items() []place {
	if !p.is(yaml.SequenceNode) {
		return nil
	}
	var items []place
	for _, node := range p.node.Content {
		if item := p.step(node.Line, node); !item.isNull() {
			items = append(items, item)
		}
	}
	return items
}

// parseYAML returns the documents in text that are not empty. They are within
// the limits and have no repeated key, so they are safe to walk and to decode.
func parseYAML(r *report, at place, text string) (documents []place, ok bool) {
	// The parser has no limit of its own, and takes 200 bytes for each node.
	marks := 0
	for _, mark := range []string{",", "[", "{", "?", ": ", ":\t", ":\n", "- ", "-\t", "-\n"} {
		marks += strings.Count(text, mark)
	}
	if marks > maxEntries {
		refuseTooManyEntries(r, at)
		return nil, false
	}

	room := allowance{entries: maxEntries, bytes: maxBytes}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, true
		} else if err != nil {
			refuseYAML(r, at, err)
			return nil, false
		}
		root := at.step(document.Content[0].Line, document.Content[0])
		if !room.spend(r, root, 0) {
			return nil, false
		}
		if !root.isNull() {
			documents = append(documents, root)
		}
	}
}

// allowance is what is left of the limits.
type allowance struct {
	entries, bytes int
}

// spend charges a node and all below it, following aliases.
func (a *allowance) spend(r *report, at place, depth int) bool {
	children := at.node.Content
	a.bytes -= len(at.node.Value)
	a.entries -= len(children)
	if at.is(yaml.MappingNode) {
		a.entries += len(children) / 2
	}
	switch {
	case a.entries < 0:
		refuseTooManyEntries(r, at)
	case a.bytes < 0:
		r.refuse(at, "%v, with its aliases expanded", errTooLarge)
	case depth > maxDepth:
		r.refuse(at, "is past the limit of %d levels of nesting", maxDepth)
	case at.is(yaml.MappingNode) && len(children) > 2*maxMappingKeys:
		r.refuse(at, "is past the limit of %d keys in one mapping", maxMappingKeys)
	case !at.is(yaml.MappingNode) || hasDistinctKeys(r, at):
		for _, child := range children {
			if !a.spend(r, at.step(child.Line, child), depth+1) {
				return false
			}
		}
		return true
	}
	return false
}

func refuseTooManyEntries(r *report, at place) {
	r.refuse(at, "is past the limit of %d YAML entries, with its aliases expanded", maxEntries)
}

func hasDistinctKeys(r *report, mapping place) bool {
	seen := map[string]bool{}
	for i := 0; i < len(mapping.node.Content); i += 2 {
		node := mapping.node.Content[i]
		name := mapping.step(node.Line, node)
		if seen[name.node.Value] {
			r.refuse(name, "%.80q is set twice", name.node.Value)
			return false
		}
		seen[name.node.Value] = true
	}
	return true
}

// refuseYAML reports an error of the YAML library, which has lines only in its text.
func refuseYAML(r *report, at place, err error) {
	messages := []string{"broken YAML: " + strings.TrimPrefix(err.Error(), "yaml: ")}
	if strings.HasSuffix(messages[0], "cannot start any token") {
		messages[0] += ", such as a tab in the indentation"
	}
	if typeError, ok := errors.AsType[*yaml.TypeError](err); ok {
		messages = typeError.Errors
	}
	withLine := regexp.MustCompile(`(?s)^(broken YAML: )?line (\d+): (.*)`)
	for _, message := range messages {
		at := at
		if parts := withLine.FindStringSubmatch(message); parts != nil {
			at.line, _ = strconv.Atoi(parts[2])
			message = parts[1] + parts[3]
		}
		r.refuse(at, "%.200s", message)
	}
}

// blameStrayText replaces the reasons for refusal from the index first on, if
// written has text that came with it from a web page or a chat. YAML reads such
// text as a name or a value, and so its errors point elsewhere.
func blameStrayText(r *report, first int, at place, written string) (blamed bool) {
	stray := regexp.MustCompile("(?m)^ *(```|~~~)|^[^#\"'\n]*\u00a0").FindStringSubmatchIndex(written)
	if stray == nil {
		return false
	}
	r.refusal, at.line = r.refusal[:first], 1+strings.Count(written[:stray[0]], "\n")
	if isFence := stray[2] >= 0; isFence {
		r.refuse(at, "this is a Markdown code fence, not YAML; remove it and its partner")
	} else {
		r.refuse(at, "has a no-break space (U+00A0), which YAML does not take for a space; replace all of them with ordinary spaces")
	}
	return true
}
