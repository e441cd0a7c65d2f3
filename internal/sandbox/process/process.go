// Package process runs the sandbox's programs as children that log to a file
// and do not outlive their parent, and finds ports for them. It knows nothing
// of Kubernetes.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Command says how to run a program.
type Command struct {
	Program string
	Args    []string
	// Env is added to this process's environment.
	Env []string
	// LogFile receives standard output and standard error.
	LogFile string
}

// Process is a child, running or ended.
type Process struct {
	command Command
	cmd     *exec.Cmd
	done    chan struct{}
}

// Start runs the command.
func Start(command Command) (*Process, error) {
	log, err := os.OpenFile(command.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(command.Program, command.Args...)
	cmd.Env = append(os.Environ(), command.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = childAttributes()

	p := &Process{command: command, cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // ProcessState has the outcome.
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", p.Name(), err)
	}
	return p, nil
}

// Name is the program's file name.
func (p *Process) Name() string { return filepath.Base(p.command.Program) }

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// State tells how the process ended and what it used. It is nil until then.
func (p *Process) State() *os.ProcessState {
	select {
	case <-p.done:
		return p.cmd.ProcessState
	default:
		return nil
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal)
}

// Kill ends the process at once.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Stop sends SIGTERM, and returns an error unless the process exits with 0 in
// time. Either way it has ended when Stop returns.
func (p *Process) Stop(timeout time.Duration) error {
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	select {
	case <-p.done:
	case <-time.After(timeout):
		p.Kill()
		return fmt.Errorf("%s was still running %s after SIGTERM", p.Name(), timeout)
	}
	if !p.State().Success() {
		return p.ExitError()
	}
	return nil
}

// WaitFor polls ready until it returns nil, the process ends or ctx does.
func (p *Process) WaitFor(ctx context.Context, ready func(context.Context) error) error {
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return p.ExitError()
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w\n%s", p.Name(), errors.Join(err, ctx.Err()), p.Tail(20))
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// ExitError describes the end of a process that should have gone on.
func (p *Process) ExitError() error {
	return fmt.Errorf("%s ended (%s):\n%s", p.Name(), p.State(), p.Tail(20))
}

// LogFile is the path of the log.
func (p *Process) LogFile() string { return p.command.LogFile }

// Log returns all that the process has written so far.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.command.LogFile)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return string(text)
}

// Tail returns the last lines of the log.
func (p *Process) Tail(lines int) string {
	all := strings.Split(strings.TrimRight(p.Log(), "\n"), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
