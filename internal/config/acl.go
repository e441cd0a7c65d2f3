package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bridle-scheduler/bridle/internal/config/forcore"
)

const wildcard = "*"

// acl is text of the form `user,user group,group`. A name that has a space or a
// comma stands in double quotes.
type acl struct {
	everyone      bool
	users, groups []string
	// doubt is set if the text may not mean what it says.
	doubt error
}

func (n *normalizer) acl(owner place, written *text) {
	at := owner.on(written.line)
	a, err := parseACL(written.value)
	if err != nil {
		n.refuse(at, "%.80q: %v", written.value, err)
		return
	}
	if a.doubt != nil {
		n.fault(at, "%.80q: %v", written.value, a.doubt)
	}
	written.value = a.String()
}

func parseACL(written string) (a acl, err error) {
	lists := splitOutsideQuotes(strings.TrimRight(written, "\n\t"), ' ')
	if len(lists) > 2 {
		return a, errors.New("an ACL has at most one space, between its users and its groups")
	}
	users, groups := lists[0], strings.Join(lists[1:], "")
	if strings.TrimSpace(written) == wildcard || users == wildcard || groups == wildcard {
		return acl{everyone: true}, nil
	}
	a.users, a.groups = a.parseNames(users), a.parseNames(groups)
	if strings.HasSuffix(users, ",") && groups != "" {
		a.doubt = errors.New("what follows the space is read as groups; list users without spaces")
	}
	return a, nil
}

// parseNames leaves out a doubtful name, as core does.
func (a *acl) parseNames(list string) (names []string) {
	for _, name := range splitOutsideQuotes(list, ',') {
		switch unquoted, err := strconv.Unquote(name); {
		case name == "" || name == `""`:
		case err == nil && name[0] == '"':
			names = append(names, unquoted)
		case strings.Contains(name, wildcard):
			a.doubt = errors.New("* must be the whole list of users or of groups")
		case strings.ContainsFunc(name, needsQuotes):
			a.doubt = fmt.Errorf("%.80q has a stray quote, a tab, a no-break space or another hidden character", name)
		default:
			names = append(names, name)
		}
	}
	return names
}

func splitOutsideQuotes(list string, separator byte) (parts []string) {
	start := 0
	for i := 0; i < len(list); i++ {
		if list[i] == separator {
			parts, start = append(parts, list[start:i]), i+1
		} else if list[i] == '"' && (i == 0 || list[i-1] == ',' || list[i-1] == ' ') {
			quoted, _ := strconv.QuotedPrefix(list[i:]) // It is empty if the quote is not closed.
			i += max(len(quoted)-1, 0)
		}
	}
	return append(parts, list[start:])
}

func needsQuotes(c rune) bool {
	return strings.ContainsRune(`", *`, c) || !unicode.IsPrint(c)
}

func (a acl) String() string {
	if a.everyone {
		return wildcard
	}
	join := func(names []string) string {
		names = slices.Clone(names)
		for i, name := range names {
			if strings.ContainsFunc(name, needsQuotes) {
				names[i] = strconv.Quote(name)
			}
		}
		return strings.Join(names, ",")
	}
	return strings.TrimSuffix(join(a.users)+" "+join(a.groups), " ")
}

// forCore returns an ACL that admits the same users, in names that core accepts.
func (a acl) forCore() acl {
	spelled := acl{everyone: a.everyone}
	for _, group := range a.groups {
		spelled.groups = append(spelled.groups, forcore.ACLGroup(group))
	}
	for _, user := range a.users {
		if name, isGroup := forcore.ACLUser(user); isGroup {
			spelled.groups = append(spelled.groups, name)
		} else {
			spelled.users = append(spelled.users, name)
		}
	}
	return spelled
}
