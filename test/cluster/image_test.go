//go:build cluster

package cluster

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/buildinfo"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/certlet/certlet/test/harness"
)

func TestImageIsSmallAndComplete(t *testing.T) {
	const maxBytes, maxModules = 46e6, 100
	for _, tarball := range certletTarballs {
		binary := binaryIn(t, tarball)
		info, err := buildinfo.Read(bytes.NewReader(binary))
		harness.Must(t, err)
		t.Logf("%.1f MB, %d modules", float64(len(binary))/1e6, len(info.Deps))
		if len(binary) > maxBytes || len(info.Deps) > maxModules {
			t.Errorf("want at most %.0f MB and %d modules", maxBytes/1e6, maxModules)
		}
		if !slices.ContainsFunc(info.Deps, func(m *debug.Module) bool { return m.Path == "golang.org/x/crypto/x509roots/fallback" }) {
			t.Error("the binary has no public roots")
		}
		if !bytes.Contains(binary, []byte("Pacific/Auckland")) {
			t.Error("the binary has no time zones")
		}
		sbom, err := os.ReadFile(strings.TrimSuffix(tarball, ".tar") + ".spdx.json")
		harness.Must(t, err)
		for _, module := range info.Deps {
			if !bytes.Contains(sbom, []byte(`"pkg:golang/`+module.Path+"@")) {
				t.Errorf("the SBOM lacks %s", module.Path)
			}
		}
	}
}

// binaryIn returns the first file in the first layer of an image.
func binaryIn(t *testing.T, tarball string) []byte {
	t.Helper()
	content, err := os.ReadFile(tarball)
	harness.Must(t, err)
	layer, err := gzip.NewReader(seek(t, bytes.NewReader(content), ".tar.gz"))
	harness.Must(t, err)
	binary, err := io.ReadAll(seek(t, layer, "certlet"))
	harness.Must(t, err)
	return binary
}

func seek(t *testing.T, archive io.Reader, suffix string) io.Reader {
	t.Helper()
	for files := tar.NewReader(archive); ; {
		header, err := files.Next()
		harness.Must(t, err)
		if strings.HasSuffix(header.Name, suffix) {
			return files
		}
	}
}
