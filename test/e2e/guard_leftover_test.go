package e2e

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/test/harness"
)

// A release whose new manifest has no place for a caBundle. Without the guard it takes the patch in docs/reference/admission.md.
func TestLeftoverBundleDoesNotStopARelease(t *testing.T) {
	t.Parallel()
	cluster := judges(t)
	for _, tc := range []struct {
		name, kind string
		change     func(*unstructured.Unstructured) error
		byHand     string
	}{
		{"conversion-dropped", "CustomResourceDefinition", func(crd *unstructured.Unstructured) error {
			unstructured.RemoveNestedField(crd.Object, "spec", "conversion")
			return nil
		}, `spec: {conversion: {strategy: None, webhook: null}}`},
		{"strategy-none", "CustomResourceDefinition", func(crd *unstructured.Unstructured) error {
			return unstructured.SetNestedStringMap(crd.Object, map[string]string{"strategy": "None"}, "spec", "conversion")
		}, `spec: {conversion: {strategy: None, webhook: null}}`},
		{"unverified", "APIService", func(api *unstructured.Unstructured) error {
			return unstructured.SetNestedField(api.Object, true, "spec", "insecureSkipTLSVerify")
		}, `spec: {caBundle: null, insecureSkipTLSVerify: true}`},
		{"local", "APIService", func(api *unstructured.Unstructured) error {
			unstructured.RemoveNestedField(api.Object, "spec", "service")
			return nil
		}, `spec: {caBundle: null, service: null}`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			shipped := harness.Target{Kind: tc.kind, Group: tc.name + ".leftover.test", Annotations: guardedAnnotation, Client: guardedService}
			first := shipped.Render(t, "")
			harness.Must(t, cluster.SyncByForcedApply(first))
			cluster.DeleteAtEnd(t, first)
			bundle := harness.NewCA(t, "injected", time.Hour).CertPEM
			injectByHand(t, cluster, target.Kind(tc.kind), first.GetName(), bundle)

			next := shipped.Render(t, "")
			harness.Must(t, cluster.SyncByForcedApply(next))
			if caBundlesOf(t, next)[0] != string(bundle) {
				t.Fatal("the same release, applied again, lost the bundle")
			}

			next = shipped.Render(t, "")
			next.SetAnnotations(nil)
			harness.Must(t, tc.change(next))
			if cluster.MutatingPolicyVersion == "" {
				if err := cluster.SyncByForcedApply(next.DeepCopy()); !apierrors.IsInvalid(err) {
					t.Fatalf("got %v, want a refusal: the documented patch is not needed", err)
				}
				harness.Must(t, cluster.Client.Patch(t.Context(), first, mergePatch(t, tc.byHand)))
			}
			harness.Must(t, cluster.SyncByForcedApply(next))
			if got := caBundlesOf(t, next)[0]; got != "" {
				t.Errorf("the bundle %.60q is still there", got)
			}
		})
	}
}

// injectByHand makes the injector's write, on a cluster that has none.
func injectByHand(t *testing.T, cluster *harness.Cluster, kind target.Kind, name string, bundle []byte) {
	t.Helper()
	object := kind.New()
	harness.Eventually(t, "the bundle to be written", func() error {
		harness.Must(t, cluster.Lookup("", name, object))
		patch, err := target.From(object).Patch([][]byte{bundle})
		harness.Must(t, err)
		return cluster.Client.Patch(t.Context(), object, client.RawPatch(types.JSONPatchType, patch), client.FieldOwner(kube.FieldManager))
	})
}
