package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	versionVariable = "github.com/certlet/certlet/internal/version.version"
	// user is numeric, so that the kubelet can tell that it is not root.
	user = "65532:65532"
)

// epoch stands wherever a format wants a time.
var epoch = time.Unix(0, 0).UTC()

// A variant is the image for one architecture.
type variant struct {
	platform v1.Platform
	image    v1.Image
	sbom     []byte
}

func build(ctx context.Context, o options, architecture string) (variant, error) {
	v := variant{platform: v1.Platform{OS: "linux", Architecture: architecture}}
	binary, err := compile(ctx, o, v.platform)
	if err != nil {
		return v, err
	}
	if v.image, err = assemble(o, v.platform, binary); err != nil {
		return v, err
	}
	v.sbom, err = describe(o, binary)
	return v, err
}

// compile returns a static binary that holds nothing of this machine: no path,
// no state of the checkout, no setting of the caller's.
func compile(ctx context.Context, o options, platform v1.Platform) ([]byte, error) {
	dir, err := os.MkdirTemp("", "certlet-image-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, o.name())
	// amd64 pads functions to 32 bytes by default, which adds half a megabyte.
	command := exec.CommandContext(ctx, "go", "build", "-C", o.program, "-o", path,
		"-trimpath", "-buildvcs=false", "-ldflags=-s -w -funcalign=16 -X "+versionVariable+"="+o.version)
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture,
		"GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOWORK=off", "GOFIPS140="+cmp.Or(o.fipsModule, "off"))
	if output, err := command.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling for %s: %w\n%s", platform, err, output)
	}
	return os.ReadFile(path)
}

// assemble returns an image whose only file is the binary.
func assemble(o options, platform v1.Platform, binary []byte) (v1.Image, error) {
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	if err := archive.WriteHeader(&tar.Header{Name: o.name(), Mode: 0o555, Size: int64(len(binary)), ModTime: epoch}); err != nil {
		return nil, err
	}
	if _, err := archive.Write(binary); err != nil {
		return nil, err
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}

	image, err := mutate.ConfigFile(emptyImage(types.OCIConfigJSON), &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		Created:      v1.Time{Time: epoch},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + o.name()},
			User:       user,
			Labels: map[string]string{
				"org.opencontainers.image.title":    o.name(),
				"org.opencontainers.image.version":  o.version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch}}})
}

func emptyImage(config types.MediaType) v1.Image {
	return mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), config)
}

// save writes the SBOM and a tarball in the format of `docker save`, and returns the tarball's path.
func (v variant) save(o options) (string, error) {
	var archive bytes.Buffer
	if err := errors.Join(tarball.Write(o.local, v.image, &archive), os.MkdirAll(o.out, 0o755)); err != nil {
		return "", err
	}
	base := filepath.Join(o.out, o.marked(o.name())+"-"+v.platform.Architecture)
	return base + ".tar", errors.Join(os.WriteFile(base+".tar", archive.Bytes(), 0o644), os.WriteFile(base+".spdx.json", v.sbom, 0o644))
}
