package harness

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
)

// TargetKinds are the kinds of target that lead the API server to a server.
var TargetKinds = []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "CustomResourceDefinition", "APIService"}

// A Target is an injection target as its chart renders it. Its fields are in YAML's flow style.
type Target struct {
	Kind        string
	Group       string // a DNS name of its own, from which the object's name derives
	Annotations string
	Client      string // what stands beside the caBundle: service or url
	Match       string // a webhook's rules and selectors
}

// Render returns the manifest with a caBundle field, or none if that is empty.
func (target Target) Render(t T, caBundle string) *unstructured.Unstructured {
	t.Helper()
	clientConfig := target.Client + ", " + caBundle
	apiVersion, name, body := "admissionregistration.k8s.io/v1", target.Group, "webhooks: ["+target.Webhook("hook", clientConfig)+"]"
	switch target.Kind {
	case "CustomResourceDefinition":
		const version = `served: true, schema: {openAPIV3Schema: {type: object}}`
		apiVersion, name, body = "apiextensions.k8s.io/v1", "widgets."+target.Group, `
spec:
  group: `+target.Group+`
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, storage: true, `+version+`}, {name: v2, storage: false, `+version+`}]
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {`+clientConfig+`}}}`
	case "APIService":
		apiVersion, name = "apiregistration.k8s.io/v1", "v1."+target.Group
		body = `spec: {group: ` + target.Group + `, version: v1, groupPriorityMinimum: 100, versionPriority: 100, ` + clientConfig + `}`
	}
	return Decode(t, fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, annotations: {%s}}\n%s", apiVersion, target.Kind, name, target.Annotations, body))[0]
}

// Webhook returns one entry of a configuration's webhooks.
func (target Target) Webhook(name, clientConfig string) string {
	return `{name: ` + name + `.example.com, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 30, clientConfig: {` + clientConfig + `}, ` + target.Match + `}`
}

// RegisterAs applies a target of one of the [TargetKinds] that leads to this server, until t ends.
// call makes the API server use the target. A server can have only one target.
func (w *Webhook) RegisterAs(t T, kind, annotations string) (target Target, call func() error) {
	t.Helper()
	target = Target{Kind: kind, Group: w.Service + "." + w.Namespace + ".test", Annotations: annotations}
	get := func(path string) func() error {
		api := discovery.NewDiscoveryClientForConfigOrDie(w.cluster.Config).RESTClient()
		// No retries: they would hide a failure.
		return func() error {
			return api.Get().AbsPath("/apis", target.Group, path).MaxRetries(0).Do(background).Error()
		}
	}
	var path string
	switch kind {
	case "CustomResourceDefinition":
		path, call = ", path: /convert", get("v2/widgets/stored-as-v1")
	case "APIService":
		call = get("v1/widgets")
	default:
		path, call = ", path: /validate", w.Call
		target.Match = fmt.Sprintf(`rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}], `+
			`namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}, objectSelector: {matchLabels: {%s: %s}}`, w.Namespace, CallLabel, w.Service)
	}
	target.Client = fmt.Sprintf("service: {namespace: %s, name: %s, port: %d%s}", w.Namespace, w.Service, w.Port, path)
	w.cluster.ApplyObjects(t, "", target.Render(t, ""))
	if kind == "CustomResourceDefinition" {
		w.cluster.Apply(t, "", "apiVersion: "+target.Group+"/v1\nkind: Widget\nmetadata: {name: stored-as-v1}")
	}
	return target, call
}
