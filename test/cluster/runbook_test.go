//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/certlet/certlet/test/harness"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// wantRunbookFindsTheLeader runs the runbook's commands for reading logs, while certlet has two replicas.
func wantRunbookFindsTheLeader(t *testing.T) {
	t.Helper()
	page, err := os.ReadFile(checkout("docs/guides/runbooks.md"))
	harness.Must(t, err)
	_, section, _ := strings.Cut(string(page), "## Read the leader's log\n")
	blocks := shellBlock.FindAllStringSubmatch(section, 2)
	if len(blocks) != 2 {
		t.Fatalf("found %d blocks of commands, want one for the leader and one for all replicas", len(blocks))
	}
	const trying, leading = "attempting to acquire leader lease", "successfully acquired lease"
	for i, replicas := range []int{1, 2} {
		harness.Eventually(t, fmt.Sprintf("the logs of %d replicas, one of which leads", replicas), func() error {
			result := harness.Exec(t, cluster.Command("sh", "-ec", blocks[i][1]))
			if log := strings.ToLower(result.Stdout); strings.Count(log, trying) != replicas || strings.Count(log, leading) != 1 {
				return fmt.Errorf("got %s", result)
			}
			return nil
		})
	}
}
