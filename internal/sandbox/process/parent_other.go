//go:build !linux

package process

import "syscall"

// Without a signal on the parent's death, the child had better share its Ctrl-C.
func childAttributes() *syscall.SysProcAttr { return nil }
