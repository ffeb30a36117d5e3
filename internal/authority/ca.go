package authority

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
)

// reasonRefused is the reason of the Problem for a request that no retry can
// get signed.
const reasonRefused = "Refused"

// Issuer is a CertletIssuer or a CertletClusterIssuer.
type Issuer interface {
	client.Object
	GetSpec() *certletv1.IssuerSpec
	GetStatus() *certletv1.IssuerStatus
}

// Store opens the CAs of certlet's issuers.
type Store struct {
	Cluster *kube.Cluster
	// Namespace is certlet's own, which holds the cluster issuers' CA Secrets.
	Namespace     string
	ClusterDomain string
	TrustSettle   time.Duration

	states kube.Parsed[state]
}

// CA is an issuer with its keys.
type CA struct {
	// Secret is where the CA is stored.
	Secret    client.ObjectKey
	IssuingCA rotation.IssuingCA

	issuer        Issuer
	signing       root
	clusterDomain string
}

// Open returns the CA that ref names from namespace, or a Problem.
func (s *Store) Open(ctx context.Context, namespace string, ref cmmeta.IssuerReference) (*CA, error) {
	key := client.ObjectKey{Name: ref.Name}
	switch ref.Kind {
	case "", certletv1.IssuerKind:
		key.Namespace = namespace
	case certletv1.ClusterIssuerKind:
	default:
		return nil, problem.New("IssuerNotFound", "Group %s has no kind %q; set issuerRef.kind to %s or %s",
			certletv1.Group, ref.Kind, certletv1.IssuerKind, certletv1.ClusterIssuerKind)
	}
	issuer := newIssuer(key)
	err := s.Cluster.Get(ctx, key, issuer)
	switch {
	case apierrors.IsNotFound(err) && ref == issuerref.Default:
		if err := s.createDefault(ctx); err != nil {
			return nil, err
		}
		return nil, starting(issuer)
	case apierrors.IsNotFound(err):
		return nil, problem.New("IssuerNotFound", "%s does not exist; create it, or correct issuerRef", describe(issuer))
	case err != nil:
		return nil, err
	}
	return s.open(ctx, issuer)
}

func (s *Store) open(ctx context.Context, issuer Issuer) (*CA, error) {
	secret, err := s.Cluster.Secrets.Get(ctx, s.secretKey(issuer))
	if err != nil {
		return nil, err
	}
	if secret == nil {
		return nil, starting(issuer)
	}
	state, err := s.read(secret)
	if err != nil {
		return nil, err
	}
	return &CA{
		Secret: s.secretKey(issuer),
		IssuingCA: rotation.IssuingCA{
			Chain:    state.signing.Chain,
			History:  state.history(),
			Distrust: rotation.DistrustRequestsIn(issuer.GetAnnotations()),
			Settle:   settle(issuer, s.TrustSettle),
		},
		issuer:        issuer,
		signing:       state.signing,
		clusterDomain: s.ClusterDomain,
	}, nil
}

func (s *Store) read(secret *corev1.Secret) (state, error) {
	state, err := s.states.Of(secret, func() (state, error) { return decodeState(secret.Data[stateKey]) })
	if err != nil {
		return state, problem.New("InvalidCASecret", "CA Secret %s/%s cannot be used: %v. Restore it from a backup, or delete it to start a new CA",
			secret.Namespace, secret.Name, err)
	}
	return state, nil
}

func (s *Store) createDefault(ctx context.Context) error {
	issuer := &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{
		Name:   issuerref.Default.Name,
		Labels: map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy},
	}}
	return client.IgnoreAlreadyExists(s.Cluster.Create(ctx, issuer))
}

// secretKey is a fixed function of the issuer's name, so that a restored or
// recreated issuer finds its CA again.
func (s *Store) secretKey(issuer Issuer) client.ObjectKey {
	key := client.ObjectKey{Namespace: issuer.GetNamespace(), Name: kube.AuthoritySecretPrefix + issuer.GetName()}
	if key.Namespace == "" {
		key = client.ObjectKey{Namespace: s.Namespace, Name: kube.ClusterAuthoritySecretPrefix + issuer.GetName()}
	}
	if len(key.Name) > validation.DNS1123SubdomainMaxLength {
		sum := sha256.Sum256([]byte(key.Name))
		key.Name = fmt.Sprintf("%s-%x", strings.TrimRight(key.Name[:200], ".-"), sum[:16])
	}
	return key
}

// Sign issues a certificate for a requester in namespace.
func (ca *CA) Sign(request pki.Request, namespace string, now time.Time) (pki.Chain, error) {
	return ca.sign(request, namespace, nil, now)
}

// sign also takes the Certificate that will renew the result, if it is known.
func (ca *CA) sign(request pki.Request, namespace string, owner *cmapi.Certificate, now time.Time) (pki.Chain, error) {
	if err := ca.signing.Chain.CheckDates(now); err != nil {
		return nil, problem.New("IssuerNotReady", "The root of %s cannot sign: %v. See the issuer's status", describe(ca.issuer), err)
	}
	template, err := request.Template(now)
	if err != nil {
		return nil, problem.New(reasonRefused, "The request is invalid: %v", err)
	}
	if policy := policyFor(ca.issuer, namespace, ca.clusterDomain); policy != nil {
		if template, err = policy.apply(template); err != nil {
			return nil, problem.New(reasonRefused, "%s refuses: %v. Change the request, or the issuer's spec.allow", describe(ca.issuer), err)
		}
	}
	if end := ca.signing.cert().NotAfter; template.NotAfter.After(end) {
		template.NotAfter = end
	}
	template.NotBefore = validFrom(owner, template.NotAfter, now)
	chain, err := ca.signing.Sign(template)
	if err != nil {
		return nil, problem.New(reasonRefused, "The request cannot be signed: %v", err)
	}
	return chain, nil
}

// validFrom backdates a leaf, unless that would make it due as it is signed.
// cert-manager counts the backdating as lifetime, and would ask again and again
// for a leaf that its root has cut to just under renewBefore.
func validFrom(owner *cmapi.Certificate, notAfter, now time.Time) time.Time {
	backdated := now.Add(-pki.ClockSkew)
	if owner == nil {
		return backdated
	}
	due := func(notBefore time.Time) time.Time {
		// Only renewal windows can make this fail.
		at, _ := cmpki.RenewalTime(notBefore, notAfter, owner.Spec.RenewBefore, owner.Spec.RenewBeforePercentage, nil)
		return at.Time
	}
	if at := due(backdated); at.Before(now.Add(pki.ClockSkew)) && at.Before(due(now)) {
		return now
	}
	return backdated
}

// newIssuer returns an empty issuer. A key with no namespace is a cluster issuer's.
func newIssuer(key client.ObjectKey) Issuer {
	meta := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
	if key.Namespace == "" {
		return &certletv1.CertletClusterIssuer{ObjectMeta: meta}
	}
	return &certletv1.CertletIssuer{ObjectMeta: meta}
}

func describe(issuer Issuer) string {
	if issuer.GetNamespace() == "" {
		return fmt.Sprintf("%s %q", certletv1.ClusterIssuerKind, issuer.GetName())
	}
	return fmt.Sprintf("%s %q", certletv1.IssuerKind, issuer.GetName())
}

// starting is the Problem of an issuer that is about to create its CA.
func starting(issuer Issuer) error {
	return problem.New("IssuerStarting", "%s has no CA yet; if that lasts, see its status", describe(issuer))
}
