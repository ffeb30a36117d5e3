//go:build stress

package stress

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/certlet/certlet/test/harness"
)

// documentedBlocks returns a page's code blocks in one language, by their heading.
func documentedBlocks(t *testing.T, page, language string) map[string][]string {
	text, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "guides", page))
	harness.Must(t, err)
	pattern, blocks := regexp.MustCompile("(?ms)^ *```"+language+"\n(.*?)^ *```$"), map[string][]string{}
	for section := range strings.SplitSeq(string(text), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range pattern.FindAllStringSubmatch(section, -1) {
			blocks[heading] = append(blocks[heading], block[1])
		}
	}
	return blocks
}
