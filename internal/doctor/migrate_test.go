package doctor

import (
	"strings"
	"testing"

	acmev1 "github.com/cert-manager/cert-manager/pkg/apis/acme/v1"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// installation has one Certificate under a ClusterIssuer of type ca, and nothing at risk.
func installation() Installation {
	return Installation{
		Namespace: "cert-manager", ResourceNamespace: "cert-manager",
		Certificates: []Certificate{{Certificate: &cmapi.Certificate{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
			Spec:       cmapi.CertificateSpec{SecretName: "tls", IssuerRef: cmmeta.IssuerReference{Kind: "ClusterIssuer", Name: "main"}},
		}}},
		ClusterIssuers: []cmapi.ClusterIssuer{{
			ObjectMeta: metav1.ObjectMeta{Name: "main"},
			Spec:       cmapi.IssuerSpec{IssuerConfig: cmapi.IssuerConfig{CA: &cmapi.CAIssuer{SecretName: "root"}}},
		}},
		CRDs:     []CRD{{Name: certificateCRD, Release: inShop("cert-manager"), Kept: true}},
		Secrets:  []metav1.PartialObjectMetadata{{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "root"}}},
		Gateways: []metav1.PartialObjectMetadata{{TypeMeta: metav1.TypeMeta{Kind: "Gateway"}}},
	}
}

func TestMigration(t *testing.T) {
	backend := func(config cmapi.IssuerConfig) func(*Installation) {
		return func(in *Installation) { in.ClusterIssuers[0].Spec.IssuerConfig = config }
	}
	issuedBy := func(group, kind string) func(*Installation) {
		return func(in *Installation) {
			in.Certificates[0].Spec.IssuerRef = cmmeta.IssuerReference{Group: group, Kind: kind, Name: "main"}
		}
	}
	asking := func(kind, version, annotation string, served bool) func(*Installation) {
		return func(in *Installation) {
			g := &in.Gateways[0]
			g.Kind, g.APIVersion, g.UID = kind, "gateway.networking.k8s.io/"+version, "1"
			g.Annotations = map[string]string{"cert-manager.io/" + annotation: "main"}
			if served {
				in.Certificates[0].OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(g, g.GroupVersionKind())}
			}
		}
	}
	own := func(in *Installation) {
		in.Secrets[0].OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service"}, {APIVersion: "cert-manager.io/v1", Kind: "Certificate", Name: "web"}}
	}
	for name, c := range map[string]struct {
		plant func(*Installation)
		want  verdict
	}{
		"nothing":          {func(*Installation) {}, want("")},
		"ACME":             {backend(cmapi.IssuerConfig{ACME: &acmev1.ACMEIssuer{}}), want("failing UnsupportedIssuer", "ClusterIssuer main uses ACME")},
		"Vault":            {backend(cmapi.IssuerConfig{Vault: &cmapi.VaultIssuer{}}), want("failing UnsupportedIssuer", "Vault")},
		"Venafi":           {backend(cmapi.IssuerConfig{Venafi: &cmapi.VenafiIssuer{}}), want("failing UnsupportedIssuer", "Venafi")},
		"certlet's issuer": {issuedBy("certlet.dev", "CertletIssuer"), want("")},
		"an external one":  {issuedBy("example.com", "Issuer"), want("warning ExternalIssuer", "--approve-signers")},
		"an Issuer of the same name in another namespace": {func(in *Installation) {
			issuedBy("", "")(in)
			in.Issuers = []cmapi.Issuer{{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "main"}}}
		}, want("warning StuckCertificate", "Issuer main does not exist")},
		"Vault, with no Certificate": {func(in *Installation) {
			backend(cmapi.IssuerConfig{Vault: &cmapi.VaultIssuer{}})(in)
			in.Certificates = nil
		}, want("warning UnsupportedIssuer", "Vault", "istio-csr")},
		"ACME under one name in two namespaces, one with a Certificate": {func(in *Installation) {
			issuedBy("", "")(in)
			for _, namespace := range []string{"shop", "mesh"} {
				in.Issuers = append(in.Issuers, cmapi.Issuer{
					ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "main"},
					Spec:       cmapi.IssuerSpec{IssuerConfig: cmapi.IssuerConfig{ACME: &acmev1.ACMEIssuer{}}},
				})
			}
		}, want("failing UnsupportedIssuer, warning UnsupportedIssuer")},
		"issuers cannot be listed": {func(in *Installation) {
			in.ClusterIssuers, in.Unlisted = nil, map[string]Gap{"ClusterIssuer": {Action: "list clusterissuers"}}
		}, want("unchecked CheckPrevented, unchecked CheckPrevented")},
		"a Gateway with its Certificate":    {asking("Gateway", "v1", "cluster-issuer", true), want("")},
		"a Gateway with none":               {asking("Gateway", "v1", "cluster-issuer", false), want("warning GatewayAnnotation", "would overwrite")},
		"a Gateway before v1":               {asking("Gateway", "v1beta1", "cluster-issuer", true), want("failing GatewayAnnotation", "v1beta1")},
		"a ListenerSet with its own issuer": {asking("ListenerSet", "v1", "cluster-issuer", true), want("")},
		"a ListenerSet with its Gateway's issuer kind": {
			asking("ListenerSet", "v1", "issuer", true), want("failing GatewayAnnotation", "cert-manager.io/issuer-kind=ClusterIssuer"),
		},
		"approver-policy":     {func(in *Installation) { in.Policies = make([]metav1.PartialObjectMetadata, 1) }, want("failing ApproverPolicy")},
		"a CRD of no release": {func(in *Installation) { in.CRDs[0] = CRD{Name: certificateCRD} }, want("warning CRDNotKept")},
		"a CRD of certlet's":  {func(in *Installation) { in.CRDs[0] = CRD{Name: certificateCRD, Certlets: true} }, want("")},
		"an owned Secret":     {own, want("warning OwnedSecret", `"/metadata/ownerReferences/1"`)},
		"an owned Secret, and Helm drops the CRD": {func(in *Installation) {
			own(in)
			in.CRDs[0].Kept = false
		}, want("failing CRDNotKept, failing OwnedSecret", "crds.keep=true")},
		"a pending key": {func(in *Installation) {
			own(in)
			in.Secrets[0].Labels = map[string]string{cmapi.IsNextPrivateKeySecretLabelKey: "true"}
		}, want("")},
		"a CA key in its namespace": {func(in *Installation) {
			in.Secrets[0].Namespace = "cert-manager"
		}, want("warning CAKeyInNamespace", "ClusterIssuer main")},
		"a CA key in a namespace of its own": {func(in *Installation) { in.ResourceNamespace = "shop" }, want("")},
	} {
		t.Run(name, func(t *testing.T) {
			in := installation()
			c.plant(&in)
			c.want.check(t, Migration(in).Results...)
		})
	}
}

func TestMigrationNamesTheResourceNamespace(t *testing.T) {
	for namespace, wanted := range map[string]bool{"cert-manager": false, "pki": true} {
		in := installation()
		in.ResourceNamespace = namespace
		if notes := join(Migration(in).Notes); strings.Contains(notes, "--cluster-resource-namespace="+namespace) != wanted {
			t.Errorf("for %s the notes are %q", namespace, notes)
		}
	}
}
