//go:build gateway

package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/test/harness"
)

// asking names the Issuer of harness.Cluster.CreateCAIssuer.
const asking = "cert-manager.io/issuer: " + harness.IssuerName + ", cert-manager.io/private-key-algorithm: ECDSA"

// The manifests below are YAML documents, and their arguments the insides of flow mappings or sequences.

func ingress(annotations, tls string) string {
	return fmt.Sprintf(`
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, annotations: {%s}}
spec: {defaultBackend: {service: {name: shop, port: {number: 80}}}, tls: [%s]}`, annotations, tls)
}

func gateway(annotations string, listeners ...string) string {
	return gatewayAdmitting("from: None", annotations, listeners...)
}

// gatewayAdmitting always has a plain listener too, since a Gateway needs one at least.
func gatewayAdmitting(namespaces, annotations string, listeners ...string) string {
	return fmt.Sprintf(`
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, annotations: {%s}}
spec:
  gatewayClassName: none
  allowedListeners: {namespaces: {%s}}
  listeners: [{name: plain, protocol: HTTP, port: 80}, %s]`, annotations, namespaces, strings.Join(listeners, ", "))
}

func listenerSet(gatewayNamespace, annotations string, listeners ...string) string {
	return fmt.Sprintf(`
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: team, annotations: {%s}}
spec: {parentRef: {name: edge, namespace: %s}, listeners: [%s]}`, annotations, gatewayNamespace, strings.Join(listeners, ", "))
}

// https is a listener for NAME.test.
func https(name, secret string) string {
	return fmt.Sprintf("{name: %s, protocol: HTTPS, port: 443, hostname: %[1]s.test, tls: {certificateRefs: [{name: %s}]}}", name, secret)
}

// awaitControlled waits until the Certificate is Ready with no owner but a controller of
// that kind, and returns its Secret.
func awaitControlled(t *testing.T, cluster *harness.Cluster, namespace, name, kind string) *corev1.Secret {
	t.Helper()
	harness.Await(t, cluster, namespace, name, func(crt *cmapi.Certificate) error {
		if owner := metav1.GetControllerOf(crt); owner == nil || owner.Kind != kind || len(crt.OwnerReferences) > 1 {
			return fmt.Errorf("its owners are %+v, want only a %s", crt.OwnerReferences, kind)
		}
		return harness.Ready(crt)
	})
	return harness.Get[corev1.Secret](t, cluster, namespace, name)
}

// renew has the Certificate of a Secret renewed, and returns the Secret afterwards.
func renew(t *testing.T, cluster *harness.Cluster, old *corev1.Secret) *corev1.Secret {
	t.Helper()
	cluster.CLI(t, "renew", old.Name, "--namespace", old.Namespace).Must(t)
	return harness.Await(t, cluster, old.Namespace, old.Name, func(secret *corev1.Secret) error {
		if bytes.Equal(secret.Data[corev1.TLSCertKey], old.Data[corev1.TLSCertKey]) {
			return errors.New("it has the old certificate")
		}
		return nil
	})
}
