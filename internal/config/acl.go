package config

import (
	"strings"

	"github.com/apache/yunikorn-core/pkg/common/security"
)

// checkACL checks text of the form "user,user group,group". It asks core's own
// ACL about each name, because core drops those that it does not like.
func checkACL(r *report, at place, text string) {
	const ignored = "core ignores the %s %.80q: an ACL cannot hold such a name"
	acl, err := security.NewACL(text, true)
	if err != nil {
		r.refuse(at, "%.80q: an ACL has at most one space, between its users and its groups", text)
		return
	}
	users, groups, _ := strings.Cut(text, " ")
	if strings.HasSuffix(users, ",") && groups != "" {
		r.warn(at, "%.80q: what follows the space is read as groups; list users without spaces", text)
	}
	for user := range strings.SplitSeq(users, ",") {
		if user != "" && !acl.CheckAccess(security.UserGroup{User: user}) {
			r.warn(at, ignored, "user", user)
		}
	}
	for group := range strings.SplitSeq(groups, ",") {
		if group != "" && !acl.CheckAccess(security.UserGroup{Groups: []string{group}}) {
			r.warn(at, ignored, "group", group)
		}
	}
}
