package config

import (
	"regexp"
	"strings"

	"github.com/apache/yunikorn-core/pkg/common/configs"

	"github.com/bridle-scheduler/bridle/internal/config/forcore"
)

// spellForCore rewrites the names and the maxima of zero in a normalized file,
// in place. The meaning stays the same, so validate --print leaves this step out.
func spellForCore(file *queueFile) {
	for i := range file.Partitions {
		p := &file.Partitions[i]
		spellLimits(p.Limits)
		spellQueues(p.Queues)
		for j := range p.PlacementRules {
			for rule := &p.PlacementRules[j]; rule != nil; rule = rule.Parent {
				spellFilter(rule.Filter.Users, forcore.User)
				spellFilter(rule.Filter.Groups, forcore.Group)
			}
		}
	}
}

func spellQueues(queues []queue) {
	for i := range queues {
		q := &queues[i]
		for _, written := range []*text{&q.SubmitACL, &q.AdminACL} {
			a, _ := parseACL(written.value) // It is in its normal form.
			written.value = a.forCore().String()
		}
		markZero(q.Resources.Max)
		markZero(q.ChildTemplate.Resources.Max)
		spellLimits(q.Limits)
		spellQueues(q.Queues)
	}
}

func spellLimits(limits []limit) {
	for _, l := range limits {
		spellNames(l.Users, forcore.User)
		spellNames(l.Groups, forcore.Group)
		markZero(l.MaxResources)
	}
}

func spellNames(names []text, spell func(string) string) {
	for i, name := range names {
		if name.value != wildcard {
			names[i].value = spell(name.value)
		}
	}
}

// spellFilter leaves an expression alone. Core takes a list for one if it has a
// single item with a special character.
func spellFilter(names []text, spell func(string) string) {
	if len(names) != 1 || !configs.SpecialRegExp.MatchString(names[0].value) {
		spellNames(names, spell)
		return
	}
	// As an expression, kim+gpu@example.org would not match the user of that name.
	if only := &names[0].value; !configs.SpecialRegExp.MatchString(strings.ReplaceAll(*only, "+", "")) {
		*only += "|^" + regexp.QuoteMeta(spell(*only)) + "$"
	}
}

func markZero(maximum quantities) {
	if maximum.allZero() {
		maximum[forcore.ZeroMarker] = text{value: "1"}
	}
}
