package e2e

import (
	"strings"
	"testing"

	"github.com/certlet/certlet/test/harness"
)

func TestLeavingTheFIPSImageIsWarnedOf(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	// Each install replaces the one before.
	for _, test := range []struct {
		image  string
		warned bool
	}{
		{"certlet:v1-fips", false},
		{"certlet:v2-fips@sha256:" + strings.Repeat("a", 64), false},
		{"certlet:v3", true},
		{"certlet:v4", false},
	} {
		result := cluster.CLI(t, "install", "--wait=false", "--mode=plugin", "--image="+test.image)
		result.Must(t)
		wantEqual(t, "whether the install of "+test.image+" warns", strings.Contains(result.Stderr, "the FIPS image"), test.warned)
	}
}
