package authority

import (
	"crypto/x509"
	"slices"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

// RootsToPublish lists the roots for a bundle that only certlet writes, and that has held now.
//
// Unlike a target, it keeps no root that another writer has added. It does keep one that the
// CA Secret has lost and the issuer's status still lists: running pods have certificates under it.
func RootsToPublish(issuer Issuer, ca *rotation.IssuingCA, held pki.Certificates) pki.Certificates {
	lost := held.Without(func(root *x509.Certificate) bool {
		return !slices.ContainsFunc(issuer.GetStatus().Roots, func(listed certletv1.RootStatus) bool {
			return listed.Fingerprint == pki.Fingerprint(root)
		})
	})
	return ca.History.Distrusted.Remove(ca.Roots().With(lost...))
}
