//go:build upgrade

// Package upgrade holds the checkout to certlet's two promises: what was written
// against a release keeps working, and what a release stored opens whole. Each
// release is built from the repository's history, and nothing is compared with
// a recorded list.
package upgrade

import (
	"testing"

	"github.com/certlet/certlet/test/harness"
)

// releases has a line for each release: its tag, or the full hash of its commit.
var releases = []string{
	"ae8cd5050f83a0e77867be9fd95a658ccf4a199f",
}

// forEachRelease runs test once for each release.
func forEachRelease(t *testing.T, test func(*testing.T, harness.Version)) {
	for _, revision := range releases {
		t.Run(revision[:min(len(revision), 12)], func(t *testing.T) { test(t, harness.Release(t, revision)) })
	}
}
