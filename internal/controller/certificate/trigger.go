package certificate

import (
	"cmp"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

// trigger is why a new certificate is due. Its reason and message are shown in the status.
type trigger struct {
	*problem.Problem
	kind triggerKind
}

// triggerKind sets apart the triggers that are acted on in a way of their own.
type triggerKind int

const (
	ordinary triggerKind = iota
	// issuerOrOwnerChanged is for a Secret that was issued by another issuer, or for another
	// Certificate. A user's edit causes it, so its handover waits for the Secret's own
	// readers only, and not for the other leaves under the old root.
	issuerOrOwnerChanged
	// caChanged is for a Secret whose issuing CA signs with a new key. All of that CA's
	// leaves are due at once, so their reissues are paced.
	caChanged
	// hasty is a scheduled renewal of a certificate that is still young. Those are rationed.
	hasty
)

func because(kind triggerKind, reason, format string, args ...any) *trigger {
	return &trigger{problem.New(reason, format, args...), kind}
}

// specMismatch says why c is not what crt asks for, or is nil. The order and the
// reasons are cert-manager's.
func specMismatch(c tlssecret.Content, crt *cmapi.Certificate) *trigger {
	if c.Err != nil {
		return &trigger{Problem: unreadable(c)}
	}
	if isTemporary(c) {
		return because(issuerOrOwnerChanged, reasonIncorrectIssuer, "The Secret holds a temporary certificate")
	}
	if !sameIssuer(c.Issuer, crt.Spec.IssuerRef) {
		return because(issuerOrOwnerChanged, reasonIncorrectIssuer, "The Secret was issued by %s, and the spec names %s", issuerref.String(c.Issuer), issuerref.String(crt.Spec.IssuerRef))
	}
	if c.Certificate != "" && c.Certificate != crt.Name {
		return because(issuerOrOwnerChanged, reasonIncorrectCertificate, "The Secret was issued for Certificate %q", c.Certificate)
	}
	if fields := cmpki.PrivateKeyMatchesSpec(c.Key, crt.Spec); len(fields) > 0 {
		return because(ordinary, reasonSecretMismatch, "The private key does not match %s", strings.Join(fields, ", "))
	}
	if wasOverwritten(c, crt) {
		return because(ordinary, reasonSecretMismatch, "Something else replaced the certificate in the Secret")
	}
	reason, record := reasonSecretMismatch, c.CurrentIssuance()
	if record != nil {
		reason = "RequestChanged"
	}
	if fields := differingNames(c.Chain.Leaf(), crt.Spec); len(fields) > 0 {
		return because(ordinary, reason, "The certificate does not match %s", strings.Join(fields, ", "))
	}
	if record != nil && record.SpecDigest != specDigest(&crt.Spec) {
		return because(ordinary, reason, "The spec has changed since the certificate was issued")
	}
	return nil
}

// due says why a certificate that matches its spec is to be replaced, or is nil.
func (in inputs) due() *trigger {
	c := in.current
	if issuing(in.crt, c) {
		asked := certstatus.Condition(in.crt, cmapi.CertificateConditionIssuing)
		t := &trigger{Problem: &problem.Problem{Reason: cmp.Or(asked.Reason, "ManuallyTriggered"), Message: asked.Message}}
		if asked.Reason == reasonCAChanged {
			t.kind = caChanged // an earlier pass began it, and it keeps to the pace of the Switch
		}
		return t
	}
	if in.distrusted() {
		return because(ordinary, reasonDistrusted, "Its root %s is distrusted", pki.ShortFingerprint(c.Root))
	}
	renewal, _ := renewalTime(c, &in.crt.Spec)
	if !renewal.IsZero() && !in.now.Before(renewal) {
		kind := ordinary
		if in.now.Before(youngUntil(c)) {
			kind = hasty
		}
		return because(kind, "Renewing", "Renewing certificate as renewal was scheduled at %s", renewal.UTC().Format(time.RFC3339))
	}
	return in.dueToCA()
}

// dueToCA says what has become of the certificate's CA that calls for a new certificate, or is nil.
func (in inputs) dueToCA() *trigger {
	c := in.current
	if in.signedByPresentCA() {
		return nil
	}
	if in.ca != nil && in.crt.Annotations[certletv1.FollowCAAnnotation] != "false" {
		return because(caChanged, reasonCAChanged, "The issuer signs with another CA now")
	}
	if renewal, _ := renewalTime(c, &in.crt.Spec); !renewal.IsZero() && !pki.Expired(c.Leaf(), in.now) && !in.now.Before(c.Chain.End()) {
		return because(ordinary, reasonExpired, "The certificate's CA has expired")
	}
	return nil
}

// distrusted reports whether the current root is distrusted or has a distrust request,
// and a new certificate might be under another root.
func (in inputs) distrusted() bool {
	if in.ca == nil {
		// What a third party signs under is known only from its answer.
		return in.current.SelfSigned && in.distrusting || in.history.Distrusted.Has(in.current.Root)
	}
	return in.distrusting && !in.signedByPresentCA()
}

// signedByPresentCA reports whether the leaf is on the issuing CA's chain, or can be put on it.
// A CA that is renewed with the same key may have gained a constraint that the leaf breaks.
func (in inputs) signedByPresentCA() bool {
	leaf := in.current.Leaf()
	return in.ca != nil && in.ca.Signed(leaf) && (in.current.Under(in.ca.Chain) || in.ca.Chain.Over(leaf).CheckConstraints(usagesOf(in.crt)) == nil)
}
