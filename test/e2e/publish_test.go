package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"software.sslmate.com/src/go-pkcs12"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// The slower cases, and those of rotations, are in test/stress.
func TestPublishFollowsNamespacesAndTheSpec(t *testing.T) {
	t.Parallel()
	c := shared(t)
	first, second := c.Namespace(t), c.Namespace(t)
	name, labels := first, map[string]string{"trusts": first}
	label := func(namespace string, labels map[string]string) {
		harness.Update(t, c, "", namespace, func(n *corev1.Namespace) { n.Labels = labels })
	}
	edit := func(change func(*certletv1.IssuerSpec)) {
		harness.Update(t, c, "", name, func(issuer *certletv1.CertletClusterIssuer) { change(&issuer.Spec) })
	}
	label(first, labels)
	c.CreatePublisher(t, name, certletv1.Publish{ConfigMap: "corp-ca", NamespaceSelector: &metav1.LabelSelector{MatchLabels: labels}, PKCS12: true})

	original := c.AwaitPublished(t, name, first)
	stored, err := pkcs12.DecodeTrustStore(original.BinaryData["truststore.p12"], "")
	if root := harness.Roots(t, []byte(original.Data["ca.crt"]))[0]; err != nil || len(stored) != 1 || !stored[0].Equal(root) {
		t.Errorf("the truststore has %d roots, want that of ca.crt: %v", len(stored), err)
	}
	harness.Must(t, c.CertletWrites(t).In(second).AtMost(0))
	label(second, labels)
	other := c.AwaitPublished(t, name, second)
	label(second, nil)
	c.WaitGone(t, other)

	for what, spoil := range map[string]func(*corev1.ConfigMap){
		"another's root": func(m *corev1.ConfigMap) {
			m.Data["ca.crt"] += string(harness.NewCA(t, "other", harness.Patience).CertPEM)
		},
		"the truststore": func(m *corev1.ConfigMap) { m.BinaryData["truststore.p12"] = []byte("damaged") },
		"immutable":      func(m *corev1.ConfigMap) { m.Data, m.Immutable = nil, new(true) },
		"replaced":       func(m *corev1.ConfigMap) { m.Data, m.Labels, m.Annotations, m.OwnerReferences = nil, nil, nil, nil },
	} {
		harness.Update(t, c, first, "corp-ca", spoil)
		harness.Await(t, c, first, "corp-ca", func(m *corev1.ConfigMap) error {
			if m.Data["ca.crt"] != original.Data["ca.crt"] || !slices.Equal(m.BinaryData["truststore.p12"], original.BinaryData["truststore.p12"]) {
				return fmt.Errorf("it is not repaired: %s", what)
			}
			return nil
		})
	}
	c.Delete(t, original)
	c.AwaitPublished(t, name, first)

	edit(func(spec *certletv1.IssuerSpec) { spec.Publish.ConfigMap, spec.Publish.PKCS12 = "renamed", false })
	renamed := c.AwaitPublished(t, name, first)
	if renamed.BinaryData != nil {
		t.Error("it has a truststore that is not asked for")
	}
	c.WaitGone(t, original)
	edit(func(spec *certletv1.IssuerSpec) { spec.Publish = nil })
	c.WaitGone(t, renamed)
}

func TestPublishIsRefusedWhereItCannotWork(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	publishing := func(name string) certletv1.IssuerSpec {
		return certletv1.IssuerSpec{Publish: &certletv1.Publish{ConfigMap: name, NamespaceSelector: harness.SelectorOf(namespace)}}
	}
	for want, err := range map[string]error{
		"only a CertletClusterIssuer": c.Client.Create(t.Context(), &certletv1.CertletIssuer{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "own"}, Spec: publishing("roots")}),
		"choose another name":         c.Client.Create(t.Context(), &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Spec: publishing("kube-root-ca.crt")}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestAllowedSubjects(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, `
apiVersion: certlet.dev/v1
kind: CertletClusterIssuer
metadata: {name: $NAMESPACE}
spec: {allow: {dnsNames: ["*.{namespace}.svc"], subject: {organizations: [Example Corp], organizationalUnits: ["ns:{namespace}"]}}}`)
	ask := func(name string, subject *cmapi.X509Subject, literal string) {
		crt := harness.NewCertificate(namespace, name)
		crt.Spec.IssuerRef = cmmeta.IssuerReference{Group: certletv1.Group, Kind: certletv1.ClusterIssuerKind, Name: namespace}
		crt.Spec.Subject, crt.Spec.LiteralSubject = subject, literal
		c.Create(t, crt)
	}
	ask("fields", &cmapi.X509Subject{Organizations: []string{"Example Corp"}, OrganizationalUnits: []string{"ns:" + namespace}}, "")
	ask("literal", nil, "O=Example Corp,OU=ns:"+namespace)
	ask("group", &cmapi.X509Subject{Organizations: []string{"Example Corp", "system:masters"}}, "")

	for name, want := range map[string]string{"fields": "Example Corp", "literal": "ns:" + namespace} {
		if got := harness.Leaf(t, c.WaitReady(t, namespace, name)).Subject.Names; len(got) != 2 || got[0].Value != want {
			t.Errorf("%s has the subject %v, want two attributes that begin with %q", name, got, want)
		}
	}
	harness.Await(t, c, namespace, "group", func(crt *cmapi.Certificate) error {
		if text := fmt.Sprint(crt.Status.Conditions); !strings.Contains(text, `"system:masters" is not allowed`) || !strings.Contains(text, "allow.subject.organizations") {
			return fmt.Errorf("its conditions are %s", text)
		}
		return nil
	})
}
