package e2e

import (
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/faults"
	"github.com/certlet/certlet/test/harness"
)

const certManagerDependents = `
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: public}
spec: {acme: {server: "https://127.0.0.1:1", privateKeySecretRef: {name: account}}}
---
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: private}
spec: {ca: {secretName: root}}
---
apiVersion: v1
kind: Secret
metadata: {name: root, namespace: cert-manager}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: public}
spec: {secretName: public, dnsNames: [example.com], issuerRef: {kind: ClusterIssuer, name: public}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: private}
spec: {secretName: private, dnsNames: [example.com], issuerRef: {kind: ClusterIssuer, name: private}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gateways.gateway.networking.k8s.io
  annotations: {api-approved.kubernetes.io: unapproved}
spec:
  group: gateway.networking.k8s.io
  scope: Namespaced
  names: {kind: Gateway, plural: gateways}
  versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: gateway.networking.k8s.io/v1beta1
kind: Gateway
metadata: {name: edge, annotations: {cert-manager.io/cluster-issuer: private}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: certificaterequestpolicies.policy.cert-manager.io}
spec:
  group: policy.cert-manager.io
  scope: Cluster
  names: {kind: CertificateRequestPolicy, plural: certificaterequestpolicies}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: policy.cert-manager.io/v1alpha1
kind: CertificateRequestPolicy
metadata: {name: strict}`

// installIdleCertManager installs the real chart and runs none of it, so its webhooks must go.
func installIdleCertManager(t *testing.T, m *harness.CertManager, cluster *harness.Cluster, args ...string) {
	t.Helper()
	m.Helm(t, args...).Must(t)
	webhook := metav1.ObjectMeta{Name: "cert-manager-webhook"}
	cluster.Delete(t, &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: webhook}, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: webhook})
}

func doctorPlansMigration(t *testing.T, k *mockKubelet) {
	const crdName = "certificates.cert-manager.io"
	cluster, certManager := k.cluster, k.cluster.NewCertManager(t)
	user := doctorUser(t, cluster, "migrator", "")
	installIdleCertManager(t, certManager, cluster)
	if out := cluster.CLI(t, "doctor", "--migrate", user).Must(t); !strings.Contains(out, "Nothing would stop working") {
		t.Errorf("with the chart's defaults doctor printed %q", out)
	}

	installIdleCertManager(t, certManager, cluster, "--set=enableCertificateOwnerRef=true,disableAutoApproval=true,global.leaderElection.namespace=default,"+
		"config.ingressShimConfig.defaultIssuerName=corp,cainjector.extraArgs={--namespace=shop}")
	flags := faults.Diagnose(t, cluster, "--migrate", user)
	flags.Want(t, "cert-manager/cert-manager", "warning CarryFlag",
		"-- --enable-certificate-owner-ref=true --default-issuer-name=corp --approve-signers= --cert-manager-lease-namespaces=kube-system,cert-manager,default")
	flags.Want(t, "cert-manager/cert-manager-cainjector", "warning UnsupportedFlag", "--namespace=shop")
	unread := faults.Diagnose(t, cluster, "--migrate", userWithRole(t, cluster, "released-migrator", releasedDoctorRole, ""))
	unread.WantCode(t, 0)
	if !strings.Contains(unread.Notes[0], "get configmaps in cert-manager") {
		t.Errorf("with no right to the configuration file, the notes are %q", unread.Notes)
	}
	_, carried, _ := strings.Cut(flags.Results[0].Findings[0].Fix, "certlet install ")
	cluster.CLI(t, append([]string{"install", "--dry-run"}, strings.Fields(carried)...)...).Must(t)

	installIdleCertManager(t, certManager, cluster, "--set=crds.keep=false")
	// This looks like a fix, and Helm will show below that it is none.
	crd := harness.Update(t, cluster, "", crdName, func(crd *apiextensionsv1.CustomResourceDefinition) {
		crd.Annotations["helm.sh/resource-policy"] = "keep"
	})
	namespace := cluster.Namespace(t)
	harness.Eventually(t, "the webhooks to be forgotten", func() error {
		probe := &cmapi.Issuer{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "probe"}}
		probe.Spec.SelfSigned = &cmapi.SelfSignedIssuer{}
		return cluster.Client.Create(t.Context(), probe, client.DryRunAll)
	})
	cluster.Apply(t, namespace, certManagerDependents)
	owner := harness.Get[cmapi.Certificate](t, cluster, namespace, "private")
	cluster.Create(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: "owned",
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, cmapi.SchemeGroupVersion.WithKind(cmapi.CertificateKind))},
	}})

	plan := faults.Diagnose(t, cluster, "--migrate", user)
	plan.WantCode(t, 2)
	plan.Want(t, namespace+"/public", "failing UnsupportedIssuer", "ACME")
	plan.Want(t, namespace+"/edge", "failing GatewayAnnotation", "gateway.networking.k8s.io/v1beta1")
	plan.Want(t, "strict", "failing ApproverPolicy")
	plan.Want(t, crdName, "failing CRDNotKept", "cert-manager/cert-manager")
	plan.Want(t, namespace+"/owned", "failing OwnedSecret")
	plan.Want(t, "cert-manager/root", "warning CAKeyInNamespace", "ClusterIssuer private")
	if want := 5 + 6; len(plan.Results) != want {
		t.Errorf("want the five objects above and the chart's six CRDs, got %+v", plan.Results)
	}
	faults.Diagnose(t, cluster, "--migrate", doctorUser(t, cluster, "half-migrator", "gateways")).Want(t, "", "unchecked CheckPrevented", "list gateways")

	certManager.Uninstall(t)
	for _, result := range plan.Results {
		if result.Kind == "CustomResourceDefinition" {
			crd.Name = result.Name
			cluster.WaitGone(t, crd)
		}
	}
}

func doctorFindsLeftoverWebhook(t *testing.T, k *mockKubelet) {
	k.cluster.NewCertManager(t).Helm(t, "--set=webhook.url.host=").Must(t)
	diagnosis := faults.Diagnose(t, k.cluster)
	diagnosis.Want(t, "cert-manager-webhook", "failing LeftoverWebhook")

	_, command, _ := strings.Cut(diagnosis.Results[0].Findings[0].Fix, "kubectl ")
	k.cluster.Kubectl(t, strings.Fields(command)...).Must(t)
	if after := faults.Diagnose(t, k.cluster); len(after.Results) > 0 {
		t.Errorf("doctor's command left %+v", after.Results)
	}
}
