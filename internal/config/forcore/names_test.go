package forcore

import (
	"slices"
	"testing"

	"github.com/apache/yunikorn-core/pkg/common/configs"
	"github.com/apache/yunikorn-core/pkg/common/security"
)

func TestSpellings(t *testing.T) {
	for name, want := range map[string][2]string{
		"ann":                             {"ann", "ann"},
		"build_x86_64":                    {"build_x86_64", "build_x86_64"},
		"system:serviceaccount:ci:runner": {"system:serviceaccount:ci:runner", "system:serviceaccount:ci:runner"},
		"ann@example.com":                 {"ann@example.com", "ann_0x40_example_0x2e_com"},
		"host$":                           {"host$", "host_0x24_"},
		"kim+gpu@example.org":             {"kim_0x2b_gpu@example.org", "kim_0x2b_gpu_0x40_example_0x2e_org"},
		"oidc|77c2":                       {"oidc_0x7c_77c2", "oidc_0x7c_77c2"},
		"oidc_0x7c_77c2":                  {"oidc_0x5f_0x7c_77c2", "oidc_0x5f_0x7c_77c2"},
		"7f3a-11":                         {"_0x37_f3a-11", "_0x37_f3a-11"},
		"Zoë":                             {"Zo_0xc3__0xab_", "Zo_0xc3__0xab_"},
	} {
		if got := [2]string{User(name), Group(name)}; got != want {
			t.Errorf("%q as a user and as a group: got %q, want %q", name, got, want)
		}
	}
}

// FuzzNames holds the spellings to core's own checks, and shows that an ACL or
// a limit for one name applies to no other.
func FuzzNames(f *testing.F) {
	names := []string{"ann", "$", "a$", "a$b$", "*", "1", "a+b", "a_0x2b_b", "a_0x+", "+0x41_", "a:b", "a_0x3a_b", "_0xuser_613a62", "a b,c", "/a", "\xff"}
	for _, a := range names {
		for _, b := range names {
			f.Add(a, b)
		}
	}
	f.Fuzz(func(t *testing.T, named, other string) {
		if named == "" || other == "" {
			return
		}
		if !configs.UserRegExp.MatchString(User(named)) || !configs.GroupRegExp.MatchString(Group(named)) {
			t.Fatalf("core refuses the user %q or the group %q", User(named), Group(named))
		}
		if Original(User(named)) != named || !slices.Equal(OriginalGroups(Groups(other, []string{named})), []string{named}) {
			t.Fatalf("%q does not come back", named)
		}

		forUser, isGroup := ACLUser(named)
		if isGroup {
			forUser = " " + forUser
		}
		user := security.UserGroup{User: User(other), Groups: Groups(other, nil)}
		member := security.UserGroup{User: User(named + other), Groups: Groups(named+other, []string{other})}
		admits := func(text string, who security.UserGroup) bool {
			acl, err := security.NewACL(text, true)
			return err == nil && acl.CheckAccess(who)
		}
		same := named == other
		got := []bool{admits(forUser, user), admits(" "+ACLGroup(named), member), slices.Contains(member.Groups, Group(named)),
			admits(forUser, member), admits(" "+ACLGroup(named), user)}
		if want := []bool{same, same, same, false, false}; !slices.Equal(got, want) {
			t.Errorf("ACLs and limits for %q apply to %q: got %v, want %v", named, other, got, want)
		}
	})
}
