// Package importsource is the contract between the CertificateImport controller
// and an outside store of certificates, such as ACM.
package importsource

import (
	"context"
	"crypto"
	"time"

	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// Source is one certificate in an outside store. Its methods change nothing there. Their errors are *problem.Problem, and
// hold neither secrets nor anything that differs from one attempt to the next, such as a request ID.
type Source interface {
	// Current returns the certificate that the source holds now, without touching its key.
	Current(ctx context.Context) (Published, error)
	// Export returns the certificate with this ID and its private key.
	Export(ctx context.Context, id string) (Published, crypto.Signer, error)
}

// Store is an outside store of certificates. In each method, credentials is nil if the import may, and must, use the
// controller's own identity.
type Store interface {
	// Turn books one poll within the store's request quota, and returns when it may begin. It makes no call.
	Turn(imp *certletv1.CertificateImport, credentials *corev1.Secret, now time.Time) time.Time
	// Open returns the Source that an import names.
	Open(ctx context.Context, imp *certletv1.CertificateImport, credentials *corev1.Secret) (Source, error)
}

// Published is the public half of a certificate, as its source gave it. The controller
// checks all of it.
type Published struct {
	// ID is the source's name for the certificate, which stays the same across renewals.
	ID string
	// Leaf is the certificate, in PEM.
	Leaf []byte
	// Chain is its issuers, in PEM and in any order. It may be empty.
	Chain []byte
	// Name, if set, is the domain name that the certificate was selected by, and so must list.
	Name string
}
