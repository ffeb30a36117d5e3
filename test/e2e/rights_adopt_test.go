package e2e

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// The tenant may write every kind that takes certlet.dev/adopt. Of the Secrets, they may update
// `mine` in the namespaces that tenantSecret is applied to, and `shared` in all.
const (
	tenantAccount = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: tenant}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: tenant}
rules:
  - {apiGroups: [""], resources: [services, services/status], verbs: [create, patch]}
  - {apiGroups: [certlet.dev, admissionregistration.k8s.io, apiextensions.k8s.io, apiregistration.k8s.io], resources: ["*"], verbs: [create, patch]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [shared], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tenant}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenant}
subjects: [{kind: ServiceAccount, namespace: shop, name: tenant}]`
	tenantSecret = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: mine}
rules: [{apiGroups: [""], resources: [secrets], resourceNames: [mine], verbs: [update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: mine}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: mine}
subjects: [{kind: ServiceAccount, namespace: shop, name: tenant}]`
)

const (
	adoptField = `certlet.dev/adopt: "true", `
	addAdopt   = `{op: add, path: /metadata/annotations/certlet.dev~1adopt, value: "true"}`
	addLabel   = `{op: add, path: /metadata/labels, value: {team: other}}`
	secretPath = `/metadata/annotations/certlet.dev~1serving-secret`
	notTheirs  = `Secret "theirs" overwritten, so "system:serviceaccount:shop:tenant" needs the verb update on it in "shop"`
)

func adoptAttempts(t *testing.T, cluster *harness.Cluster) []attempt {
	cluster.Apply(t, "shop", tenantAccount)
	for _, namespace := range []string{"shop", "billing", "depot"} {
		cluster.Apply(t, namespace, tenantSecret)
	}
	tenant := dryRunAs(t, cluster, "shop", "tenant")
	stored := func(object *unstructured.Unstructured) *unstructured.Unstructured {
		cluster.Create(t, object)
		return object
	}
	return slices.Concat(serviceAdoptions(t, tenant, stored), importAdoptions(t, tenant, stored), targetAdoptions(t, tenant, stored))
}

// A store has an administrator create the object.
type store func(*unstructured.Unstructured) *unstructured.Unstructured

func serviceAdoptions(t *testing.T, tenant client.Client, stored store) []attempt {
	const ours, openShift = "certlet.dev/serving-secret: ", "service.beta.openshift.io/serving-cert-secret-name: "
	service := func(name, annotations string) *unstructured.Unstructured {
		return objectOf(t, "v1", "Service", `metadata: {namespace: shop, name: `+name+`, annotations: {`+annotations+`}}, spec: {clusterIP: None}`)
	}
	plain, adopting := stored(service("plain", ours+"theirs")), stored(service("adopting", adoptField+ours+"granted"))
	both := stored(service("both", adoptField+ours+"mine, "+openShift+"theirs"))
	return []attempt{
		creating(t, tenant, service("new", adoptField+ours+"theirs"), notTheirs),
		creating(t, tenant, service("new", adoptField+openShift+"theirs"), notTheirs),
		creating(t, tenant, service("new", adoptField+ours+"mine"), ""),
		creating(t, tenant, service("new", adoptField), ""),
		creating(t, tenant, service("new", ours+"theirs"), ""),
		creating(t, tenant, service("new", `certlet.dev/adopt: "false", `+ours+"theirs"), ""),
		creating(t, tenant, service("new", ""), ""),
		patching(t, tenant, plain, addAdopt, notTheirs),
		{"adding the annotation through a Service's status", func() error {
			patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": {"certlet.dev/adopt": "true"}}}`))
			return tenant.Status().Patch(t.Context(), plain.DeepCopy(), patch)
		}, notTheirs},
		patching(t, tenant, adopting, addLabel, ""),
		patching(t, tenant, adopting, `{op: remove, path: /metadata/annotations}`, ""),
		patching(t, tenant, adopting, `{op: add, path: `+secretPath+`, value: mine}`, ""),
		patching(t, tenant, adopting, `{op: add, path: `+secretPath+`, value: theirs}`, notTheirs),
		patching(t, tenant, both, `{op: remove, path: `+secretPath+`}`, notTheirs),
	}
}

func importAdoptions(t *testing.T, tenant client.Client, stored store) []attempt {
	imported := func(name, annotations, secret string) *unstructured.Unstructured {
		return objectOf(t, "certlet.dev/v1", "CertificateImport", `metadata: {namespace: shop, name: `+name+`, annotations: {note: a, `+annotations+`}},
			spec: {secretName: `+secret+`, acm: {domainName: shop.example.com, region: eu-west-1}}`)
	}
	plain, adopting := stored(imported("plain", "", "theirs")), stored(imported("adopting", adoptField, "granted"))
	return []attempt{
		creating(t, tenant, imported("new", adoptField, "theirs"), notTheirs),
		creating(t, tenant, imported("new", adoptField, "mine"), ""),
		creating(t, tenant, imported("new", "", "theirs"), ""),
		patching(t, tenant, plain, addAdopt, notTheirs),
		patching(t, tenant, adopting, addLabel, ""),
		patching(t, tenant, adopting, `{op: add, path: /spec/secretName, value: theirs}`, notTheirs),
	}
}

func targetAdoptions(t *testing.T, tenant client.Client, stored store) []attempt {
	// A webhook configuration gets a webhook for each namespace.
	calling := func(kind, name, secret string, namespaces ...string) *unstructured.Unstructured {
		object := benchTarget(kind, name, adoptField+"certlet.dev/serving-secret: "+secret, `service: {name: webhook, namespace: `+namespaces[0]+`}`).Render(t, "")
		webhooks, _ := withWebhooks(t, object, len(namespaces)).Object["webhooks"].([]any)
		for i, webhook := range webhooks {
			harness.Must(t, unstructured.SetNestedField(webhook.(map[string]any), namespaces[i], "clientConfig", "service", "namespace"))
		}
		return object
	}
	var all []attempt
	for kind, service := range map[string]string{
		"ValidatingWebhookConfiguration": "/webhooks/0/clientConfig/service", "MutatingWebhookConfiguration": "/webhooks/0/clientConfig/service",
		"CustomResourceDefinition": "/spec/conversion/webhook/clientConfig/service", "APIService": "/spec/service",
	} {
		theirs, mine := stored(calling(kind, "theirs", "theirs", "shop")), stored(calling(kind, "mine", "mine", "shop"))
		set := func(field, value string) string {
			return fmt.Sprintf(`{op: add, path: %s/%s, value: %s}`, service, field, value)
		}
		all = append(all,
			creating(t, tenant, calling(kind, "new", "theirs", "shop"), notTheirs),
			creating(t, tenant, calling(kind, "new", "mine", "shop"), ""),
			patching(t, tenant, theirs, addLabel+", "+set("port", "8443"), ""),
			patching(t, tenant, theirs, set("name", "other"), notTheirs),
			patching(t, tenant, mine, `{op: add, path: `+secretPath+`, value: theirs}`, notTheirs),
			patching(t, tenant, mine, set("namespace", "billing"), ""),
			patching(t, tenant, mine, set("namespace", "unserved"), `on it in "unserved"`),
		)
	}
	kind := harness.TargetKinds[0]
	wide := stored(calling(kind, "wide", "mine", "unserved", "shop"))
	const third = `{op: copy, from: /webhooks/0, path: /webhooks/-}, {op: add, path: /webhooks/2/name, value: more.example.com}`
	return append(all,
		creating(t, tenant, calling(kind, "new", "mine", "shop", "shop", "billing", "shop"), ""),
		creating(t, tenant, calling(kind, "new", "mine", "shop", "shop", "unserved"), `in "shop" and "unserved"`),
		creating(t, tenant, calling(kind, "new", "mine", "shop", "billing", "unserved"), "in all namespaces"),
		creating(t, tenant, calling(kind, "new", "shared", "shop", "billing", "depot", "unserved"), ""),
		creating(t, tenant, benchTarget(kind, "new", adoptField+guardedAnnotation, `url: "https://localhost"`).Render(t, ""), ""),
		patching(t, tenant, wide, third, ""),
		patching(t, tenant, wide, third+`, {op: add, path: /webhooks/2/clientConfig/service/namespace, value: depot}`, ""),
	)
}
