package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

func creating(t *testing.T, as client.Client, object *unstructured.Unstructured, refusal string) attempt {
	return attempt{fmt.Sprintf("creating %.300v", object.Object), func() error { return as.Create(t.Context(), object.DeepCopy()) }, refusal}
}

func deleting(t *testing.T, as client.Client, object *unstructured.Unstructured, refusal string) attempt {
	return attempt{"deleting " + object.GetKind() + " " + object.GetName(), func() error { return as.Delete(t.Context(), object.DeepCopy()) }, refusal}
}

// objectOf decodes one manifest, whose fields are in YAML's flow style.
func objectOf(t *testing.T, apiVersion, kind, fields string) *unstructured.Unstructured {
	t.Helper()
	return harness.Decode(t, fmt.Sprintf("---\n{apiVersion: %s, kind: %s, %s}", apiVersion, kind, fields))[0]
}

func secretOfType(t *testing.T, name, secretType string) *unstructured.Unstructured {
	t.Helper()
	return objectOf(t, "v1", "Secret", `metadata: {namespace: shop, name: `+name+`, annotations: {kubernetes.io/service-account.name: default}}, type: `+secretType)
}

const accountToken = "kubernetes.io/service-account-token"

func secretAttempts(t *testing.T, certlet client.Client) []attempt {
	const bootstrapToken = "bootstrap.kubernetes.io/token"
	return []attempt{
		creating(t, certlet, secretOfType(t, "new", accountToken), accountToken),
		creating(t, certlet, secretOfType(t, "new", bootstrapToken), bootstrapToken),
		creating(t, certlet, secretOfType(t, "new", "Opaque"), ""),
	}
}

const helmRecord = "Helm release record"

// helmAttempts are on Helm's records in both of the kinds that it stores them in, and on objects that only resemble one.
func helmAttempts(t *testing.T, cluster *harness.Cluster, certlet client.Client) []attempt {
	const labels, release = `, labels: {owner: helm, name: shop, status: deployed}`, `release: e30=`
	var all []attempt
	for _, kind := range []string{"Secret", "ConfigMap"} {
		object := func(name, labels, data string) *unstructured.Unstructured {
			return objectOf(t, "v1", kind, `metadata: {namespace: shop, name: `+name+labels+`}, data: {`+data+`}`)
		}
		named, labelled := object("sh.helm.release.v1.shop.v1", "", ""), object("labelled", labels, release)
		leaf, unlabelled := object("leaf", labels, "tls.crt: e30="), object("unlabelled", "", release)
		cluster.Create(t, named, labelled, leaf, unlabelled)
		const addData = `{op: add, path: /data, value: {` + release + `}}`
		all = append(all,
			creating(t, certlet, object("sh.helm.release.v1.shop.v2", "", ""), helmRecord),
			creating(t, certlet, object(`"", generateName: sh.helm.release.v1.shop.v`, "", ""), helmRecord),
			creating(t, certlet, object("new", `, labels: {owner: helm}`, release), helmRecord),
			patching(t, certlet, named, addData, helmRecord), deleting(t, certlet, named, helmRecord),
			patching(t, certlet, labelled, `{op: remove, path: /metadata/labels}`, helmRecord), deleting(t, certlet, labelled, helmRecord),
			patching(t, certlet, leaf, addData, helmRecord),
			patching(t, certlet, unlabelled, `{op: add, path: /metadata/labels, value: {owner: helm}}`, helmRecord),

			creating(t, certlet, object("new", labels, ""), ""),
			patching(t, certlet, leaf, `{op: add, path: /data/ca.crt, value: e30=}`, ""), deleting(t, certlet, leaf, ""),
			deleting(t, certlet, unlabelled, ""),
		)
	}
	return append(all, creating(t, certlet, objectOf(t, "v1", "Secret", `metadata: {namespace: shop, name: new`+labels+`}, stringData: {release: a}`), helmRecord))
}

// accountAttempts are for an install that serves the namespace shop, and has yet to create the CRDs of issuers.
func accountAttempts(t *testing.T, cluster *harness.Cluster, certlet client.Client) []attempt {
	token := secretOfType(t, "token", accountToken)
	cluster.Create(t, token)
	event := func(namespace, refusal string) attempt {
		return creating(t, certlet, objectOf(t, "v1", "Event", `metadata: {namespace: `+namespace+`, name: e}, involvedObject: {namespace: `+namespace+`}`), refusal)
	}
	issuer := func(fields, refusal string) attempt {
		return creating(t, certlet, objectOf(t, "certlet.dev/v1", "CertletClusterIssuer", fields), refusal)
	}
	crd := func(plural, metadata, spec, refusal string) attempt {
		object := objectOf(t, "apiextensions.k8s.io/v1", "CustomResourceDefinition", `metadata: {name: `+plural+`.cert-manager.io, `+metadata+`},
			spec: {group: cert-manager.io, names: {kind: Some, plural: `+plural+`},
			versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}], `+spec+`}`)
		return attempt{"applying the CRD " + plural + " with " + metadata + spec, func() error {
			return certlet.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.FieldOwner("certlet"))
		}, refusal}
	}
	const onlyDefault, plainCRD = "only the CertletClusterIssuer default", "create a CRD only"
	return slices.Concat(secretAttempts(t, certlet), helmAttempts(t, cluster, certlet), bundleAttempts(t, cluster, certlet), []attempt{
		deleting(t, certlet, token, accountToken),
		patching(t, certlet, token, `{op: add, path: /metadata/annotations/kubernetes.io~1service-account.name, value: other}`, accountToken),
		event("shop", ""), event("default", ""), event("certlet", ""), event("unserved", "Events only in"),
		issuer(`metadata: {name: default}`, ""),
		issuer(`metadata: {name: other}`, onlyDefault),
		issuer(`metadata: {name: default}, spec: {allow: {isCA: true}}`, onlyDefault),
		crd("issuers", "", "scope: Namespaced", ""),
		crd("issuers", "", "scope: Cluster", plainCRD),
		crd("clusterissuers", "", "scope: Namespaced", plainCRD),
		crd("issuers", "finalizers: [example.com/hold]", "scope: Namespaced", plainCRD),
		crd("issuers", "ownerReferences: [{apiVersion: v1, kind: Namespace, name: gone, uid: gone}]", "scope: Namespaced", plainCRD),
		crd("issuers", "", `scope: Namespaced, conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {`+guardedService+`}}}`, plainCRD),
	})
}

// bundleAttempts has none where the release does not serve ClusterTrustBundles.
func bundleAttempts(t *testing.T, cluster *harness.Cluster, certlet client.Client) []attempt {
	if !servesPodCertificates(t, cluster) {
		return nil
	}
	root := harness.NewCA(t, "bundled", time.Hour).CertPEM
	bundle := func(name, signer string) *unstructured.Unstructured {
		return objectOf(t, "certificates.k8s.io/v1", "ClusterTrustBundle", fmt.Sprintf(`metadata: {name: %q}, spec: {signerName: %q, trustBundle: %q}`, name, signer, root))
	}
	const label, refusal = `{op: add, path: /metadata/labels, value: {a: b}}`, "ClusterTrustBundles of its own signers"
	own := bundle("certletclusterissuers.certlet.dev:corp:roots", "certletclusterissuers.certlet.dev/corp")
	foreign, unsigned := bundle("example.com:corp:roots", "example.com/corp"), bundle("corp", "")
	cluster.Create(t, own, foreign, unsigned)
	return []attempt{
		creating(t, certlet, bundle("certletclusterissuers.certlet.dev:new:roots", "certletclusterissuers.certlet.dev/new"), ""),
		patching(t, certlet, own, label, ""), deleting(t, certlet, own, ""),
		creating(t, certlet, bundle("new", ""), refusal), patching(t, certlet, unsigned, label, refusal), deleting(t, certlet, unsigned, refusal), deleting(t, certlet, foreign, refusal),
	}
}
