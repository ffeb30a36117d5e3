package reissue

import (
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// dueStepOf says how a Secret is behind its issuer. It is nil if a reissue would
// bring nothing, or if cert-manager has a reason of its own for one.
func dueStepOf(crt *cmapi.Certificate, current tlssecret.Content, ca *rotation.IssuingCA) *rotation.DueStep {
	if current.Err != nil || current.Certificate != crt.Name || current.Issuer != crt.Spec.IssuerRef {
		return nil
	}
	// follow-ca: "false" is honoured until the CA signs under another root, and the
	// Secret's root is distrusted or has a distrust request.
	own := current.Chain.Root()
	if crt.Annotations[certletv1.FollowCAAnnotation] == "false" && (!ca.Rejects(own) || own.Equal(ca.Chain.Root())) {
		return nil
	}
	return ca.DueStepOf(current.Leaf(), current.CAs)
}

// rotationOf describes the reissue that would end a lag, which was first seen at since.
func rotationOf(due *rotation.DueStep, current tlssecret.Content, ca *rotation.IssuingCA, since time.Time) rotation.State {
	return rotation.State{Handover: &rotation.Handover{
		Next: ca.Chain.Root(), PublishedAt: since, OldChainEnd: current.Chain.End(),
		Signed: true, // cert-manager stores the new chain as soon as it is asked
		// Only a Switch changes the root. Readers usually got the new root in the issuer's
		// own Trust step, but there was no such step if its CA Secret was lost and a new CA
		// was made.
		SkipTrust: due.Step != rotation.Switch,
	}}
}
