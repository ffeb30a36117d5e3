package e2e

import (
	"fmt"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/test/harness"
)

const auditedService = `{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {certlet.dev/serving-secret: tls}}, spec: {ports: [{port: 443}]}}`

func TestAuditBelievesNoOwnerReference(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	namespace := cluster.Namespace(t)
	in := func(objects string) string { return strings.ReplaceAll(objects, "NS", namespace) }
	cluster.Apply(t, namespace, auditedService)
	cluster.Certlet.WantCause(t, "issued", harness.Leaf(t, cluster.WaitReady(t, namespace, "tls")), in("cause Service NS/web; via Certificate NS/tls"))

	// It is dressed as the Service's own, and has its Secret under another name.
	genuine := harness.Get[cmapi.Certificate](t, cluster, namespace, "tls")
	copied := &cmapi.Certificate{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: "copy", Labels: genuine.Labels, Annotations: map[string]string{certletv1.ServingSecretAnnotation: "copy"},
		OwnerReferences: []metav1.OwnerReference{kube.OwnerReference(harness.Get[corev1.Service](t, cluster, namespace, "web"))},
	}, Spec: *genuine.Spec.DeepCopy()}
	copied.Spec.SecretName, copied.Spec.SecretTemplate = "copy", nil
	cluster.Create(t, copied)
	cluster.Certlet.WantCause(t, "issued", harness.Leaf(t, cluster.WaitReady(t, namespace, "copy")), in("cause Certificate NS/copy; unverified Service NS/web"))

	// It names the Service's Certificate as its controller, and asks for another name.
	request, _ := harness.NewRequest(t, namespace, "other", defaultIssuerRef)
	request.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(genuine, cmapi.SchemeGroupVersion.WithKind(cmapi.CertificateKind))}
	cluster.Create(t, request)
	cluster.Certlet.WantCause(t, "signed", awaitSigned(t, cluster, request), in("cause CertificateRequest NS/other; unverified Certificate NS/tls"))
}

func TestPluginAuditNamesWhatACertificateWasMadeFor(t *testing.T) {
	t.Parallel()
	cluster := pluginCluster(t)
	namespace := cluster.Namespace(t)
	cluster.Apply(t, namespace, auditedService)
	cluster.Certlet.WantCause(t, "signed", harness.Leaf(t, cluster.WaitReady(t, namespace, "tls")),
		fmt.Sprintf("cause Service %s/web; via Certificate %[1]s/tls; via CertificateRequest %[1]s/tls-1", namespace))
}

func TestImportAuditNamesTheImport(t *testing.T) {
	t.Parallel()
	i := newImporter(t)
	leaf := harness.Leaf(t, i.start())
	i.Certlet.WantCause(t, "exported", leaf, "cause CertificateImport "+i.namespace+"/shop")
}
