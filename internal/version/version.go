// Package version tells which release a binary is.
package version

import (
	"runtime/debug"
	"strings"
)

// version is set by the linker in a release build.
var version string

// String is the release, or "dev" for a build that is none.
func String() string {
	if version != "" {
		return version
	}
	// `go install ...@v1.2.3` records the version. Pseudo-versions and builds
	// of a changed tree have no image of their own.
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") && !strings.ContainsAny(info.Main.Version, "-+") {
		return info.Main.Version
	}
	return "dev"
}

// Image is the name that `make image` gives this build's image.
func Image() string {
	if FIPSModule() != "" {
		return "certlet:" + String() + "-fips"
	}
	return "certlet:" + String()
}
