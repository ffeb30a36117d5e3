// Package podcert is how certlet's issuers appear in Kubernetes' own certificates API:
// their names as signers, those of their ClusterTrustBundles, and the dates of
// a pod's certificate.
package podcert

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
)

const (
	clusterSignerPrefix = "certletclusterissuers." + certletv1.Group + "/"
	signerPrefix        = "certletissuers." + certletv1.Group + "/"
	recordPrefix        = "certlet-pod-record-"
)

// SignerName names an issuer as a signer. A key with no namespace is a cluster issuer's.
func SignerName(issuer client.ObjectKey) string {
	if issuer.Namespace == "" {
		return clusterSignerPrefix + issuer.Name
	}
	return signerPrefix + issuer.Namespace + "." + issuer.Name
}

// IsCertlets reports whether signerName is in one of certlet's two domains, even if it names no issuer.
func IsCertlets(signerName string) bool {
	return strings.HasPrefix(signerName, clusterSignerPrefix) || strings.HasPrefix(signerName, signerPrefix)
}

// IssuerOf is the reverse of SignerName. It reports whether signerName is of that form.
func IssuerOf(signerName string) (issuer client.ObjectKey, ok bool) {
	if name, ok := strings.CutPrefix(signerName, clusterSignerPrefix); ok {
		return client.ObjectKey{Name: name}, true
	}
	path, ok := strings.CutPrefix(signerName, signerPrefix)
	namespace, name, _ := strings.Cut(path, ".") // a namespace has no dots
	return client.ObjectKey{Namespace: namespace, Name: name}, ok && namespace != "" && name != ""
}

// BundleName names the ClusterTrustBundle of a cluster issuer. The API server wants the
// signer's name at its start, with a colon for the slash.
func BundleName(clusterIssuer string) string {
	return strings.Replace(clusterSignerPrefix, "/", ":", 1) + clusterIssuer + ":roots"
}

// RecordName names the Secret, in certlet's namespace, that records a signer's outstanding certificates.
func RecordName(signerName string) string {
	sum := sha256.Sum256([]byte(signerName))
	return recordPrefix + hex.EncodeToString(sum[:16])
}

// IsRecordName reports whether name is one that RecordName may give.
func IsRecordName(name string) bool { return strings.HasPrefix(name, recordPrefix) }
