//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/certlet/certlet/test/harness"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	podPrefix  = regexp.MustCompile(`(?m)^\[pod/\S+`)
)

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
	for i, prefixes := range []int{0, 2} {
		harness.Eventually(t, "the runbook's commands to print the leader's log", func() error {
			result := harness.Exec(t, cluster.Command("sh", "-ec", blocks[i][1]))
			pods := sets.New(podPrefix.FindAllString(result.Stdout, -1)...)
			// Only a leader logs this line.
			if !strings.Contains(result.Stdout, "Successfully acquired lease") || pods.Len() != prefixes {
				return fmt.Errorf("want the leader's log and the prefixes of %d pods, got %s", prefixes, result)
			}
			return nil
		})
	}
}
