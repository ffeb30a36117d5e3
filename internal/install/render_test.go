package install

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/certlet/certlet/config"
	"github.com/certlet/certlet/internal/mode"
)

func byName(t *testing.T, objects []*unstructured.Unstructured, err error) map[string]*unstructured.Unstructured {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	named := map[string]*unstructured.Unstructured{}
	for _, object := range objects {
		named[describe(object)] = object
	}
	return named
}

func TestRenderEqualsKustomize(t *testing.T) {
	// kustomize adds empty lines to folded text, which changes no CEL expression.
	sameLines := cmp.Comparer(func(a, b string) bool {
		return strings.ReplaceAll(a, "\n\n", "\n") == strings.ReplaceAll(b, "\n\n", "\n")
	})
	guarded := Served{MutatingPolicyVersion: "v1"}
	for files, rendered := range map[string]struct {
		mode     mode.Mode
		served   Served
		restarts bool
	}{
		"standalone": {mode: mode.Auto}, "standalone-guarded": {mode: mode.Auto, served: guarded},
		"plugin": {mode: mode.Plugin}, "plugin-guarded": {mode: mode.Plugin, served: guarded},
		"plugin pod-certificates": {mode: mode.Plugin, served: Served{PodCertificates: true}},
		"standalone restarts":     {mode: mode.Auto, restarts: true},
	} {
		t.Run(files, func(t *testing.T) {
			want := map[string]*unstructured.Unstructured{}
			for file := range strings.FieldsSeq(files) {
				text, err := os.ReadFile("../../deploy/" + file + ".yaml")
				if err != nil {
					t.Fatal(err)
				}
				objects, err := config.Decode(text)
				maps.Copy(want, byName(t, objects, err))
			}
			options := DefaultOptions()
			options.Mode, options.Restarts = rendered.mode, rendered.restarts
			if rendered.restarts { // a file that only adds objects cannot pass the flag
				if err := setContainer(want["Deployment certlet/certlet"], options.Image, []string{"run", "--mode=auto", "--restarts"}); err != nil {
					t.Fatal(err)
				}
			}
			objects, err := Render(options, rendered.served)
			if diff := cmp.Diff(want, byName(t, objects, err), sameLines); diff != "" {
				t.Errorf("-deploy/ +certlet install (is `make generate` due?):\n%.4000s", diff)
			}
		})
	}
}

func TestMutatingPoliciesFollowTheCluster(t *testing.T) {
	const group = "admissionregistration.k8s.io/"
	for _, test := range []struct {
		name        string
		served      []string
		wantVersion string
	}{
		{name: "not served"},
		{name: "alpha only", served: []string{"v1alpha1"}},
		{name: "beta", served: []string{"v1beta1"}, wantVersion: "v1beta1"},
		{name: "beta and stable", served: []string{"v1beta1", "v1"}, wantVersion: "v1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			mapper := meta.NewDefaultRESTMapper(nil)
			mapper.Add(admissionKind("ValidatingAdmissionPolicy").WithVersion("v1"), meta.RESTScopeRoot)
			for _, version := range test.served {
				mapper.Add(admissionKind("MutatingAdmissionPolicy").WithVersion(version), meta.RESTScopeRoot)
			}
			served, err := discover(mapper)
			if err != nil {
				t.Fatal(err)
			}
			options := DefaultOptions()
			options.Mode = mode.Plugin
			objects, err := Render(options, served)
			var got, want []string
			for name, object := range byName(t, objects, err) {
				if strings.HasPrefix(name, "MutatingAdmissionPolicy") {
					got = append(got, object.GetAPIVersion())
				}
			}
			if test.wantVersion != "" {
				want = []string{group + test.wantVersion}
			}
			if got = slices.Compact(got); !slices.Equal(got, want) {
				t.Errorf("got policies in %q, want %q", got, want)
			}
		})
	}
}

func TestOldClusterIsRefused(t *testing.T) {
	if _, err := discover(meta.NewDefaultRESTMapper(nil)); err == nil || !strings.Contains(err.Error(), "1.30") {
		t.Errorf("got %v, want the minimum version", err)
	}
}
