// Package surface describes what users can write against a version of certlet,
// so that two versions can be compared.
//
// Each reader turns one kind of interface into facts, such as "certlet doctor
// --output has the shorthand -o". A later version may add facts, and must keep
// those that a release had.
package surface

import (
	"fmt"
	"maps"
	"slices"
)

// Facts is a set of sentences about an interface.
type Facts map[string]struct{}

func (f Facts) add(format string, args ...any) { f[fmt.Sprintf(format, args...)] = struct{}{} }

// GoneFrom returns the facts that a later version lacks, sorted.
func (f Facts) GoneFrom(later Facts) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(fact string) bool {
		_, kept := later[fact]
		return kept
	})
}
