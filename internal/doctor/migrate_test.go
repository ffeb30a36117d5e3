package doctor

import (
	"strings"
	"testing"

	acmev1 "github.com/cert-manager/cert-manager/pkg/apis/acme/v1"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/test/harness"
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

func TestMigrationWithNoCertManager(t *testing.T) {
	in := installation()
	in.Absent, in.CRDs[0], in.Secrets[0].Namespace = true, CRD{Name: certificateCRD}, "cert-manager"
	report := Migration(in)
	if len(report.Results) > 0 || join(report.Notes) != "cert-manager is not installed, so there is nothing to migrate." {
		t.Errorf("got %+v", report)
	}
}

func TestMigrationOfFlags(t *testing.T) {
	const (
		carry, lost = "warning CarryFlag", "warning UnsupportedFlag"
		command     = "certlet install --mode auto "
	)
	for name, c := range map[string]struct {
		controller, file, injector, certlet string
		want                                verdict
	}{
		"the chart's defaults": {
			controller: "--v=2 --cluster-resource-namespace=$(POD_NAMESPACE) --leader-election-namespace=kube-system --max-concurrent-challenges=60",
			injector:   "--leader-election-namespace=kube-system", want: want(""),
		},
		"defaults that are spelt out": {controller: "--enable-certificate-owner-ref=False --certificate-request-minimum-backoff-duration 60m", want: want("")},
		"flags of the same name": {
			controller: "--cluster-resource-namespace pki --enable-certificate-owner-ref --default-issuer-name=a --default-issuer-kind=B --default-issuer-group=c " +
				"--certificate-request-minimum-backoff-duration=5m --certificate-request-maximum-backoff-duration=1h",
			want: want(carry, command+"-- --cluster-resource-namespace=pki --enable-certificate-owner-ref=true --default-issuer-name=a --default-issuer-kind=B "+
				"--default-issuer-group=c --certificate-request-minimum-backoff-duration=5m --certificate-request-maximum-backoff-duration=1h"),
		},
		"flags of another name": {
			controller: "--namespace=shop --controllers -certificaterequests-approver --leader-election-namespace=a", injector: "--leader-election-namespace=b",
			want: want(carry, command+"--namespaces=shop -- --approve-signers= --cert-manager-lease-namespaces=kube-system,cert-manager,a,b"),
		},
		"certlet has them already": {
			controller: "--default-issuer-name=a --namespace=shop --controllers=*,-certificaterequests-approver --leader-election-namespace=a",
			certlet:    "--default-issuer-name=a --namespaces=shop --approve-signers= --cert-manager-lease-namespaces=a", want: want(""),
		},
		"a file, which a flag overrides": {
			controller: "--default-issuer-name=flag", file: "{enableCertificateOwnerRef: true, ingressShimConfig: {defaultIssuerName: file}}",
			want: want(carry, "-- --enable-certificate-owner-ref=true --default-issuer-name=flag"),
		},
		"a file with no counterpart": {
			file: "{gatewayAPI: {extraProtocols: [A, B]}, featureGates: {ServerSideApply: true, UseCertificateRequestBasicConstraints: true}}",
			want: want(lost+", "+lost, "--gateway-api-extra-protocols=A,B", "--feature-gates=UseCertificateRequestBasicConstraints=true"),
		},
		"a controller that is off": {controller: "--controllers=* --controllers=-ingress-shim", want: want(lost, "--controllers=*,-ingress-shim")},
		"cainjector":               {injector: "--namespace=shop --enable-apiservices-injectable=false", want: want(lost+", "+lost, "every annotated object")},
	} {
		t.Run(name, func(t *testing.T) {
			flags := func(args string) install.Flags { return install.ParseFlags(strings.Fields(args), "cert-manager") }
			in := installation()
			in.Controller, in.Injector, in.Certlet = &Component{Flags: flags(c.controller)}, &Component{Flags: flags(c.injector)}, flags(c.certlet)
			harness.Must(t, in.Controller.AddConfiguration([]byte(c.file)))
			c.want.check(t, Migration(in).Results...)
		})
	}
}
