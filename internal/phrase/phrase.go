// Package phrase words the counts and lists in what the commands print.
package phrase

import (
	"fmt"
	"strings"
)

// Plural gives the noun as it is written for n things.
func Plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

// Count gives "1 pod" or "2 pods".
func Count(n int, noun string) string { return fmt.Sprintf("%d %s", n, Plural(n, noun)) }

// List joins the first few items and counts the rest, as in "a, b and 3 more".
func List(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
