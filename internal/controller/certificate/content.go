package certificate

import (
	"errors"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/utils/ptr"

	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

// unreadable says why c is no key pair, in cert-manager's reasons, or is nil.
func unreadable(c tlssecret.Content) *problem.Problem {
	reason := "InvalidKeyPair"
	switch {
	case c.Err == nil:
		return nil
	case errors.Is(c.Err, tlssecret.ErrMissing):
		return problem.New(certstatus.ReasonDoesNotExist, "Issuing certificate as Secret does not exist")
	case errors.Is(c.Err, pki.ErrEmpty):
		reason = "MissingData"
	}
	return problem.New(reason, "The Secret holds no usable key pair: %v", c.Err)
}

// revisionOf counts the issuances so far. The Secret's revision can be ahead of the
// status's: the Secret is written first, and a restore from backup drops the status.
func revisionOf(c tlssecret.Content, crt *cmapi.Certificate) int {
	revision := statusRevision(crt)
	if c.Issuance != nil {
		return max(revision, c.Issuance.Revision)
	}
	return revision
}

func statusRevision(crt *cmapi.Certificate) int {
	return ptr.Deref(crt.Status.Revision, 0)
}

// wasOverwritten reports whether a writer other than certlet or cert-manager replaced
// the certificate: the issuance record is for another serial. If cert-manager had issued
// the new one, status.revision would be higher than the record's.
func wasOverwritten(c tlssecret.Content, crt *cmapi.Certificate) bool {
	return c.Issuance != nil && c.CurrentIssuance() == nil && c.Issuance.Revision >= statusRevision(crt)
}
