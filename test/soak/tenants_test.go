//go:build soak

package soak

import (
	"errors"
	"fmt"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// tenantPrefix starts the names of the namespaces that come and go.
const tenantPrefix = "tenant-"

const tenantManifests = `
apiVersion: v1
kind: Service
metadata: {name: annotated, annotations: {certlet.dev/serving-secret: annotated}}
spec: {clusterIP: None}
---
apiVersion: v1
kind: Service
metadata: {name: openshift, annotations: {service.beta.openshift.io/serving-cert-secret-name: openshift}}
spec: {clusterIP: None}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: roots, annotations: {certlet.dev/inject: "true"}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: misplaced, annotations: {certlet.dev/serving-secret: nothing}}
---
apiVersion: certlet.dev/v1
kind: CertletIssuer
metadata: {name: own}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: rsa, annotations: {certlet.dev/delete-secret: "true"}}
spec: {secretName: rsa, dnsNames: [rsa.$NAMESPACE.svc], issuerRef: {group: certlet.dev, kind: CertletIssuer, name: own}}
---
`

// passingTenants fills a new namespace in each round, and deletes it. No name comes twice, so
// whatever certlet fails to forget of an object adds up.
func passingTenants(f *feature) round {
	f.issue("first", issuerRef(certletv1.ClusterIssuerKind, "default")) // so that the issuer is there before any inspection
	return func(n int) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(tenantPrefix, n)}}
		tenant := namespace.Name
		request, _ := harness.NewRequest(f.t, tenant, "requested", issuerRef(certletv1.ClusterIssuerKind, "default"))
		f.whileUp(func() {
			f.Create(f.t, namespace, request)
			f.Apply(f.t, tenant, tenantManifests+frontends(askingFor("default")))
		})
		f.await(tenant+" to be served", func() error { return f.isServed(tenant) })

		f.whileUp(func() {
			f.Delete(f.t, harness.NewCertificate(tenant, "rsa"), &certletv1.CertletIssuer{ObjectMeta: metav1.ObjectMeta{Namespace: tenant, Name: "own"}})
		})
		for _, name := range []string{"rsa", "certlet-ca-own"} {
			f.await("Secret "+tenant+"/"+name+" to go", func() error {
				if f.Exists(f.t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: tenant, Name: name}}) {
					return errors.New("it is still there")
				}
				return nil
			})
		}
		f.whileUp(func() { f.Delete(f.t, namespace) })
	}
}

// isServed returns nil once a tenant has all that it has asked for.
func (f *feature) isServed(tenant string) error {
	var injected corev1.ConfigMap
	var request cmapi.CertificateRequest
	var rsa corev1.Secret
	if err := errors.Join(
		f.Lookup(tenant, "roots", &injected), f.Lookup(tenant, "requested", &request), f.Lookup(tenant, "rsa", &rsa),
		f.Lookup(tenant, publishedName, &corev1.ConfigMap{}),
	); err != nil {
		return err
	}
	roots := []byte(injected.Data[cmmeta.TLSCAKey])
	for _, name := range slices.Concat([]string{"annotated", "openshift"}, frontendSecrets) {
		var secret corev1.Secret
		if err := f.Lookup(tenant, name, &secret); err != nil {
			return err
		}
		if _, err := harness.Handshake(&secret, roots, name+"."+tenant+".svc"); err != nil {
			return fmt.Errorf("calling %s: %w", name, err)
		}
	}
	_, err := harness.Handshake(&rsa, rsa.Data[cmmeta.TLSCAKey], "rsa."+tenant+".svc")
	return errors.Join(err, harness.Verify(request.Status.Certificate, roots, "requested."+tenant+".svc"))
}
