package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/test/harness"
)

// A targetBench has targets of each kind, by kind, for certlet's account to patch.
type targetBench struct {
	cluster *harness.Cluster
	root    []byte
	// Injected ones have a bundle, fresh ones have none yet, and unasked ones have no annotation.
	injected, fresh, unasked map[string]*unstructured.Unstructured
	// leftCRD is cert-manager's CRD of Certificates as an old release left it, with a conversion webhook.
	leftCRD *unstructured.Unstructured
}

func newTargetBench(t *testing.T, cluster *harness.Cluster) *targetBench {
	t.Helper()
	b := &targetBench{cluster: cluster, root: harness.NewCA(t, "new", time.Hour).CertPEM}
	create := func(name, annotations, bundle string) map[string]*unstructured.Unstructured {
		byKind := map[string]*unstructured.Unstructured{}
		for _, kind := range harness.TargetKinds {
			byKind[kind] = withWebhooks(t, benchTarget(kind, name, annotations, guardedService).Render(t, bundle), 2)
			cluster.Create(t, byKind[kind])
		}
		return byKind
	}
	b.injected = create("injected", guardedAnnotation, caBundleField(harness.NewCA(t, "old", time.Hour).CertPEM))
	b.fresh, b.unasked = create("fresh", `cert-manager.io/inject-ca-from: shop/tls`, ""), create("unasked", "", "")
	b.leftCRD = harness.Decode(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: `+certificatesCRD+`, labels: {app.kubernetes.io/managed-by: Helm}}
spec:
  group: cert-manager.io
  scope: Namespaced
  names: {kind: Certificate, plural: certificates}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {`+guardedService+`}}}`)[0]
	cluster.Create(t, b.leftCRD)
	return b
}

// benchTarget gives each kind a group of its own, since a CRD registers an APIService for its group.
func benchTarget(kind, name, annotations, service string) harness.Target {
	return harness.Target{Kind: kind, Group: strings.ToLower(name+"."+kind) + ".rights.test", Annotations: annotations, Client: service}
}

// withWebhooks gives a webhook configuration copies of its first webhook. It leaves the other kinds as they are.
func withWebhooks(t *testing.T, object *unstructured.Unstructured, count int) *unstructured.Unstructured {
	t.Helper()
	if first, found := object.Object["webhooks"].([]any); found {
		var webhooks []any
		for i := range count {
			webhook := (&unstructured.Unstructured{Object: first[0].(map[string]any)}).DeepCopy().Object
			webhook["name"] = fmt.Sprintf("hook-%d.of-an-operator-with-many-kinds.example.com", i)
			webhooks = append(webhooks, webhook)
		}
		object.Object["webhooks"] = webhooks
	}
	return object
}

// patching sends a JSON patch, whose operations are in YAML's flow style.
func patching(t *testing.T, as client.Client, object *unstructured.Unstructured, operations, refusal string) attempt {
	t.Helper()
	patch, err := yaml.YAMLToJSON([]byte("[" + operations + "]"))
	harness.Must(t, err)
	return attempt{fmt.Sprintf("%s %s, %s", object.GetKind(), object.GetName(), operations), func() error {
		return as.Patch(t.Context(), object.DeepCopy(), client.RawPatch(types.JSONPatchType, patch))
	}, refusal}
}

// injecting sends the injector's own patch, with bundle for every entry.
func (b *targetBench) injecting(t *testing.T, certlet client.Client, object *unstructured.Unstructured, bundle []byte, refusal string) attempt {
	inject := func() error {
		live := target.Kind(object.GetKind()).New()
		if err := b.cluster.Lookup("", object.GetName(), live); err != nil {
			return err
		}
		view := target.From(live)
		patch, err := view.Patch(slices.Repeat([][]byte{bundle}, len(view.Entries)))
		if err != nil {
			return err
		}
		return certlet.Patch(t.Context(), live, client.RawPatch(types.JSONPatchType, patch), client.FieldOwner(kube.FieldManager))
	}
	// The API server writes the status of a new CRD or APIService several times.
	return attempt{"injecting into " + object.GetName(), func() error { return retry.RetryOnConflict(retry.DefaultRetry, inject) }, refusal}
}

func (b *targetBench) injections(t *testing.T, certlet client.Client) []attempt {
	var all []attempt
	for _, kind := range harness.TargetKinds {
		all = append(all, b.injecting(t, certlet, b.injected[kind], b.root, ""), b.injecting(t, certlet, b.fresh[kind], b.root, ""),
			b.injecting(t, certlet, b.unasked[kind], b.root, "only where an annotation asks"))
	}
	// Where there is a guard, it changes this patch before the policy sees it.
	return append(all, patching(t, certlet, b.injected[harness.TargetKinds[0]], `{op: remove, path: /webhooks/1/clientConfig/caBundle}`, ""))
}

func (b *targetBench) otherChanges(t *testing.T, certlet client.Client) []attempt {
	const webhooks, crd, apiService, crdClient = "WebhookConfiguration", "CustomResourceDefinition", "APIService", "/spec/conversion/webhook/clientConfig"
	var all []attempt
	for _, change := range []struct{ kinds, operations, path string }{
		{"", `{op: add, path: /metadata/labels, value: {team: other}}`, "metadata.labels"},
		{"", `{op: add, path: /metadata/annotations/certlet.dev~1serving-secret, value: other}`, "metadata.annotations"},
		{"", `{op: remove, path: /metadata/annotations}`, "metadata.annotations"},
		{"", `{op: add, path: /metadata/finalizers, value: [example.com/hold]}`, "metadata.finalizers"},

		{webhooks, `{op: add, path: /webhooks/1/clientConfig, value: {url: "https://localhost"}}`, "webhooks.1.clientConfig.url"},
		{webhooks, `{op: add, path: /webhooks/0/clientConfig/service/namespace, value: shop}`, "webhooks.0.clientConfig.service"},
		{webhooks, `{op: add, path: /webhooks/1/rules, value: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]}`, "webhooks.1.rules"},
		{webhooks, `{op: add, path: /webhooks/1/namespaceSelector, value: {matchLabels: {a: b}}}`, "webhooks.1.namespaceSelector"},
		{webhooks, `{op: add, path: /webhooks/1/matchConditions, value: [{name: never, expression: "false"}]}`, "webhooks.1.matchConditions"},
		{webhooks, `{op: add, path: /webhooks/1/failurePolicy, value: Ignore}`, "webhooks.1.failurePolicy"},
		{webhooks, `{op: move, from: /webhooks/1, path: /webhooks/0}`, "webhooks.0.name"},
		{webhooks, `{op: copy, from: /webhooks/1, path: /webhooks/-}, {op: add, path: /webhooks/2/name, value: more.example.com}`, "changes webhooks."},
		{webhooks, `{op: remove, path: /webhooks/1}`, "changes webhooks."},
		{webhooks, `{op: remove, path: /webhooks}`, "changes webhooks."},

		{crd, `{op: add, path: ` + crdClient + `, value: {url: "https://localhost"}}`, "spec.conversion.webhook.clientConfig.url"},
		{crd, `{op: add, path: ` + crdClient + `/service/port, value: 8443}`, "spec.conversion.webhook.clientConfig.service"},
		{crd, `{op: add, path: /spec/conversion/webhook/conversionReviewVersions/-, value: v1beta1}`, "spec.conversion.webhook.conversionReviewVersions"},
		{crd, `{op: add, path: /spec/conversion, value: {strategy: None}}`, "spec.conversion.strategy"},
		{crd, `{op: add, path: /spec/versions/1/schema/openAPIV3Schema/properties, value: {a: {type: string, default: b}}}`, "spec.versions"},
		{crd, `{op: add, path: /spec/names/shortNames, value: [w]}`, "spec.names"},

		{apiService, `{op: add, path: /spec/service/name, value: other}`, "spec.service"},
		{apiService, `{op: add, path: /spec/insecureSkipTLSVerify, value: true}, {op: remove, path: /spec/caBundle}`, "spec.insecureSkipTLSVerify"},
		{apiService, `{op: add, path: /spec/groupPriorityMinimum, value: 20000}`, "spec.groupPriorityMinimum"},
	} {
		for kind, object := range b.injected {
			if strings.HasSuffix(kind, change.kinds) {
				all = append(all, patching(t, certlet, object, change.operations, change.path))
			}
		}
	}
	return all
}

// crdChanges are to one of cert-manager's CRDs. refusal is for those that an upgrade of it may make.
func (b *targetBench) crdChanges(t *testing.T, certlet client.Client, refusal string) []attempt {
	return []attempt{
		patching(t, certlet, b.leftCRD, `{op: add, path: /spec/versions/0/schema/openAPIV3Schema/description, value: newer}`, refusal),
		patching(t, certlet, b.leftCRD, `{op: add, path: /metadata/labels/team, value: other}`, refusal),
		patching(t, certlet, b.leftCRD, `{op: add, path: /spec/conversion/webhook/clientConfig/service/namespace, value: shop}`, "clientConfig.service"),
		patching(t, certlet, b.leftCRD, `{op: add, path: /metadata/finalizers, value: [example.com/hold]}`, "metadata.finalizers"),
	}
}

// largest has targets as large as those of the largest operators, on which the policies must stay within their cost limit.
func (b *targetBench) largest(t *testing.T, certlet client.Client) []attempt {
	const adopting = guardedAnnotation + `, certlet.dev/adopt: "true"`
	bundle := bytes.Repeat(b.root, 500<<10/len(b.root))
	const count = 600
	many := withWebhooks(t, benchTarget(harness.TargetKinds[1], "many", adopting, guardedService).Render(t, ""), count)
	crd := benchTarget("CustomResourceDefinition", "large", adopting, guardedService).Render(t, caBundleField(bundle))
	properties := map[string]any{}
	for i := range 5000 {
		properties[fmt.Sprint("field", i)] = map[string]any{"type": "string", "description": strings.Repeat("x", 100)}
	}
	version := crd.Object["spec"].(map[string]any)["versions"].([]any)[0].(map[string]any)
	harness.Must(t, unstructured.SetNestedField(version, properties, "schema", "openAPIV3Schema", "properties"))
	b.cluster.Create(t, many, crd)
	return []attempt{
		patching(t, certlet, crd, `{op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties/field4999/default, value: a}`, "spec.versions"),
		patching(t, certlet, many, fmt.Sprintf(`{op: add, path: /webhooks/%d/failurePolicy, value: Ignore}`, count-1), fmt.Sprintf("webhooks.%d.failurePolicy", count-1)),
		b.injecting(t, certlet, many, b.root, ""),
		b.injecting(t, certlet, crd, slices.Concat(bundle, b.root), ""),
		b.injecting(t, certlet, b.injected["APIService"], bundle, ""),
		b.injecting(t, certlet, b.injected[harness.TargetKinds[0]], bundle, ""),
	}
}
