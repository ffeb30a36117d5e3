package authority

import (
	"slices"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// This file reads an issuer's status for a command, which has no access to the CA Secret.

// SigningRoot is the fingerprint that the status shows, or empty.
func SigningRoot(status *certletv1.IssuerStatus) string {
	for _, root := range status.Roots {
		if root.State == certletv1.RootSigning {
			return root.Fingerprint
		}
	}
	return ""
}

// CannotLeaveRoot reports whether an issuer signs with a supplied CA, and has no other root to move to.
func CannotLeaveRoot(issuer Issuer) bool {
	status := issuer.GetStatus()
	return issuer.GetSpec().CA != nil && status.CA != nil &&
		!slices.ContainsFunc(status.Roots, func(root certletv1.RootStatus) bool { return root.State == certletv1.RootNext })
}
