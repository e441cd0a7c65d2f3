// Package forcore spells, in a form that core accepts, what Kubernetes allows
// and core does not: most user and group names, and a maximum of zero. Pods and
// the queue file both go through it, so that they agree. It must hold no state.
//
// A byte that core refuses in a name becomes an escape: the user "oidc|77c2" is
// "oidc_0x7c_77c2". The underscore of a literal "_0x" is escaped too, so two
// names never become one.
//
// Core's ACLs take fewer characters than its limits, filters and REST API do. A
// name that only an ACL would refuse, such as a service account's, stays as it
// is. Its applications get one more group, which stands for it in ACLs.
package forcore

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

const (
	escapeStart  = "_0x"
	escapeLength = len("_0x00_")
	// userGroupPrefix starts the group that stands for one user in ACLs. No
	// escaped name starts with it.
	userGroupPrefix = escapeStart + "user_"

	// These are the characters beside letters and digits that core allows after
	// the first, which must be a letter or an underscore.
	userPunctuation       = "_-.@:#/"
	limitGroupPunctuation = "_-.:"
	aclGroupPunctuation   = "_-"
)

// User returns the name by which core knows a user.
func User(name string) string {
	// Core allows a dollar sign at the end, as in the name of a Windows machine.
	if stem, found := strings.CutSuffix(name, "$"); found && stem != "" {
		return escape(stem, userPunctuation) + "$"
	}
	return escape(name, userPunctuation)
}

// Group returns the name to give a group in a limit or a placement filter.
func Group(name string) string {
	if escape(name, limitGroupPunctuation) == name {
		return name
	}
	return ACLGroup(name)
}

// ACLGroup returns the name to give a group in an ACL.
func ACLGroup(name string) string {
	return escape(name, aclGroupPunctuation)
}

// ACLUser returns the name to give a user in an ACL, and whether that name
// belongs in the ACL's list of groups.
func ACLUser(name string) (spelled string, isGroup bool) {
	if !strings.ContainsAny(name, ":#/") {
		return User(name), false
	}
	// In hexadecimal, a name that a tenant chose cannot match a filter for groups.
	return userGroupPrefix + hex.EncodeToString([]byte(name)), true
}

// Groups returns the groups to give core for a user's application: the user's
// own, and then the other names by which the queue file refers to the user or to them.
func Groups(user string, groups []string) []string {
	var all []string
	for _, group := range groups {
		// Core does not check these, and a filter's expression expects them as they are.
		if strings.Contains(group, escapeStart) {
			group = ACLGroup(group)
		}
		all = append(all, group)
	}
	for _, group := range groups {
		all = append(all, ACLGroup(group))
	}
	if spelled, isGroup := ACLUser(user); isGroup {
		all = append(all, spelled)
	}
	return distinct(all)
}

// OriginalGroups is the inverse of Groups.
func OriginalGroups(groups []string) []string {
	var own []string
	for _, group := range groups {
		if !strings.HasPrefix(group, userGroupPrefix) {
			own = append(own, Original(group))
		}
	}
	return distinct(own)
}

// Original returns the name in Kubernetes of a user or group of core.
func Original(spelled string) string {
	if !strings.Contains(spelled, escapeStart) {
		return spelled
	}
	var name strings.Builder
	for i := 0; i < len(spelled); i++ {
		if rest := spelled[i:]; len(rest) >= escapeLength && strings.HasPrefix(rest, escapeStart) && rest[escapeLength-1] == '_' {
			if value, err := strconv.ParseUint(rest[len(escapeStart):escapeLength-1], 16, 8); err == nil {
				name.WriteByte(byte(value))
				i += escapeLength - 1
				continue
			}
		}
		name.WriteByte(spelled[i])
	}
	return name.String()
}

func escape(name, punctuation string) string {
	var spelled strings.Builder
	for i, c := range []byte(name) {
		mayStart := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		mayFollow := '0' <= c && c <= '9' || strings.IndexByte(punctuation, c) >= 0
		if (mayStart || i > 0 && mayFollow) && !strings.HasPrefix(name[i:], escapeStart) {
			spelled.WriteByte(c)
		} else {
			fmt.Fprintf(&spelled, "%s%02x_", escapeStart, c)
		}
	}
	return spelled.String()
}

// distinct keeps the first of each name.
func distinct(names []string) []string {
	var kept []string
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if !seen[name] {
			kept, seen[name] = append(kept, name), true
		}
	}
	return kept
}
