package reissue

import (
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/tlssecret"
)

// facts is what a pass has read about one Certificate.
type facts struct {
	crt     *cmapi.Certificate
	current tlssecret.Content
	// signer and ca are nil unless the issuer is a certlet issuer that can sign.
	signer *signer.Signer
	ca     *rotation.IssuingCA
	// told is what CAs have decided of roots.
	told rotation.Distrusts
}

// dueStep says how the Secret is behind its issuer. It is nil if a reissue would
// bring nothing, or if cert-manager has a reason of its own for one.
func (f facts) dueStep() *rotation.DueStep {
	crt, current, ca, told := f.crt, f.current, f.ca, f.told
	if current.Err != nil || current.Certificate != crt.Name || current.Issuer != crt.Spec.IssuerRef {
		return nil
	}
	if ca != nil && crt.Annotations[certletv1.FollowCAAnnotation] != "false" {
		return ca.DueStepOf(pki.Certificates{current.Leaf()}.With(current.Certificates()...), current.CAs)
	}
	// A distrust also reaches a Certificate that has opted out of following its CA, or is
	// under an intermediate whose `ca` Issuer is cert-manager's.
	if own := current.Root; told.Rejects(own) && (ca == nil || !own.Equal(ca.Chain.Root())) {
		return &rotation.DueStep{Step: rotation.Switch, Why: "root " + pki.ShortFingerprint(own) + " is being distrusted"}
	}
	if i := slices.IndexFunc(current.CAs, told.Distrusted.Has); i >= 0 {
		return &rotation.DueStep{Step: rotation.Retire, Why: "ca.crt still holds root " + pki.ShortFingerprint(current.CAs[i])}
	}
	return nil
}

// distrusting reports whether a distrust depends on the Secret's reissue, which then does not wait for a turn.
func (f facts) distrusting() bool {
	return slices.ContainsFunc(f.current.CAs.With(f.current.Root), f.told.Rejects)
}

// wantedRoots is what the Secret's ca.crt should hold, or nil if that is not known.
func (f facts) wantedRoots() pki.Certificates {
	if f.ca == nil {
		return nil
	}
	return f.ca.Roots()
}

// warnings lists the problems that a Certificate's conditions would show if they were not
// cert-manager's. Entries may be nil.
func (f facts) warnings() []*problem.Problem {
	crt, current := f.crt, f.current
	var problems []*problem.Problem
	if crt.Annotations[certletv1.DistrustAnnotation] != "" {
		problems = append(problems, problem.New(rotation.ReasonDistrustNotApplied,
			"%s does nothing on a Certificate that cert-manager issues; for the root of a certlet issuer, run `certlet distrust`", certletv1.DistrustAnnotation))
	}
	if current.Err != nil || current.Certificate != crt.Name {
		return problems
	}
	if f.told.Distrusted.Has(current.Root) {
		problems = append(problems, problem.New(signer.ReasonDistrusted,
			"The certificate cannot be used, whatever cert-manager's Ready condition says: its root %s is distrusted, and it has not been reissued", pki.ShortFingerprint(current.Root)))
	}
	if f.signer != nil && current.Issuer == crt.Spec.IssuerRef {
		problems = append(problems, f.signer.RenewalRefusal(current.Leaf(), crt.Namespace))
	}
	return problems
}

// rotation describes the reissue that would end a lag, which was first seen at since.
func (f facts) rotation(due *rotation.DueStep, since time.Time) rotation.State {
	current, ca, told := f.current, f.ca, f.told
	h := &rotation.Handover{
		PublishedAt: since, OldChainEnd: current.Chain.End(), Distrusting: told.Rejects(current.Root),
		Signed: true, // cert-manager stores the new chain as soon as it is asked
		// Only a Switch changes the root. Readers usually got the new root in the issuer's
		// own Trust step, but there was no such step if its CA Secret was lost and a new CA
		// was made.
		SkipTrust: due.Step != rotation.Switch || ca == nil || told.Distrusted.Has(current.Root),
	}
	if ca != nil {
		h.Next = ca.Chain.Root()
	}
	return rotation.State{Handover: h}
}
