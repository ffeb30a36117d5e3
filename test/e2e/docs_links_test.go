package e2e

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/certlet/certlet/test/harness"
)

var (
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor  = regexp.MustCompile(`[^\w -]`)
)

func prose(t *testing.T, page string) string {
	return codeBlock.ReplaceAllString(readFile(t, page), "")
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range pages(t) {
		for _, link := range relativeLink.FindAllStringSubmatch(prose(t, page), -1) {
			file, anchor := page, link[2]
			if link[1] != "" {
				file = path.Join(path.Dir(page), link[1])
			}
			if _, err := os.Stat(filepath.Join(harness.Root(), file)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, file)
			} else if anchor != "" && !slices.Contains(anchors(t, file), anchor) {
				t.Errorf("%s links to #%s, which is no heading of %s", page, anchor, file)
			}
		}
	}
}

func TestEveryPageIsInTheIndex(t *testing.T) {
	t.Parallel()
	const index = "docs/README.md"
	listed := []string{index}
	for _, link := range relativeLink.FindAllStringSubmatch(prose(t, index), -1) {
		listed = append(listed, path.Join(path.Dir(index), link[1]))
	}
	for _, page := range pages(t) {
		if strings.HasPrefix(page, "docs/") && !slices.Contains(listed, page) {
			t.Errorf("%s does not link to %s", index, page)
		}
	}
}
