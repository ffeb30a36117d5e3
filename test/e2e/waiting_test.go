package e2e

import (
	"context"
	"fmt"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/test/harness"
)

func TestWaitForAnIssuerNeverReadsAsFailed(t *testing.T) {
	t.Parallel()
	const selfSigned = "{apiVersion: cert-manager.io/v1, kind: %s, metadata: {name: $NAMESPACE}, spec: {selfSigned: {}}}"
	const certlet = "{apiVersion: certlet.dev/v1, kind: %s, metadata: {name: $NAMESPACE}}"
	for name, test := range map[string]struct {
		cluster               func(*testing.T) *harness.Cluster
		group, kind, manifest string
	}{
		"Issuer":                      {shared, "", "Issuer", selfSigned},
		"ClusterIssuer":               {shared, "", "ClusterIssuer", selfSigned},
		"CertletIssuer":               {shared, "certlet.dev", "CertletIssuer", certlet},
		"CertletClusterIssuer":        {shared, "certlet.dev", "CertletClusterIssuer", certlet},
		"Issuer, by request":          {requestCluster, "", "Issuer", selfSigned},
		"CertletIssuer, by request":   {requestCluster, "certlet.dev", "CertletIssuer", certlet},
		"a third party's, by request": {requestCluster, "vendor.test", "VendorIssuer", "{apiVersion: vendor.test/v1, kind: %s, metadata: {name: $NAMESPACE}}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := test.cluster(t)
			namespace := c.Namespace(t)
			ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
			defer cancel()
			versions, err := c.Client.Watch(ctx, &cmapi.CertificateList{}, client.InNamespace(namespace))
			harness.Must(t, err)
			defer versions.Stop()
			c.Create(t, serviceCertificate(namespace, "app", cmmeta.IssuerReference{Group: test.group, Kind: test.kind, Name: namespace}))
			awaitUnready(t, c, namespace, "app")
			c.Apply(t, namespace, fmt.Sprintf(test.manifest, test.kind))

			for event := range versions.ResultChan() {
				crt, ok := event.Object.(*cmapi.Certificate)
				switch {
				case !ok:
					t.Fatalf("the watch failed: %v", event.Object)
				case harness.Ready(crt) == nil:
					return
				case len(crt.Status.Conditions) > 0 && !certstatus.Issuing(crt):
					t.Fatalf("Argo CD would call it Degraded: %+v", crt.Status.Conditions)
				}
			}
			t.Fatal("it was never Ready")
		})
	}
}
