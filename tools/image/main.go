// Command image builds certlet's container image without a container engine.
//
// It writes a tarball and an SBOM for each architecture, and can push all of
// them as one multi-architecture image. The same source and the same Go release
// give the same bytes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// architectures are those that the image is made for, in the order of the pushed index.
var architectures = []string{"amd64", "arm64"}

// fipsSuffix sets the FIPS image's tag and files apart. certlet's version.Image has it too.
const fipsSuffix = "-fips"

type options struct {
	// program is the directory of a main package. Its last element names the image.
	program       string
	version       string
	architectures []string
	out           string
	// fipsModule is a value for GOFIPS140, or empty for the ordinary image.
	fipsModule string
	// local is the name in the tarballs. remote is nil unless a push is asked for.
	local  name.Tag
	remote *name.Tag
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

// run prints on stdout the reference of what it pushed or, without a push, the tarballs' paths.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o, err := parse(args, stderr)
	if err != nil {
		return err
	}
	var variants []variant
	var results []string
	for _, architecture := range o.architectures {
		_, _ = fmt.Fprintf(stderr, "Building %s for linux/%s; the first time takes minutes\n", o.local, architecture)
		built, err := build(ctx, o, architecture)
		if err != nil {
			return err
		}
		path, err := built.save(o)
		if err != nil {
			return err
		}
		variants, results = append(variants, built), append(results, path)
	}
	if o.remote != nil {
		pushed, err := push(ctx, *o.remote, variants)
		if err != nil {
			return fmt.Errorf("pushing %s: %w", o.remote, err)
		}
		results = []string{pushed}
	}
	_, err = fmt.Fprintln(stdout, strings.Join(results, "\n"))
	return err
}

func parse(args []string, usage io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("image", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.StringVar(&o.program, "program", "../../cmd/certlet", "directory of the program")
	flags.StringVar(&o.version, "version", "dev", "the release, which is also the image's tag")
	flags.StringVar(&o.out, "out", "../../dist", "directory for the tarballs and SBOMs")
	flags.StringVar(&o.fipsModule, "fips", "", "the Go Cryptographic Module to link, such as certified; the tag then ends in "+fipsSuffix)
	wanted := flags.String("arch", strings.Join(architectures, ","), "architectures, with commas between")
	repository := flags.String("push", "", "repository to push to, such as registry.example.com/certlet")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("got the argument %q, want flags only", flags.Arg(0))
	}

	o.architectures = slices.Compact(slices.Sorted(strings.SplitSeq(*wanted, ",")))
	for _, architecture := range o.architectures {
		if !slices.Contains(architectures, architecture) {
			return o, fmt.Errorf("got the architecture %q, want %s", architecture, strings.Join(architectures, " or "))
		}
	}
	if o.fipsModule == "off" || o.fipsModule == "latest" {
		return o, fmt.Errorf("got the module %q, want a frozen one, such as certified", o.fipsModule)
	}
	if strings.HasSuffix(o.version, fipsSuffix) {
		return o, fmt.Errorf("got the version %q, want one without %s, which only -fips adds to a tag", o.version, fipsSuffix)
	}
	var err error
	tag := o.marked(o.version)
	if o.out, err = filepath.Abs(o.out); err != nil {
		return o, err
	}
	if o.local, err = name.NewTag(o.name() + ":" + tag); err != nil || o.local.TagStr() != tag {
		return o, fmt.Errorf("got the version %q, want one that can be an image's tag, such as v1.2.3", o.version)
	}
	if *repository != "" {
		// Strict, so that a name without a host does not go to a public default.
		remote, err := name.NewRepository(*repository, name.StrictValidation)
		if err != nil {
			return o, fmt.Errorf("got the repository %q, want HOST/PATH with no tag, such as registry.example.com/%s", *repository, o.name())
		}
		o.remote = new(remote.Tag(tag))
	}
	return o, nil
}

func (o options) name() string { return filepath.Base(o.program) }

// marked returns a tag or a file's name as this kind of image has it.
func (o options) marked(text string) string {
	if o.fipsModule == "" {
		return text
	}
	return text + fipsSuffix
}
