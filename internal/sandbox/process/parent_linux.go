package process

import "syscall"

// The child gets a process group of its own, so that Ctrl-C reaches only the
// parent, which stops its children in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
