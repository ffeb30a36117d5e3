//go:build upgrade

package upgrade

import (
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// The kinds of certlet's own issuers.
const (
	namespaced  = certletv1.IssuerKind
	clusterWide = certletv1.ClusterIssuerKind
)

var (
	defaultIssuer       = cmmeta.IssuerReference{Group: certletv1.Group, Kind: clusterWide, Name: certletv1.DefaultIssuerName}
	defaultIssuerSecret = client.ObjectKey{Namespace: "certlet", Name: "certlet-cluster-ca-default"}
)

// createIssuer creates an issuer of any kind. spec is YAML.
func (s *scenario) createIssuer(group, kind, name, spec string) cmmeta.IssuerReference {
	s.t.Helper()
	s.Apply(s.t, s.namespace, fmt.Sprintf("{apiVersion: %s/v1, kind: %s, metadata: {name: %s}, spec: %s}", group, kind, name, spec))
	return cmmeta.IssuerReference{Group: group, Kind: kind, Name: name}
}

func (s *scenario) selfSignedIssuer() cmmeta.IssuerReference {
	s.t.Helper()
	return s.createIssuer("cert-manager.io", cmapi.IssuerKind, "self-signed", "{selfSigned: {}}")
}

// caIssuer creates a CA's Certificate under parent, and an Issuer of the same name that signs with it.
func (s *scenario) caIssuer(name string, parent cmmeta.IssuerReference) cmmeta.IssuerReference {
	s.t.Helper()
	s.issue(name, parent, func(spec *cmapi.CertificateSpec) { spec.IsCA, spec.CommonName, spec.DNSNames = true, name, nil })
	return s.createIssuer("cert-manager.io", cmapi.IssuerKind, name, "{ca: {secretName: "+name+"}}")
}

// certletIssuer is named after the namespace, so that a cluster-wide one is the scenario's own too.
func (s *scenario) certletIssuer(kind, spec string) cmmeta.IssuerReference {
	s.t.Helper()
	return s.createIssuer(certletv1.Group, kind, s.namespace, spec)
}

// Each issuer keeps its leaf, and after the upgrade each CA signs under the root that it had.
func everyIssuerType(s *scenario) {
	clusterCA := client.ObjectKey{Namespace: "cert-manager", Name: s.namespace}
	s.Create(s.t, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: clusterCA.Namespace, Name: clusterCA.Name},
		Data:       harness.NewCA(s.t, "kept by hand", 365*24*time.Hour).Data(),
	})
	selfSigned := s.selfSignedIssuer()
	root := s.caIssuer("root", selfSigned)
	cas := map[string]cmmeta.IssuerReference{
		"ca":           root,
		"intermediate": s.caIssuer("middle", root),
		"cluster-ca":   s.createIssuer("cert-manager.io", cmapi.ClusterIssuerKind, s.namespace+"-ca", "{ca: {secretName: "+clusterCA.Name+"}}"),
		"certlet":      s.certletIssuer(namespaced, "{root: {commonName: shop, duration: 8760h, keyAlgorithm: Ed25519}, allow: {dnsNames: ['*.{namespace}.svc']}}"),
		"default":      defaultIssuer,
	}
	s.issue("self-signed", selfSigned)
	s.issue("cluster-self-signed", s.createIssuer("cert-manager.io", cmapi.ClusterIssuerKind, s.namespace+"-self-signed", "{selfSigned: {}}"))
	s.serve("self-signed", serverLag)
	s.serve("cluster-self-signed", serverLag)
	roots := map[string][]byte{}
	for name, issuer := range cas {
		roots[name] = s.issue(name, issuer).Data["ca.crt"]
		s.serve(name, serverLag)
	}
	// A literalSubject takes the request path, and so leaves an answered CertificateRequest.
	s.issue("requested", root, func(spec *cmapi.CertificateSpec) { spec.LiteralSubject = "O=shop" })

	s.upgrade()

	for name, issuer := range cas {
		if err := harness.Verify(s.issue(name+"-later", issuer).Data["tls.crt"], roots[name], ""); err != nil {
			s.t.Errorf("%s %s no longer signs under its root: %v", issuer.Kind, issuer.Name, err)
		}
	}
	// With the release's owner reference, a backup of the CA Secret would be collected when it is restored.
	harness.Await(s.t, s.Cluster, s.namespace, "certlet-ca-"+s.namespace, func(ca *corev1.Secret) error {
		if len(ca.OwnerReferences) > 0 || ca.Annotations[certletv1.TiedToAnnotation] == "" {
			return fmt.Errorf("it has the owners %v and the annotations %v", ca.OwnerReferences, ca.Annotations)
		}
		return nil
	})
	harness.Await(s.t, s.Cluster, s.namespace, s.namespace, func(issuer *certletv1.CertletIssuer) error {
		if issuer.Status.ObservedGeneration != issuer.Generation {
			return fmt.Errorf("generation %d is observed as %d", issuer.Generation, issuer.Status.ObservedGeneration)
		}
		return nil
	})
	s.finishUntouched(clusterCA, defaultIssuerSecret)
}
