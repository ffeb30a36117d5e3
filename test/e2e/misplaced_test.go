package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestMisplacedAnnotationGetsAWarning(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	// What certlet makes for this Service has annotations too, all of them in their places.
	// The second Service is as a Gateway's controller makes one.
	c.Apply(t, namespace, `
apiVersion: v1
kind: Service
metadata: {name: right, annotations: {certlet.dev/serving-secret: right, cert-manager.io/duration: 24h}}
spec: {ports: [{port: 443}]}
---
apiVersion: v1
kind: Service
metadata: {name: copied, labels: {gateway.networking.k8s.io/gateway-name: edge}, annotations: {cert-manager.io/issuer: corp}}
spec: {ports: [{port: 443}]}`)
	c.WaitReady(t, namespace, "right")

	for _, object := range c.Apply(t, namespace, `
apiVersion: v1
kind: ConfigMap
metadata: {name: wrong, annotations: {certlet.dev/inject: "true", certlet.dev/issuer: CertletIssuer/corp}}
---
apiVersion: v1
kind: Service
metadata: {name: wrong, annotations: {cert-manager.io/issuer: corp}}
spec: {ports: [{port: 443}]}
---
apiVersion: v1
kind: Secret
metadata: {name: wrong, annotations: {certlet.dev/inject: "true"}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: wrong, annotations: {certlet.dev/serving-secret: tls}}
spec: {defaultBackend: {service: {name: shop, port: {number: 80}}}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: wrong, annotations: {certlet.dev/rotate: now}}
spec: {selfSigned: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: plains.$NAMESPACE.test, annotations: {certlet.dev/serving-secret: tls}}
spec:
  group: $NAMESPACE.test
  scope: Cluster
  names: {kind: Plain, plural: plains}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`) {
		c.WaitEvent(t, object.GetKind(), object.GetNamespace(), object.GetName(), "Warning MisplacedAnnotation", "has no effect here")
	}

	for _, object := range []string{"Service/right", "Certificate/right", "Secret/right", "Service/copied"} {
		kind, name, _ := strings.Cut(object, "/")
		if events := c.Events(t, kind, namespace, name); slices.ContainsFunc(events, func(e corev1.Event) bool { return e.Reason == "MisplacedAnnotation" }) {
			t.Errorf("%s has the Events %v", object, events)
		}
	}
}
