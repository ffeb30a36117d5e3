package request

import (
	"cmp"
	"context"
	"crypto"
	"crypto/x509"
	"errors"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/audit"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
	"github.com/certlet/certlet/internal/validate"
)

// Answerer answers approved CertificateRequests, whichever controller writes the status.
type Answerer struct {
	Cluster  *kube.Cluster
	Resolver *signer.Resolver
	Surveyor *trust.Surveyor
	Tracer   audit.Tracer
}

// Answer is a signed request.
type Answer struct {
	// Presented is the certificate and what its server sends with it.
	Presented, Roots pki.Certificates
	// Issuer is the issuer's kind and quoted name.
	Issuer string
}

// Answer signs a request to an issuer that certlet serves. signer.Classify tells how to
// handle its errors.
func (a *Answerer) Answer(ctx context.Context, request *cmapi.CertificateRequest, now time.Time) (Answer, error) {
	asked, err := a.parse(request)
	if err != nil {
		return Answer{}, signer.Permanentf(signer.ReasonInvalidRequest, "The request is invalid: %v. Create a new one", err)
	}
	s, err := a.Resolver.Resolve(ctx, request.Namespace, request.Spec.IssuerRef, now)
	if err != nil {
		return Answer{}, err
	}
	// Only a certlet issuer's answer can be stored by cert-manager, which has no Trust
	// step and renews a short, backdated leaf at once. Both holdForTrust and the signer
	// need the Certificate to make up for that.
	if issuerref.IsCertlet(request.Spec.IssuerRef) {
		if asked.Certificate, err = a.certificateOf(ctx, request); err != nil {
			return Answer{}, err
		}
	}
	if request.Spec.IsCA {
		if asked.Predecessor, err = a.predecessorOf(kube.Untracked(ctx), request); err != nil {
			return Answer{}, err
		}
	}

	chain, err := s.Sign(ctx, asked, now)
	if errors.Is(err, pki.ErrKeyMismatch) {
		return Answer{}, signer.Permanentf("ErrorKeyMatch", "The key in Secret %q is not the one in spec.request; create a new request for that key",
			request.Annotations[cmapi.CertificateRequestPrivateKeyAnnotationKey])
	} else if err != nil {
		return Answer{}, err
	}
	if asked.Certificate != nil {
		if err := a.holdForTrust(ctx, request, asked.Certificate, chain.Root(), now); err != nil {
			return Answer{}, err
		}
	}
	crt, _ := a.certificateOf(kube.Untracked(ctx), request) // without it, the line has the owner as unverified
	logger := log.FromContext(ctx).WithValues(a.Tracer.Request(ctx, request, crt).LogValues()...)
	// The audit line is logged before the status write, since a write that returns an
	// error may still have stored the certificate.
	logger.Info("signed", "serial", pki.Serial(chain.Leaf()), "names", pki.Names(chain.Leaf()),
		"issuer", s.Issuer, "reason", "Requested", "requester", request.Spec.Username)
	return Answer{Presented: s.Presented(chain), Roots: s.Roots(chain), Issuer: s.Issuer}, nil
}

// parse also validates the spec, as admission may not have seen it.
func (a *Answerer) parse(request *cmapi.CertificateRequest) (signer.Request, error) {
	if err := validate.Request(&request.Spec); err != nil {
		return signer.Request{}, err
	}
	asked, err := signer.FromCSR(&request.Spec, request.Namespace)
	asked.Key = func(ctx context.Context) (crypto.Signer, error) { return a.privateKey(ctx, request) }
	return asked, err
}

// privateKey reads the key that a request to a selfSigned issuer names. The Secret is in
// the request's namespace even for a ClusterIssuer. The key is used only if it is the
// CSR's own, so naming another's Secret gives a requester no use of that key.
func (a *Answerer) privateKey(ctx context.Context, request *cmapi.CertificateRequest) (crypto.Signer, error) {
	name := client.ObjectKey{Namespace: request.Namespace, Name: request.Annotations[cmapi.CertificateRequestPrivateKeyAnnotationKey]}
	if len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		return nil, signer.Permanentf("MissingAnnotation", "Annotation %s: found %q, want the name of the Secret that holds the request's key. Create a new request with it",
			cmapi.CertificateRequestPrivateKeyAnnotationKey, name.Name)
	}
	secret, err := a.Cluster.Secrets.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	if secret == nil {
		return nil, problem.New("MissingSecret", "Secret %q does not exist; create it, with the request's key in tls.key", name.Name)
	}
	key, err := tlssecret.FilesOf(secret).PrivateKey()
	if err != nil {
		return nil, problem.New("ErrorParsingKey", "tls.key of Secret %q cannot be used: %v. Put the request's key there, as PEM", name.Name, err)
	}
	return key, nil
}

// certificateOf returns the Certificate that a request was made for, or nil.
func (a *Answerer) certificateOf(ctx context.Context, request *cmapi.CertificateRequest) (*cmapi.Certificate, error) {
	owner := metav1.GetControllerOfNoCopy(request)
	if owner == nil || owner.Kind != cmapi.CertificateKind {
		return nil, nil
	}
	crt := new(cmapi.Certificate)
	if err := a.Cluster.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: owner.Name}, crt); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return crt, nil
}

// predecessorOf returns the certificate that a request's answer will replace, or nil.
func (a *Answerer) predecessorOf(ctx context.Context, request *cmapi.CertificateRequest) (*x509.Certificate, error) {
	crt, err := a.certificateOf(ctx, request)
	if crt == nil {
		return nil, err
	}
	secret, err := a.Cluster.Secrets.Get(ctx, client.ObjectKey{Namespace: crt.Namespace, Name: crt.Spec.SecretName})
	return tlssecret.Read(secret).Leaf(), err
}

const minTrustPoll, maxTrustPoll = 100 * time.Millisecond, time.Minute

// holdForTrust returns a pending error while an answer under root would replace another
// issuer's working certificate, and the Secret's readers lack that root. cert-manager
// stores an answer as soon as it has one, so withholding the answer is the only way to
// get a Trust step.
func (a *Answerer) holdForTrust(ctx context.Context, request *cmapi.CertificateRequest, crt *cmapi.Certificate, root *x509.Certificate, now time.Time) error {
	secret, err := a.Cluster.Secrets.Get(ctx, client.ObjectKey{Namespace: crt.Namespace, Name: crt.Spec.SecretName})
	if err != nil || !tlssecret.ChangesIssuer(secret, crt) {
		return err
	}
	current := tlssecret.FilesOf(secret).Certificates()
	if len(current) == 0 {
		return nil // there is nothing to break
	}
	state := rotation.State{Handover: &rotation.Handover{
		Next: root, Signed: true, PublishedAt: request.CreationTimestamp.Time, OldChainEnd: current.FirstToExpire().NotAfter,
		Settle: a.Resolver.TrustSettle,
	}}
	announced, err := a.Resolver.Announced(ctx, crt.Namespace)
	if err != nil {
		return err
	}
	state.Handover.Distrusting = announced.Rejects(tlssecret.Read(secret).Root)
	result := a.Surveyor.Advance(ctx, trust.OfCertificate(crt, nil, false), state, now)
	if !result.Switched {
		// issuer-lib's controller is no kube.Loop, so the Surveyor cannot wake it. Most readers are only milliseconds behind.
		poll := min(max(result.Waiting.Age(now)/4, minTrustPoll), maxTrustPoll)
		return signer.PendingUntil(schedule.Earliest(result.Wake, now.Add(poll)), cmp.Or(result.Waiting.Fault(crt.Namespace, now), &problem.Problem{Reason: "RotationTrust", Message: result.Waiting.String()}))
	}
	rotation.Report{Events: a.Cluster.Events, Object: crt}.MissedDeadlines(result.Ended...)
	return nil
}
