//go:build clients

package clients

import (
	"bufio"
	"context"
	"encoding/pem"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/certlet/certlet/test/harness"
)

// openSSL is the runtime of s_server and s_client. They read their files only as they
// start, so each handshake has new processes.
type openSSL struct{ path string }

func newOpenSSL(t *testing.T) openSSL {
	t.Helper()
	path := harness.Tool(t, "openssl")
	t.Log(strings.TrimSpace(harness.Exec(t, exec.Command(path, "version")).Must(t)))
	return openSSL{path}
}

func (o openSSL) serve(t *testing.T, files credentials) (port string, finish func() outcome) {
	t.Helper()
	command := o.command(t, files, "s_server", "-accept", "127.0.0.1:0", "-naccept", "1", "-www", "-Verify", "5")
	var stderr strings.Builder
	command.Stderr = &stderr
	pipe, err := command.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, command.Start())
	stdout := bufio.NewReader(pipe)
	for port == "" && err == nil {
		var line string
		line, err = stdout.ReadString('\n')
		_, port, _ = strings.Cut(strings.TrimSpace(line), "ACCEPT 127.0.0.1:")
	}
	return port, func() outcome {
		statistics, err := io.ReadAll(stdout)
		harness.Must(t, err)
		_ = command.Wait() // it exits with 0 whatever became of the connection
		return openSSLOutcome(strings.Contains(string(statistics), " 1 server accepts that finished"), stderr.String())
	}
}

func (o openSSL) connect(t *testing.T, files credentials, port, dnsName string) outcome {
	t.Helper()
	command := o.command(t, files, "s_client", "-connect", "127.0.0.1:"+port, "-servername", dnsName, "-verify_hostname", dnsName, "-quiet")
	command.Stdin = strings.NewReader("GET / HTTP/1.0\r\n")
	ended := harness.Exec(t, command)
	return openSSLOutcome(strings.HasPrefix(ended.Stdout, "HTTP/1.0 200"), ended.Stderr)
}

func (o openSSL) command(t *testing.T, files credentials, args ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, o.path, slices.Concat(args, chainArgs(t, files.certificate), []string{
		"-cert", files.certificate, "-key", files.key,
		"-CAfile", files.trust, "-no-CApath", "-no-CAstore", "-x509_strict", "-verify_return_error",
	})...)
}

// chainArgs passes on the rest of a chain, of which -cert reads only the first certificate.
func chainArgs(t *testing.T, certificate string) []string {
	t.Helper()
	chain, err := os.ReadFile(certificate)
	harness.Must(t, err)
	_, rest := pem.Decode(chain)
	if next, _ := pem.Decode(rest); next == nil {
		return nil
	}
	path := certificate + ".rest"
	harness.Must(t, os.WriteFile(path, rest, 0o600))
	return []string{"-cert_chain", path}
}

var verifyError = regexp.MustCompile(`verify error:num=\d+:(.*)`)

func openSSLOutcome(finished bool, stderr string) outcome {
	if match := verifyError.FindStringSubmatch(stderr); match != nil {
		return outcome{rejected, match[1]}
	}
	if finished {
		return outcome{verdict: accepted}
	}
	return outcome{failed, strings.Join(strings.Fields(stderr), " ")}
}
