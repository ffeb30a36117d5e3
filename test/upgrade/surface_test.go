//go:build upgrade

package upgrade

import (
	"fmt"
	"go/importer"
	"go/token"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/certlet/certlet/test/harness"
	"github.com/certlet/certlet/test/upgrade/surface"
)

// A surfaceReader finds the facts of one kind of interface in a version.
type surfaceReader func(*testing.T, harness.Version) surface.Facts

// Metrics and JSON output show only in a cluster with objects, so [TestUpgrade] compares those.
func TestSurface(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release harness.Version) {
		for name, read := range map[string]surfaceReader{"commands": commands, "chart": chartValues, "CRDs": crdFields, "Go": goNames} {
			t.Run(name, func(t *testing.T) { wantKept(t, release, read) })
		}
	})
}

func wantKept(t *testing.T, release harness.Version, read surfaceReader) {
	t.Helper()
	harness.Must(t, kept(read(t, release), read(t, harness.Checkout)))
}

// kept returns an error that lists what the release had and the checkout lacks.
func kept(released, present surface.Facts) error {
	if len(released) == 0 {
		return fmt.Errorf("found nothing in the release to compare with the checkout's %d facts", len(present))
	}
	if gone := released.GoneFrom(present); len(gone) > 0 {
		return fmt.Errorf("this held in the release, and no longer does:\n%s", strings.Join(gone, "\n"))
	}
	return nil
}

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	harness.Must(t, err)
	return text
}

func commands(t *testing.T, version harness.Version) surface.Facts {
	facts := surface.Facts{}
	facts.AddCommands(func(command []string) string {
		return harness.Exec(t, exec.Command(version.Binary(t), slices.Concat(command[1:], []string{"--help"})...)).Must(t)
	}, "certlet")
	return facts
}

// chartValues also has the checkout's chart take the version's whole values.yaml, which users copy.
// The types are the schema's: that of a default says nothing of what else a value takes.
func chartValues(t *testing.T, version harness.Version) surface.Facts {
	harness.Exec(t, exec.Command(harness.Tool(t, "helm"), "template", harness.Checkout.Chart(), "--values", filepath.Join(version.Chart(), "values.yaml"))).Must(t)
	facts := surface.Facts{}
	harness.Must(t, facts.AddSchema("values", readFile(t, version.Chart(), "values.schema.json")))
	return facts
}

func crdFields(t *testing.T, version harness.Version) surface.Facts {
	// The pattern is for controller-gen's GROUP_PLURAL.yaml, and leaves kustomization.yaml out.
	files, err := filepath.Glob(filepath.Join(version.Dir(), "config", "crd", "*", "*_*.yaml"))
	harness.Must(t, err)
	facts := surface.Facts{}
	for _, file := range files {
		for _, object := range harness.Decode(t, string(readFile(t, file))) {
			var crd apiextensionsv1.CustomResourceDefinition
			harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd))
			harness.Must(t, facts.AddCRD(&crd))
		}
	}
	return facts
}

// privatePackage matches the import paths that no promise covers.
var privatePackage = regexp.MustCompile(`/(internal|test|tools)(/|$)`)

// goNames reads the compiler's export data, and so sees what an importer sees.
func goNames(t *testing.T, version harness.Version) surface.Facts {
	list := func(args ...string) string {
		return harness.Exec(t, exec.Command("go", append([]string{"list", "-C", version.Dir()}, args...)...)).Must(t)
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(strings.TrimSpace(list("-export", "-f={{.Export}}", path)))
	})
	facts := surface.Facts{}
	for path := range strings.FieldsSeq(list("-find", `-f={{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...")) {
		if privatePackage.MatchString(path) {
			continue
		}
		pkg, err := compiled.Import(path)
		harness.Must(t, err)
		facts.AddGoPackage(pkg)
	}
	return facts
}

// jsonOutput reads doctor's reports on a cluster. A field that is left out when
// empty is seen only if the cluster gives it a value: the scenarios' webhooks
// give "webhooks", and their third-party issuer and ClusterIssuer "namespace".
func jsonOutput(cluster *harness.Cluster) surfaceReader {
	return func(t *testing.T, version harness.Version) surface.Facts {
		facts := surface.Facts{}
		for _, command := range []string{"doctor -o json", "doctor --migrate -o json"} {
			result := cluster.CLIOf(t, version, strings.Fields(command)...)
			if result.Code == 1 { // the other codes are verdicts
				t.Fatalf("%s", result)
			}
			harness.Must(t, facts.AddDocument("("+command+")", []byte(result.Stdout)))
		}
		return facts
	}
}

func metrics(t *testing.T, controller *harness.Certlet) surface.Facts {
	facts := surface.Facts{}
	facts.AddMetrics(controller.Metrics(t))
	return facts
}
