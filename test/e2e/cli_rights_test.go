package e2e

import (
	"regexp"
	"strings"
	"testing"
)

// The other ways of not getting into a cluster are in internal/cli's scripts.
func TestEveryCommandNamesTheRightItLacks(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	nobody := "--kubeconfig=" + cluster.WriteKubeconfig(t, cluster.ConfigAs("nobody"))
	oneLine := regexp.MustCompile(`\Acertlet: .*User "nobody" cannot \w+ resource.*: use an account that has this right\n\z`)
	const noPorts = " --metrics-bind-address=0 --health-probe-bind-address=0"
	for _, command := range []string{
		"run" + noPorts, "run --once" + noPorts, "install", "install --dry-run", "uninstall --yes",
		"status", "doctor", "doctor --migrate -o json", "renew tls", "rotate default",
	} {
		result := cluster.CLI(t, append(strings.Fields(command), nobody)...)
		if result.Code != 1 || result.Stdout != "" || !oneLine.MatchString(result.Stderr) {
			t.Errorf("want exit code 1 and one line that names the right: %s", result)
		}
	}
}
