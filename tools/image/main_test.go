package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// image builds a small program, from a directory of its own, and returns the
// output directory and what was printed.
func image(t *testing.T, args ...string) (out, printed string, err error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"go.mod":                      {Data: []byte("module github.com/certlet/certlet\ngo 1.26\n")},
		"internal/version/version.go": {Data: []byte("package version\nvar version string\nfunc Print() { println(version) }\n")},
		"hello/main.go":               {Data: []byte("package main\nimport \"github.com/certlet/certlet/internal/version\"\nfunc main() { version.Print() }\n")},
	}); err != nil {
		t.Fatal(err)
	}
	out = filepath.Join(dir, "dist")
	var stdout strings.Builder
	err = run(t.Context(), append([]string{"-program", filepath.Join(dir, "hello"), "-out", out}, args...), &stdout, io.Discard)
	return out, strings.TrimSpace(stdout.String()), err
}

func onlyFile(t *testing.T, image v1.Image) (*tar.Header, []byte) {
	t.Helper()
	files := tar.NewReader(mutate.Extract(image))
	header, content := must(files.Next()), must(io.ReadAll(files))
	if other, _ := files.Next(); other != nil {
		t.Errorf("the image also holds %s", other.Name)
	}
	return header, content
}

func TestTarballs(t *testing.T) {
	out, _, err := image(t, "-version=v1.2.3")
	if err != nil {
		t.Fatal(err)
	}
	for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		loaded := must(tarball.ImageFromPath(filepath.Join(out, "hello-"+architecture+".tar"), new(must(name.NewTag("hello:v1.2.3")))))
		config := must(loaded.ConfigFile())
		if config.Architecture != architecture || config.Config.User != "65532:65532" || !slices.Equal(config.Config.Entrypoint, []string{"/hello"}) {
			t.Errorf("%s: got the configuration %+v", architecture, config)
		}
		header, binary := onlyFile(t, loaded)
		if header.Name != "hello" || header.Mode != 0o555 || header.Uid != 0 {
			t.Errorf("%s: got %+v, want a file that its user can run and not change", architecture, header)
		}
		program := must(elf.NewFile(bytes.NewReader(binary)))
		if program.Machine != machine || program.Section(".interp") != nil || !bytes.Contains(binary, []byte("v1.2.3")) {
			t.Errorf("%s: got a binary for %s, want a static one that knows its version", architecture, program.Machine)
		}

		var sbom spdxDocument
		if err := json.Unmarshal(must(os.ReadFile(filepath.Join(out, "hello-"+architecture+".spdx.json"))), &sbom); err != nil {
			t.Fatal(err)
		}
		if got, want := sbom.Packages[0].Checksums[0].Value, fmt.Sprintf("%x", sha256.Sum256(binary)); got != want {
			t.Errorf("%s: the SBOM describes %s, want %s", architecture, got, want)
		}
	}
}

func TestFIPSImage(t *testing.T) {
	out, printed, err := image(t, "-version=v1.2.3", "-arch=amd64", "-fips=certified")
	if want := filepath.Join(out, "hello-fips-amd64.tar"); err != nil || printed != want {
		t.Fatalf("got %q and the error %v, want %s", printed, err, want)
	}
	_, binary := onlyFile(t, must(tarball.ImageFromPath(printed, new(must(name.NewTag("hello:v1.2.3-fips"))))))
	if info := must(buildinfo.Read(bytes.NewReader(binary))).String(); !strings.Contains(info, "GOFIPS140=v1.") || !strings.Contains(info, "fips140=on") {
		t.Errorf("want a frozen module that is on by default, and got:\n%s", info)
	}
	for _, misleading := range []string{"-fips=off", "-fips=latest", "-version=v1.2.3-fips"} {
		if _, _, err := image(t, misleading); err == nil {
			t.Errorf("%s gave an image that passes for the FIPS one", misleading)
		}
	}
}

func TestReproducible(t *testing.T) {
	first, _, errFirst := image(t, "-arch=amd64")
	t.Setenv("GOFLAGS", "-tags=other")
	t.Setenv("GOAMD64", "v3")
	t.Setenv("GOFIPS140", "certified")
	second, _, errSecond := image(t, "-arch=amd64")
	if errFirst != nil || errSecond != nil {
		t.Fatal(errFirst, errSecond)
	}
	for _, file := range []string{"hello-amd64.tar", "hello-amd64.spdx.json"} {
		if !bytes.Equal(must(os.ReadFile(filepath.Join(first, file))), must(os.ReadFile(filepath.Join(second, file)))) {
			t.Errorf("%s differs between two builds", file)
		}
	}
}

// startRegistry returns a repository in a registry that wants a password for a
// write, and logs in to it with the given one.
func startRegistry(t *testing.T, referrersAPI bool, password string) string {
	t.Helper()
	handler := registry.New(registry.WithReferrersSupport(referrersAPI), registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, got, _ := r.BasicAuth(); got != "right" && (r.Method != http.MethodGet || r.URL.Path == "/v2/") {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	host, dir := server.Listener.Addr().String(), t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	login := fmt.Appendf(nil, `{"auths": {%q: {"username": "me", "password": %q}}}`, host, password)
	if err := os.WriteFile(filepath.Join(dir, "config.json"), login, 0o600); err != nil {
		t.Fatal(err)
	}
	return host + "/team/hello"
}

func TestPush(t *testing.T) {
	for _, referrersAPI := range []bool{true, false} {
		t.Run(fmt.Sprintf("referrers API %t", referrersAPI), func(t *testing.T) {
			repository := startRegistry(t, referrersAPI, "right")
			out, printed, err := image(t, "-version=v1.2.3", "-push", repository)
			if err != nil {
				t.Fatal(err)
			}
			tag := must(name.NewTag(repository + ":v1.2.3"))
			index := must(remote.Index(tag))
			if err := validate.Index(index); err != nil {
				t.Error(err)
			}
			if want := fmt.Sprintf("%s@%s", tag, must(index.Digest())); printed != want {
				t.Errorf("printed %q, want %q", printed, want)
			}
			var pushed []string
			for _, entry := range must(index.IndexManifest()).Manifests {
				pushed = append(pushed, entry.Platform.String())
				referrers := must(must(remote.Referrers(tag.Digest(entry.Digest.String()))).IndexManifest()).Manifests
				if len(referrers) != 1 || referrers[0].ArtifactType != "application/spdx+json" {
					t.Fatalf("%s: got the referrers %+v, want an SBOM", entry.Platform, referrers)
				}
				layer := must(must(remote.Image(tag.Digest(referrers[0].Digest.String()))).Layers())[0]
				if !bytes.Equal(must(io.ReadAll(must(layer.Compressed()))), must(os.ReadFile(filepath.Join(out, "hello-"+entry.Platform.Architecture+".spdx.json")))) {
					t.Errorf("%s: the pushed SBOM is not the saved one", entry.Platform)
				}
			}
			if want := []string{"linux/amd64", "linux/arm64"}; !slices.Equal(pushed, want) {
				t.Errorf("pushed %q, want %q", pushed, want)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	repository := startRegistry(t, true, "wrong")
	for arg, want := range map[string]string{
		"-arch=amd64,riscv64":        `got the architecture "riscv64", want amd64 or arm64`,
		"-version=v1 -X main.x=y":    "want one that can be an image's tag",
		"-version=":                  "want one that can be an image's tag",
		"-push=" + repository + ":1": "want HOST/PATH with no tag",
		"-push=" + repository:        "401 Unauthorized",
		"dist":                       "want flags only",
	} {
		if _, printed, err := image(t, "-arch=amd64", arg); err == nil || !strings.Contains(err.Error(), want) || printed != "" {
			t.Errorf("%s: printed %q and got %v, want %q", arg, printed, err, want)
		}
	}
	// Through parse alone, so that a fault here could not push anywhere.
	if _, err := parse([]string{"-push=team/hello"}, io.Discard); err == nil {
		t.Error("a repository with no host was accepted")
	}
}
