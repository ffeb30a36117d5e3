package certletissuer

import (
	"crypto/x509"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/signer"
)

// statusOf shows the result of a pass. If the issuer is not Ready, status.roots and
// status.caBundle stay as they were, since issued certificates still chain to those
// roots.
func statusOf(issuer authority.Issuer, o outcome, notReady *problem.Problem, now time.Time) certletv1.IssuerStatus {
	status := *issuer.GetStatus().DeepCopy()
	status.ObservedGeneration = issuer.GetGeneration()
	set := func(kind string, value metav1.ConditionStatus, why *problem.Problem) {
		if why == nil {
			meta.RemoveStatusCondition(&status.Conditions, kind)
			return
		}
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: kind, Status: value, Reason: why.Reason, Message: why.Message,
			ObservedGeneration: issuer.GetGeneration(), LastTransitionTime: metav1.NewTime(now),
		})
	}
	if notReady != nil {
		set(certletv1.ConditionReady, metav1.ConditionFalse, notReady)
		return status
	}

	signing := o.state.Signing
	if ended := whyEnded(issuer, o.state, now); ended != nil {
		set(certletv1.ConditionReady, metav1.ConditionFalse, ended)
	} else if o.unusable != nil {
		set(certletv1.ConditionReady, metav1.ConditionTrue, problem.New("Checked", "%s, and not with the CA in spec.ca. %s", signingWith(signing), o.unusable.Message))
	} else {
		set(certletv1.ConditionReady, metav1.ConditionTrue, problem.New("Checked", "%s", signingWith(signing)))
	}
	o.shown.SetConditions(&status.Conditions, issuer.GetGeneration(), now)
	set(certletv1.ConditionCAUsable, metav1.ConditionFalse, o.unusable)
	set(certletv1.ConditionCAExpiring, metav1.ConditionTrue, expiring(signing, now))

	status.CABundle, status.Roots = rootsOf(o.state)
	status.CA, status.Request, status.SecretNamespace = nil, nil, ""
	if signing.Supplied {
		status.CA = &certletv1.SuppliedCAStatus{
			Subject: signing.Cert().Subject.String(), NotAfter: metav1.NewTime(signing.Chain.End()), Chain: pki.Certificates(signing.Chain).PEM(),
		}
	}
	if request := o.state.Request; request.CSR != nil {
		status.Request = &certletv1.CARequestStatus{ID: request.ID, CSR: request.CSR}
	}
	if status.CA != nil || status.Request != nil {
		status.SecretNamespace = o.secretNamespace
	}
	return status
}

// whyEnded is for a supplied CA that can sign no more. A root of certlet's own is replaced first.
func whyEnded(issuer authority.Issuer, state authority.State, now time.Time) *problem.Problem {
	if root := state.Signing.Root(); state.History().Distrusted.Has(root) {
		return signer.UnderDistrustedRoot("The CA of "+authority.Describe(issuer), root)
	}
	if state.Signing.Supplied && !now.Before(state.Signing.Chain.End()) {
		return problem.New("CAExpired", "The supplied CA cannot sign: %v. Put a new one in the Secret of spec.ca", state.Signing.Chain.CheckDates(now))
	}
	return nil
}

func rootsOf(state authority.State) (bundle []byte, roots []certletv1.RootStatus) {
	add := func(root *x509.Certificate, as certletv1.RootState) {
		roots = append(roots, certletv1.RootStatus{Fingerprint: pki.Fingerprint(root), NotAfter: metav1.NewTime(root.NotAfter), State: as, Supplied: state.WasSupplied(root)})
	}
	history := state.History()
	trusted := history.CA(state.Signing.Root()).Without(history.Distrusted.Has)
	for _, root := range trusted {
		switch {
		case root.Equal(state.Signing.Root()):
			add(root, certletv1.RootSigning)
		case slices.ContainsFunc(history.Pending, func(pending rotation.DatedRoot) bool { return pending.Root.Equal(root) }):
			add(root, certletv1.RootNext)
		default:
			add(root, certletv1.RootRetiring)
		}
	}
	for _, orphan := range history.Orphaned {
		add(orphan.Root, certletv1.RootOrphaned)
	}
	return trusted.PEM(), roots
}
