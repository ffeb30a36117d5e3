package certificate

import (
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// inputs is all that the decisions about one Certificate rest on, apart from its readers.
type inputs struct {
	crt     *cmapi.Certificate
	current tlssecret.Content
	// ca is the issuing CA. It is nil for a selfSigned or third-party issuer, and for a
	// Certificate whose own Secret holds one of the CAs above it.
	ca  *rotation.IssuingCA
	now time.Time

	// history is the Secret's root history with the distrusts that it has yet to record.
	history rotation.RootHistory
	// distrusting tells that the current root is distrusted, or has a distrust request.
	distrusting bool

	// trigger is nil unless a new certificate is due. mismatch tells that this
	// is because the Secret is not what the spec asks for.
	trigger  *trigger
	mismatch bool
}

func newInputs(crt *cmapi.Certificate, stored tlssecret.Content, ca *rotation.IssuingCA, d distrusts, now time.Time) inputs {
	in := inputs{crt: crt, current: alignedWith(ca, stored, now), ca: ca, now: now}
	in.history = d.recordedIn(in.current, now)
	in.distrusting = d.with(in.history).Rejects(in.current.Root)
	in.trigger = specMismatch(in.current, crt)
	if in.mismatch = in.trigger != nil; !in.mismatch {
		in.trigger = in.due()
	}
	return in
}

// alignedWith corrects a Secret's chain and root history from what is known of its
// issuing CA, which may be nil.
func alignedWith(ca *rotation.IssuingCA, c tlssecret.Content, now time.Time) tlssecret.Content {
	if ca == nil || c.Chain == nil {
		return c
	}
	if c.Under(ca.Chain) {
		// If an old root in ca.crt has signed the CA's top certificate, the chain that was
		// built from the Secret goes on to that old root. Cut it where the CA's own chain
		// ends.
		c.Chain, c.Root = c.Chain[:1+len(ca.Chain)], ca.Chain.Root()
	}
	if c.Issuance == nil && c.Anchored && !c.SelfSigned {
		// cert-manager wrote this Secret, and ca.crt is the only root history that it keeps.
		for _, root := range c.CAs {
			c.History = c.History.Switched(root, c.Root, now)
		}
	}
	return c
}
