package reissue

import (
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// lagOf says how a Secret is behind its issuer. It is nil if a reissue would
// bring nothing, or if cert-manager has a reason of its own for one.
func lagOf(crt *cmapi.Certificate, current tlssecret.Content, ca *rotation.IssuingCA) *rotation.Lag {
	if current.Err != nil || current.Certificate != crt.Name || current.Issuer != crt.Spec.IssuerRef {
		return nil
	}
	// follow-ca: "false" is honoured until the CA signs under another root, and the
	// Secret's root is distrusted or has a distrust request.
	own := current.Chain.Root()
	if crt.Annotations[certletv1.FollowCAAnnotation] == "false" && (!ca.Rejects(own) || own.Equal(ca.Chain.Root())) {
		return nil
	}
	return ca.LagOf(current.Leaf(), current.CAs)
}

// rotationOf describes the reissue that would end a lag, which was first seen at since.
func rotationOf(lag *rotation.Lag, current tlssecret.Content, ca *rotation.IssuingCA, since time.Time) rotation.State {
	return rotation.State{Handover: &rotation.Handover{
		Next: ca.Chain.Root(), Published: since, OldChainEnd: current.Chain.End(),
		Signed: true, // cert-manager stores the new chain as soon as it is asked
		// Only a Switch changes the root. Readers usually got the new root in the issuer's
		// own Trust step, but there was no such step if its CA Secret was lost and a new CA
		// was made.
		SkipTrust: lag.Step != rotation.Switch,
	}}
}
