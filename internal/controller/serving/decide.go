package serving

import (
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/servicename"
	"github.com/certlet/certlet/internal/tlssecret"
)

// state is all that bears on one Secret.
type state struct {
	key           client.ObjectKey
	clusterDomain string
	applicants    []applicant
	// certificate has the Secret's name, and may be somebody else's. It and
	// secret are nil if they do not exist.
	certificate *cmapi.Certificate
	secret      *corev1.Secret
	// otherClaims are the claims on the Secret, apart from that of the applicants' own
	// Certificate.
	otherClaims []tlssecret.Claim
	// mistyped tells that an object which the Certificate serves has an unclear annotation
	// now. The Certificate then keeps its hosts and owners, so that a typo does not take a
	// server's certificate away.
	mistyped bool
	// companionWait is from the last pass.
	companionWait companionWait
}

// plan is what to do about one Secret.
type plan struct {
	// certificate is what should exist, or nil to write none.
	certificate                     *cmapi.Certificate
	deleteCertificate, deleteSecret bool
	hostExpiries                    hostExpiries
	companionWait                   companionWait
	// refusal and companionFault are for every applicant, and a conflict for the applicant of that UID.
	refusal, companionFault             *problem.Problem
	issuerConflicts, companionConflicts map[types.UID]*problem.Problem
}

func decide(s state, known hostExpiries, now time.Time) plan {
	asked := s.askedHosts()
	if s.mistyped {
		asked = append(asked, s.currentHosts()...)
	}
	if len(s.applicants) == 0 {
		return s.planCleanup(known, asked, now)
	}

	p := plan{hostExpiries: known.renew(asked, s.currentHosts(), now), companionWait: s.companionWait}
	crt := s.ownCertificate()
	switch {
	case crt == nil:
		crt, p.refusal = newCertificate(s.key), s.checkNewCertificate()
	case crt.DeletionTimestamp != nil:
		p.refusal = problem.New(reasonNameTaken, "Certificate %s is still being deleted, and will be made again once it is gone; see its finalizers", s.key)
	case crt.Status.Revision == nil && s.secret != nil && !kube.HasOwner(s.secret.OwnerReferences, crt.UID):
		// Somebody filled the Secret while the first issuance was pending.
		p.refusal = s.checkSecret(nil)
		p.deleteCertificate = p.refusal != nil
	}
	issuer, issuerConflicts := s.chooseIssuer()
	p.issuerConflicts = issuerConflicts
	if p.refusal == nil && issuer.Name != "" {
		s.planCertificate(&p, crt, managedFields{
			names:  servicename.DNSNames(p.hostExpiries.hosts(), s.key.Namespace, s.clusterDomain),
			issuer: issuer,
			owners: withOwners(crt.OwnerReferences, s.applicants, !s.mistyped && p.hostExpiries.nextEnd().IsZero()),
		}, now)
	}
	return p
}

// planCertificate completes p with crt as fields and the companions shape it. If the
// companions are at fault, the Certificate still follows its hosts and owners. It keeps its
// issuer along with its companions, since each was checked with the other.
func (s state) planCertificate(p *plan, crt *cmapi.Certificate, fields managedFields, now time.Time) {
	current := s.currentCompanions()
	asked, conflicts, err := s.askedCompanions()
	if err == nil {
		if s.mistyped {
			asked = current.With(asked)
		}
		p.companionConflicts = conflicts
		fields.companions, p.companionWait = s.companionWait.advance(asked, current, now)
		p.certificate, err = s.checked(fields, crt)
	}
	if err == nil {
		p.companionFault = issuanceFailure(crt)
		return
	}
	p.companionFault = problem.New(reasonInvalid, "The annotations for Secret %s are not applied: %v", s.key, err)
	fields.companions, fields.issuer = current, s.currentIssuer()
	if s.ownCertificate() != nil {
		p.certificate, _ = fields.over(crt) // nil if somebody has spoilt the record
	} else if fields.issuer.Name != "" {
		p.certificate, _ = s.checked(fields, crt) // the record is a Secret's, which more people can write
	}
}

// checked is fields.over, and fails too if the companions ask for what they may not.
func (s state) checked(fields managedFields, crt *cmapi.Certificate) (*cmapi.Certificate, error) {
	wanted, err := fields.over(crt)
	if err == nil && len(fields.companions)+len(companionsOf(crt)) > 0 {
		err = s.checkCompanions(fields.companions, &wanted.Spec)
	}
	if err != nil {
		return nil, err
	}
	return wanted, nil
}

// planCleanup plans for a Secret that nothing asks for.
func (s state) planCleanup(known hostExpiries, asked []host, now time.Time) plan {
	crt := s.ownCertificate()
	if crt != nil && len(crt.OwnerReferences) == 0 || crt == nil && (len(known) == 0 || s.secret == nil) {
		// There is nothing to delete. A Certificate with no owners was restored from a
		// backup ahead of its applicants, or orphaned on purpose. With no Certificate, a
		// Secret is deleted only if this process remembers its hosts.
		return plan{}
	}
	p := plan{hostExpiries: known.renew(asked, s.currentHosts(), now), companionWait: s.companionWait}
	if len(p.hostExpiries) == 0 {
		p.deleteCertificate = crt != nil && crt.DeletionTimestamp == nil
		// The Secret is deleted here too: if its Certificate was deleted before becoming its
		// owner, the garbage collector would never delete it.
		p.deleteSecret = s.secret != nil && tlssecret.MadeForAnnotation(s.secret) && s.secret.DeletionTimestamp == nil && len(s.otherClaims) == 0
	}
	return p
}

func (s state) ownCertificate() *cmapi.Certificate {
	if s.certificate != nil && tlssecret.MadeForAnnotation(s.certificate) {
		return s.certificate
	}
	return nil
}

func (s state) askedHosts() []host {
	var hosts []host
	for _, applicant := range s.applicants {
		hosts = append(hosts, applicant.hosts...)
	}
	return hosts
}

// currentHosts returns the hosts in the applicants' Certificate or, if that is gone, in
// the Secret. A Certificate that is created again then asks for what the Secret has, and
// nothing is reissued.
func (s state) currentHosts() []host {
	if crt := s.ownCertificate(); crt != nil {
		return servicename.HostsIn(withoutAltNames(crt.Spec.DNSNames, s.currentCompanions()), s.key.Namespace)
	}
	if s.secret != nil && tlssecret.MadeForAnnotation(s.secret) {
		if chain := tlssecret.FilesOf(s.secret).Certificates(); len(chain) > 0 {
			return servicename.HostsIn(withoutAltNames(chain[0].DNSNames, s.currentCompanions()), s.key.Namespace)
		}
	}
	return nil
}

func (s state) currentIssuer() cmmeta.IssuerReference {
	if crt := s.ownCertificate(); crt != nil {
		return crt.Spec.IssuerRef
	}
	if s.secret != nil && tlssecret.MadeForAnnotation(s.secret) {
		return tlssecret.IssuerOf(s.secret)
	}
	return cmmeta.IssuerReference{}
}

// chooseIssuer picks the issuer: the present one while any applicant asks for it, else
// the oldest applicant's. With no valid annotation the issuer stays as it is, which may
// be empty. An applicant that asks for another issuer gets a Problem, but its DNS names
// stay in the certificate, since its pods mount the Secret either way.
func (s state) chooseIssuer() (cmmeta.IssuerReference, map[types.UID]*problem.Problem) {
	type vote struct {
		applicant
		issuer cmmeta.IssuerReference
	}
	var votes []vote
	for _, applicant := range s.applicants {
		if issuer, fault := issuerOf(applicant.meta); fault == nil {
			votes = append(votes, vote{applicant, issuer})
		}
	}
	current := s.currentIssuer()
	if len(votes) == 0 {
		return current, nil
	}
	slices.SortFunc(votes, func(a, b vote) int { return byAge(a.applicant, b.applicant) })
	winner := votes[max(0, slices.IndexFunc(votes, func(v vote) bool { return v.issuer == current }))]
	issuerConflicts := map[types.UID]*problem.Problem{}
	for _, v := range votes {
		if v.issuer != winner.issuer {
			issuerConflicts[v.meta.UID] = problem.New(reasonIssuerConflict,
				"It asks for %s/%s, but shares Secret %s with %s, whose %s/%s is used; give them the same %s, or a Secret each",
				v.issuer.Kind, v.issuer.Name, s.key, winner, winner.issuer.Kind, winner.issuer.Name, certletv1.IssuerAnnotation)
		}
	}
	return winner.issuer, issuerConflicts
}

// checkNewCertificate must pass before a Certificate is made, since a Certificate
// overwrites whatever Secret it names.
func (s state) checkNewCertificate() *problem.Problem {
	if s.certificate != nil && len(s.otherClaims) == 0 {
		return problem.New(reasonNameTaken, "certlet names a Certificate after its Secret, but Certificate %s exists and is not certlet's; name another Secret", s.key)
	}
	return s.checkSecret(s.otherClaims)
}

// checkSecret returns the verdict of tlssecret.Check as a Problem, worded for an
// applicant.
func (s state) checkSecret(otherClaims []tlssecret.Claim) *problem.Problem {
	writer := tlssecret.Writer{Kind: tlssecret.ByAnnotation, Adopts: slices.ContainsFunc(s.applicants, applicant.adopts)}
	switch verdict := tlssecret.Check(writer, s.key.Name, s.secret, otherClaims); verdict.Obstacle {
	case tlssecret.Claimed:
		return problem.New(tlssecret.ReasonInUse, "Secret %s belongs to %s %q; name another Secret, or remove either that %[2]s or this annotation",
			s.key, verdict.Winner.Kind, verdict.Winner.Name)
	case tlssecret.Reserved:
		return problem.New(tlssecret.ReasonNotWritable, "Secret %s is reserved for a certlet issuer's CA; name another Secret", s.key)
	case tlssecret.WrongType:
		return problem.New(tlssecret.ReasonNotWritable, "Secret %s has the type %q, and must be %s or %s; name another Secret",
			s.key, s.secret.Type, corev1.SecretTypeTLS, corev1.SecretTypeOpaque)
	case tlssecret.Immutable:
		return problem.New(tlssecret.ReasonNotWritable, "Secret %s is immutable; delete it, or name another Secret", s.key)
	case tlssecret.Foreign:
		return problem.New(tlssecret.ReasonInUse, `Secret %s holds data that was not written for this annotation; name another Secret, delete it, or add %s: "true" to take it over`,
			s.key, certletv1.AdoptAnnotation)
	default:
		return nil
	}
}
