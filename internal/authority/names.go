package authority

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The names of CA Secrets start with these.
const (
	secretPrefix        = "certlet-ca-"
	clusterSecretPrefix = "certlet-cluster-ca-"
)

// IsSecretName reports whether name is one that a certlet issuer's CA Secret may have.
func IsSecretName(name string) bool {
	return strings.HasPrefix(name, secretPrefix) || strings.HasPrefix(name, clusterSecretPrefix)
}

// SecretKey is a fixed function of the issuer's name, so that a restored or
// recreated issuer finds its CA again.
func (s *Store) SecretKey(issuer Issuer) client.ObjectKey {
	key := client.ObjectKey{Namespace: issuer.GetNamespace(), Name: secretPrefix + issuer.GetName()}
	if key.Namespace == "" {
		key = client.ObjectKey{Namespace: s.Namespace, Name: clusterSecretPrefix + issuer.GetName()}
	}
	if len(key.Name) > validation.DNS1123SubdomainMaxLength {
		sum := sha256.Sum256([]byte(key.Name))
		key.Name = fmt.Sprintf("%s-%x", strings.TrimRight(key.Name[:200], ".-"), sum[:16])
	}
	return key
}

// IssuerOf returns the key of an issuer whose CA Secret has that key, if there can be one.
func (s *Store) IssuerOf(secret client.ObjectKey) (issuer client.ObjectKey, ok bool) {
	if name, ok := strings.CutPrefix(secret.Name, clusterSecretPrefix); ok {
		return client.ObjectKey{Name: name}, secret.Namespace == s.Namespace
	}
	name, ok := strings.CutPrefix(secret.Name, secretPrefix)
	return client.ObjectKey{Namespace: secret.Namespace, Name: name}, ok
}
