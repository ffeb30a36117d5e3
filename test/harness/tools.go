package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

// Root returns the directory of the checkout.
func Root() string {
	_, thisFile, _, _ := runtime.Caller(0)
	if filepath.IsAbs(thisFile) {
		return filepath.Join(filepath.Dir(thisFile), "..", "..")
	}
	// Built with -trimpath, so only the working directory can tell.
	module, _ := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(module)))
}

// Tool returns the path of a pinned tool such as "helm", and installs it if need be.
func Tool(t T, name string) string {
	t.Helper()
	return provide(t, name, exec.Command(filepath.Join(Root(), "tools", "install"), name))
}

// Binary is the [Checkout]'s [Version.Binary].
func Binary(t T) string {
	t.Helper()
	return Checkout.Binary(t)
}

// Build compiles the program in a directory of the checkout, once per run, and
// returns its path. The path is fixed, so that Go can skip a needless link.
func Build(t T, name, directory string) string {
	t.Helper()
	return provide(t, name, exec.Command("go", "build", "-C", filepath.Join(Root(), directory), "-o", programPath(name), "."))
}

func programPath(name string) string { return filepath.Join(Root(), ".tools", "bin", name) }

var provided sync.Map // of a program's name to the func() error that makes it, once

func provide(t T, name string, maker *exec.Cmd) string {
	t.Helper()
	once, _ := provided.LoadOrStore(name, sync.OnceValue(func() error {
		if output, err := maker.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", maker, err, output)
		}
		return nil
	}))
	Must(t, once.(func() error)())
	return programPath(name)
}

// Result is how a command ended.
type Result struct {
	Command        string
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("%s: exit code %d\n%s%s", r.Command, r.Code, r.Stdout, r.Stderr)
}

// Must fails t unless the command succeeded, and returns its standard output.
func (r Result) Must(t T) string {
	t.Helper()
	if r.Code != 0 {
		t.Fatalf("%s", r)
	}
	return r.Stdout
}

// Exec runs a command to its end. An exit code other than 0 does not fail t.
func Exec(t T, command *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	ended, err := startTethered(command)
	Must(t, err)
	if err := <-ended; !errors.As(err, new(*exec.ExitError)) {
		Must(t, err)
	}
	return Result{
		Command: filepath.Base(command.Path) + " " + strings.Join(command.Args[1:], " "),
		Stdout:  stdout.String(),
		Stderr:  stderr.String(),
		Code:    command.ProcessState.ExitCode(),
	}
}

// Command prepares a program to run as the cluster's administrator. Unless the
// cluster is attached, it sees none of the user's own clusters, caches or cloud credentials.
func (c *Cluster) Command(path string, args ...string) *exec.Cmd {
	command := exec.Command(path, args...)
	if c.attached {
		command.Env = os.Environ() // the kubeconfig's credential plugin may need any of it
		return command
	}
	command.Env = []string{"HOME=" + c.Dir, "KUBECONFIG=" + c.Kubeconfig, "AWS_EC2_METADATA_DISABLED=true"}
	for _, name := range []string{"PATH", "TMPDIR", "GOCOVERDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	return command
}

// CLI runs certlet's command line as the administrator.
func (c *Cluster) CLI(t T, args ...string) Result {
	t.Helper()
	return c.CLIOf(t, Checkout, args...)
}

// CLIOf is [Cluster.CLI] for any version.
func (c *Cluster) CLIOf(t T, version Version, args ...string) Result {
	t.Helper()
	return Exec(t, c.Command(version.Binary(t), args...))
}

// Kubectl runs kubectl as the administrator.
func (c *Cluster) Kubectl(t T, args ...string) Result {
	t.Helper()
	return Exec(t, c.Command(c.kubernetesTool(t, "kubectl"), args...))
}

// Helm runs helm as the administrator.
func (c *Cluster) Helm(t T, args ...string) Result {
	t.Helper()
	return Exec(t, c.Command(Tool(t, "helm"), args...))
}
