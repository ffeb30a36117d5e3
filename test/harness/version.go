package harness

import (
	"archive/zip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Version is one state of certlet's source: the [Checkout] or a [Release].
type Version struct {
	// program names the binary, and directory is relative to the checkout.
	program, directory string
}

// Checkout is the version under test, with its uncommitted changes.
var Checkout = Version{program: "certlet", directory: "."}

// Release returns a commit or tag from the repository's own history. Its source
// is kept in .tools/releases, since Go's build cache holds only for a fixed path.
func Release(t T, revision string) Version {
	t.Helper()
	commit := resolveCommit(t, revision)
	release := Version{program: "certlet-" + commit[:12], directory: filepath.Join(".tools", "releases", commit)}
	if _, err := os.Stat(release.Dir()); err != nil {
		extract(t, commit, release.Dir())
	}
	return release
}

func git(t T, args ...string) Result {
	t.Helper()
	return Exec(t, exec.Command("git", append([]string{"-C", Root()}, args...)...))
}

func resolveCommit(t T, revision string) string {
	t.Helper()
	found := git(t, "rev-parse", "--verify", revision+"^{commit}")
	if found.Code == 0 {
		return strings.TrimSpace(found.Stdout)
	}
	if strings.TrimSpace(git(t, "rev-parse", "--is-shallow-repository").Stdout) == "true" {
		t.Fatalf("this clone is shallow and lacks the release %s; run `git fetch --unshallow --tags`", revision)
	}
	t.Fatalf("the release %s is not in the history of %s; want a full git clone\n%s", revision, Root(), found.Stderr)
	return ""
}

// extract fills directory in one step, so that an interrupted run leaves no half of a tree there.
func extract(t T, commit, directory string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(directory), 0o750))
	scratch, err := os.MkdirTemp(filepath.Dir(directory), "partial-")
	Must(t, err)
	defer func() { _ = os.RemoveAll(scratch) }()
	archivePath, tree := filepath.Join(scratch, "source.zip"), filepath.Join(scratch, "tree")
	git(t, "archive", "--output="+archivePath, commit).Must(t)
	archive, err := zip.OpenReader(archivePath)
	Must(t, err)
	defer func() { _ = archive.Close() }()
	Must(t, os.CopyFS(tree, archive))
	if err := os.Rename(tree, directory); !os.IsExist(err) { // another run may have been first
		Must(t, err)
	}
}

// Dir returns the root of the version's source.
func (v Version) Dir() string { return filepath.Join(Root(), v.directory) }

// Chart returns the directory of the version's Helm chart.
func (v Version) Chart() string { return filepath.Join(v.Dir(), "deploy", "chart", "certlet") }

// Binary returns the path of the version's certlet, and builds it if need be.
// $CERTLET_BINARY names a program to stand in for the checkout's.
func (v Version) Binary(t T) string {
	t.Helper()
	if other := os.Getenv("CERTLET_BINARY"); other != "" && v == Checkout {
		return other
	}
	return Build(t, v.program, filepath.Join(v.directory, "cmd", "certlet"))
}
