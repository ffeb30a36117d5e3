package version

import (
	"crypto/fips140"
	"runtime/debug"
)

// FIPSMode is the setting fips140 of GODEBUG.
type FIPSMode string

// The modes. Under FIPSOnly, Go also fails what its module does not approve.
const (
	FIPSOff  FIPSMode = "off"
	FIPSOn   FIPSMode = "on"
	FIPSOnly FIPSMode = "only"
)

// CurrentFIPSMode is this process's mode. GODEBUG can set any of them in any build.
func CurrentFIPSMode() FIPSMode {
	switch {
	case fips140.Enforced():
		return FIPSOnly
	case fips140.Enabled():
		return FIPSOn
	default:
		return FIPSOff
	}
}

// FIPSModule is the version of the frozen Go Cryptographic Module that a FIPS build links.
// It is empty in an ordinary build.
func FIPSModule() string {
	if fips140.Version() == "latest" {
		return ""
	}
	// Only the build setting tells two copies of one version apart.
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "GOFIPS140" {
				return setting.Value
			}
		}
	}
	return fips140.Version()
}

// Describe is the release and, for a FIPS build, its module and mode.
func Describe() string {
	if FIPSModule() == "" {
		return String()
	}
	mode := map[FIPSMode]string{FIPSOff: "off", FIPSOn: "on", FIPSOnly: "enforced"}[CurrentFIPSMode()]
	return String() + " (Go Cryptographic Module " + FIPSModule() + ", FIPS 140-3 mode " + mode + ")"
}
