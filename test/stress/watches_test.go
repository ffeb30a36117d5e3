//go:build stress

package stress

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/certlet/certlet/test/harness"
)

// newWatches returns a check of how many watches of some resources the API server has, beyond those that it has now.
func newWatches(t *testing.T, c *harness.Cluster, resources ...string) func(want int) func() error {
	t.Helper()
	series := regexp.MustCompile(`(?m)^apiserver_longrunning_requests\{.*,resource="(?:` + strings.Join(resources, "|") + `)".*verb="WATCH".*\} (\d+)$`)
	count := func() (sum int) {
		for _, match := range series.FindAllStringSubmatch(c.Kubectl(t, "get", "--raw", "/metrics").Must(t), -1) {
			n, err := strconv.Atoi(match[1])
			harness.Must(t, err)
			sum += n
		}
		return sum
	}
	others := count()
	return func(want int) func() error {
		return func() error {
			if got := count() - others; got != want {
				return fmt.Errorf("there are %d new watches of %v, want %d", got, resources, want)
			}
			return nil
		}
	}
}
