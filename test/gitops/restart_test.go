package gitops

import (
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

const restartingService = `
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: tls, namespace: $NAMESPACE}
spec:
  secretName: tls
  dnsNames: [web.$NAMESPACE.svc]
  issuerRef: {group: certlet.dev, kind: CertletClusterIssuer, name: default}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: $NAMESPACE
  annotations: {certlet.dev/restart: "true"}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: "web:1", volumeMounts: [{name: tls, mountPath: /tls}]}]
      volumes: [{name: tls, secret: {secretName: tls}}]
`

func TestSyncDoesNotUndoARestart(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Options{InstallArgs: []string{"--restarts"}})
	flux, namespace := newFlux(cluster), cluster.Namespace(t)
	manifests := strings.ReplaceAll(restartingService, "$NAMESPACE", namespace)
	service, deployment := harness.Decode(t, manifests), "Deployment/"+namespace+"/web"
	stamp := func() string {
		return harness.Get[appsv1.Deployment](t, cluster, namespace, "web").Spec.Template.Annotations[certletv1.TLSChangedAnnotation]
	}

	flux.sync(t, objects{only(t, service, "Certificate")})
	cluster.WaitReady(t, namespace, "tls")
	flux.sync(t, service)
	harness.Await[corev1.ConfigMap](t, cluster, namespace, certletv1.RestartRecordPrefix+"deployment-web", nil)
	cluster.CLI(t, "renew", "tls", "--namespace="+namespace).Must(t)
	harness.Eventually(t, "the restart", func() error {
		if stamp() == "" {
			return errors.New("the pod template has no stamp")
		}
		return nil
	})
	restarted := stamp()

	wantWritten(t, flux.sync(t, service))
	service = harness.Decode(t, strings.Replace(manifests, "web:1", "web:2", 1))
	wantWritten(t, flux.sync(t, service), deployment)
	if now := stamp(); now != restarted {
		t.Errorf("after a new release the stamp is %q, want %q", now, restarted)
	}

	// The same stamp from kubectl is undone, so it is certlet's field manager that keeps it.
	cluster.Certlet.Stop(t)
	cluster.Kubectl(t, "patch", "deployment", "web", "--namespace="+namespace, "--field-manager=kubectl-rollout", "--type=merge",
		`--patch={"spec": {"template": {"metadata": {"annotations": {"`+certletv1.TLSChangedAnnotation+`": "2030-01-01T00:00:00Z"}}}}}`).Must(t)
	wantWritten(t, flux.sync(t, service), deployment)
	if now := stamp(); now != "" {
		t.Errorf("Flux has left kubectl's stamp %q", now)
	}
}
