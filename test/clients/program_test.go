//go:build clients

package clients

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/certlet/certlet/test/harness"
)

// A program is a runtime that runs a file from testdata. It prints its version, and then
// takes commands from standard input, a line each with tabs between the words:
//
//	serve    CERTIFICATE KEY TRUST            prints "listening PORT", unless it cannot start
//	connect  CERTIFICATE KEY TRUST PORT NAME
//
// Each command ends by printing a [verdict] and, after a space, the reason. A client connects
// before it reads its files, so that a bad file leaves no server waiting.
//
// Each role has a process of its own, so that neither needs threads.
type program struct{ server, client *child }

func startProgram(t *testing.T, tool string, args ...string) *program {
	t.Helper()
	path := harness.Tool(t, tool)
	p := &program{server: startChild(t, path, args), client: startChild(t, path, args)}
	p.server.readLine(t)
	t.Log(p.client.readLine(t))
	return p
}

func (p *program) serve(t *testing.T, files credentials) (port string, finish func() outcome) {
	t.Helper()
	line := p.server.ask(t, "serve", files.certificate, files.key, files.trust)
	port, listening := strings.CutPrefix(line, "listening ")
	if !listening {
		return "", func() outcome { return parseOutcome(t, line) }
	}
	return port, func() outcome { return parseOutcome(t, p.server.readLine(t)) }
}

func (p *program) connect(t *testing.T, files credentials, port, dnsName string) outcome {
	t.Helper()
	return parseOutcome(t, p.client.ask(t, "connect", files.certificate, files.key, files.trust, port, dnsName))
}

func parseOutcome(t *testing.T, line string) outcome {
	t.Helper()
	word, detail, _ := strings.Cut(line, " ")
	said := verdict(word)
	if said != accepted && said != rejected && said != failed {
		t.Fatalf("want a verdict, got %q", line)
	}
	return outcome{said, detail}
}

// A child is a process that answers in lines.
type child struct {
	command *exec.Cmd
	input   io.Writer
	output  *bufio.Scanner
}

func startChild(t *testing.T, path string, args []string) *child {
	t.Helper()
	command := exec.CommandContext(t.Context(), path, args...)
	command.Stderr = os.Stderr
	input, err := command.StdinPipe()
	harness.Must(t, err)
	output, err := command.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // the end of the context has killed it
	return &child{command: command, input: input, output: bufio.NewScanner(output)}
}

func (c *child) ask(t *testing.T, words ...string) string {
	t.Helper()
	_, err := fmt.Fprintln(c.input, strings.Join(words, "\t"))
	harness.Must(t, err)
	return c.readLine(t)
}

func (c *child) readLine(t *testing.T) string {
	t.Helper()
	// A late answer would be taken for that of the next command, so a child that hangs must go.
	defer time.AfterFunc(harness.Patience, func() { _ = c.command.Process.Kill() }).Stop()
	if !c.output.Scan() {
		t.Fatalf("%s has ended, or gave no answer in %s", c.command, harness.Patience)
	}
	return c.output.Text()
}
