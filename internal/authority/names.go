package authority

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
)

// The names of CA Secrets, ties and accepted answers start with these.
const (
	secretPrefix        = "certlet-ca-"
	clusterSecretPrefix = "certlet-cluster-ca-"
	tiePrefix           = "certlet-tie-"
	answerPrefix        = "certlet-signed-"
	clusterAnswerPrefix = "certlet-cluster-signed-"
)

// IsSecretName reports whether name is one that a certlet issuer's CA Secret, tie or accepted answer may have.
func IsSecretName(name string) bool {
	return slices.ContainsFunc([]string{secretPrefix, clusterSecretPrefix, tiePrefix, answerPrefix, clusterAnswerPrefix},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// AnswerName names the Secret in which `certlet ca accept` puts the signed chain.
func AnswerName(issuer Issuer) string {
	if issuer.GetNamespace() == "" {
		return kube.Shortened(clusterAnswerPrefix + issuer.GetName())
	}
	return kube.Shortened(answerPrefix + issuer.GetName())
}

// SecretKey is a fixed function of the issuer's name, so that a restored or
// recreated issuer finds its CA again.
func (s *Store) SecretKey(issuer Issuer) client.ObjectKey {
	if issuer.GetNamespace() == "" {
		return client.ObjectKey{Namespace: s.Namespace, Name: kube.Shortened(clusterSecretPrefix + issuer.GetName())}
	}
	return client.ObjectKey{Namespace: issuer.GetNamespace(), Name: kube.Shortened(secretPrefix + issuer.GetName())}
}

// TieKey names a CertletIssuer's tie.
func TieKey(issuer Issuer) client.ObjectKey {
	return client.ObjectKey{Namespace: issuer.GetNamespace(), Name: kube.Shortened(tiePrefix + issuer.GetName())}
}

// IssuerOf returns the key of an issuer that secret would be the CA Secret of, if there can be one.
func (s *Store) IssuerOf(secret metav1.Object) (issuer client.ObjectKey, ok bool) {
	if name, ok := strings.CutPrefix(secret.GetName(), clusterSecretPrefix); ok {
		return client.ObjectKey{Name: name}, secret.GetNamespace() == s.Namespace
	}
	name, ok := strings.CutPrefix(secret.GetName(), secretPrefix)
	issuer = client.ObjectKey{Namespace: secret.GetNamespace(), Name: cmp.Or(tiedIssuer(secret), name)}
	if s.SecretKey(NewIssuer(issuer)).Name != secret.GetName() {
		issuer.Name = name // the annotation, which is for a shortened name, came with a copy of another issuer's Secret
	}
	return issuer, ok
}
