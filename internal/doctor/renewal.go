package doctor

import (
	"crypto/x509"
	"fmt"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// SecretInUse is a TLS Secret that a pod mounts or that an Ingress, a Gateway or a ListenerSet names.
type SecretInUse struct {
	Secret
	Users []Object
}

func (s *Secret) object() Object { return Object{"Secret", s.Namespace, s.Name} }

// Leaf is the certificate whose private key the Secret holds, or nil.
func (s *Secret) Leaf() *x509.Certificate {
	if chain := s.keyPairChain(); chain != nil {
		return chain[0]
	}
	return nil
}

func (s *Secret) keyPairChain() []*x509.Certificate {
	if i := slices.IndexFunc(s.Chains, func(c Chain) bool { return c.Pairing == KeyMatches }); i >= 0 {
		return s.Chains[i].Certificates
	}
	return nil
}

// checkRenewal finds a Secret that no Certificate or import writes. One that has lost its writer
// is reported at once. One that never had any may be renewed by an operator that doctor does not
// know, and so is reported only when its end is near.
func (j *judge) checkRenewal(s *SecretInUse) []Finding {
	leaf := s.Leaf()
	if leaf == nil || !j.isUnwritten(&s.Secret) {
		return nil
	}
	var users []string
	for _, user := range s.Users {
		users = append(users, user.String())
	}
	left, life := leaf.NotAfter.Sub(j.now), leaf.NotAfter.Sub(leaf.NotBefore)
	ends := "expires"
	if left < 0 {
		ends = "expired"
	}
	f := Finding{
		Reason: NotRenewed, Status: expiryStatus(leaf, j.now), Source: s.object(),
		Cause: fmt.Sprintf("Secret %s is used by %s, and its certificate %s at %s. ", s, list(users), ends, when(leaf.NotAfter, j.now)),
	}
	switch {
	case s.CertificateName != "" && !j.isCopy(&s.Secret):
		f.Cause += fmt.Sprintf("It was issued for Certificate %s, which is gone or now names another Secret, so nothing renews it.", s.CertificateName)
		f.Fix = fmt.Sprintf("Create a Certificate with secretName %s, or move its users to a Secret that has one.", s.Name)
	case s.ImportName != "":
		f.Cause += fmt.Sprintf("It was written by CertificateImport %s, which is gone or now names another Secret, so nothing renews it.", s.ImportName)
		f.Fix = fmt.Sprintf("Create a CertificateImport with secretName %s, or move its users to a Secret that has one.", s.Name)
	case left < min(expiryWarning, life/selfRenewalShare):
		f.Cause += "No Certificate or CertificateImport renews it."
		f.Fix = s.howToReissue()
	default:
		return nil
	}
	return []Finding{f}
}

// isUnwritten is false if a writer may be among the objects that could not be listed.
func (j *judge) isUnwritten(s *Secret) bool {
	_, certificatesHidden := j.Unlisted[cmapi.CertificateKind]
	return !certificatesHidden && (j.ImportsKnown || s.ImportName == "") && j.writers[s.NamespacedName] == nil &&
		!slices.ContainsFunc(j.Imports, func(i certletv1.CertificateImport) bool {
			return i.Namespace == s.Namespace && i.Spec.SecretName == s.Name
		})
}

// isCopy recognises the work of a tool that replicates a Certificate's Secret to other namespaces,
// annotations and all.
func (j *judge) isCopy(s *Secret) bool {
	return slices.ContainsFunc(j.Certificates, func(c Certificate) bool {
		return c.Name == s.CertificateName && c.Namespace != s.Namespace && c.Status.NotAfter != nil && c.Status.NotAfter.Time.Equal(s.Leaf().NotAfter)
	})
}
