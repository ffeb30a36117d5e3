package signer

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/validate"
)

// cert-manager's reasons for a `ca` Issuer that is not ready.
const (
	reasonGetKeyPair     = "ErrGetKeyPair"
	reasonInvalidKeyPair = "ErrInvalidKeyPair"
)

// NewIssuer returns an empty Issuer or, for a key with no namespace, ClusterIssuer.
func NewIssuer(key client.ObjectKey) cmapi.GenericIssuer {
	meta := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
	if key.Namespace == "" {
		return &cmapi.ClusterIssuer{ObjectMeta: meta}
	}
	return &cmapi.Issuer{ObjectMeta: meta}
}

func describe(issuer cmapi.GenericIssuer) string {
	if issuer.GetNamespace() == "" {
		return fmt.Sprintf("ClusterIssuer %q", issuer.GetName())
	}
	return fmt.Sprintf("Issuer %q", issuer.GetName())
}

func (r *Resolver) resolveCertManager(ctx context.Context, namespace string, ref cmmeta.IssuerReference, now time.Time) (*Signer, error) {
	key := client.ObjectKey{Name: ref.Name}
	if ref.Kind != cmapi.ClusterIssuerKind {
		key.Namespace = namespace
	}
	issuer := NewIssuer(key)
	if err := r.Cluster.Get(ctx, key, issuer, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
		return nil, problem.New("IssuerNotFound", "%s does not exist; create it, or correct issuerRef", describe(issuer))
	} else if err != nil {
		return nil, err
	}
	s, err := r.ForIssuer(ctx, issuer, now)
	if fault := problem.From(err); fault != nil {
		return nil, problem.New("IssuerNotReady", "%s is not ready. %s", describe(issuer), fault.Message)
	}
	return s, err
}

// ForIssuer returns the signer of an Issuer or ClusterIssuer, or the Problem that
// its Ready condition should show.
func (r *Resolver) ForIssuer(ctx context.Context, issuer cmapi.GenericIssuer, now time.Time) (*Signer, error) {
	spec := issuer.GetSpec()
	if kind := validate.UnservedType(spec); kind != "" {
		return nil, problem.New("Unsupported", "%s issuers need cert-manager: certlet serves selfSigned and ca. Install cert-manager beside certlet, or use another issuer", kind)
	}
	if err := validate.Issuer(spec); err != nil {
		return nil, problem.New("InvalidSpec", "Its spec is invalid: %v", err)
	}
	if spec.SelfSigned != nil {
		return &Signer{Issuer: describe(issuer), profile: urlProfile{crl: spec.SelfSigned.CRLDistributionPoints}}, nil
	}
	ca, err := r.caOf(ctx, issuer)
	if err != nil {
		return nil, err
	}
	if err := ca.Chain.CheckDates(now); err != nil {
		return nil, problem.New(reasonInvalidKeyPair, "CA Secret %s cannot be used: %v. Renew or replace the CA", ca.secret, err)
	}
	return &Signer{
		Issuer: describe(issuer), Secret: ca.secret, caKey: ca.Key,
		CA:      &rotation.IssuingCA{Chain: ca.Chain, History: ca.history, Settle: r.TrustSettle},
		profile: urlProfile{crl: spec.CA.CRLDistributionPoints, ocsp: spec.CA.OCSPServers, issuing: spec.CA.IssuingCertificateURLs},
	}, nil
}

// urlProfile signs whatever is asked for, and adds the URLs in the issuer's spec.
type urlProfile struct{ crl, ocsp, issuing []string }

func (p urlProfile) apply(template *x509.Certificate, _ Request, _ time.Time) (*x509.Certificate, error) {
	template.CRLDistributionPoints, template.OCSPServer, template.IssuingCertificateURL = p.crl, p.ocsp, p.issuing
	return template, nil
}

// storedCA is the content of a `ca` issuer's Secret.
type storedCA struct {
	pki.KeyPair
	secret  client.ObjectKey
	history rotation.RootHistory
}

// CAEnd is when a `ca` issuer's chain ends or ended. It is zero for an issuer with no readable CA.
func (r *Resolver) CAEnd(ctx context.Context, issuer cmapi.GenericIssuer) time.Time {
	if issuer.GetSpec().CA == nil {
		return time.Time{}
	}
	ca, err := r.caOf(ctx, issuer)
	if err != nil {
		return time.Time{}
	}
	return ca.Chain.End()
}

// caOf reads the Secret of a `ca` issuer, whatever its dates.
func (r *Resolver) caOf(ctx context.Context, issuer cmapi.GenericIssuer) (storedCA, error) {
	key := client.ObjectKey{Namespace: cmp.Or(issuer.GetNamespace(), r.ClusterResourceNamespace), Name: issuer.GetSpec().CA.SecretName}
	secret, err := r.Cluster.Secrets.Get(ctx, key)
	if err != nil {
		return storedCA{}, err
	}
	if secret == nil {
		return storedCA{}, problem.New(reasonGetKeyPair, "CA Secret %s does not exist; create it, or correct spec.ca.secretName", key)
	}
	return r.cas.Of(secret, func() (storedCA, error) { return readCA(secret) })
}

// readCA returns a Problem for a Secret that holds no CA, whatever its dates.
func readCA(secret *corev1.Secret) (storedCA, error) {
	key := client.ObjectKeyFromObject(secret)
	content := tlssecret.Read(secret)
	if err := content.Err; err != nil {
		return storedCA{}, problem.New(reasonGetKeyPair, "CA Secret %s cannot be used: %v. Put the CA's certificate in tls.crt and its key in tls.key, as PEM", key, err)
	}
	// If a damaged ca.crt hid the root, an intermediate would be taken for the root and put in bundles.
	if _, err := content.Roots(); err != nil && !errors.Is(err, pki.ErrEmpty) && !pki.SelfSigned(content.Chain.Root()) {
		return storedCA{}, problem.New(reasonGetKeyPair, "CA Secret %s cannot be used: ca.crt: %v. Put the root's certificate there, as PEM, or remove it", key, err)
	}
	if cert := content.Chain.Leaf(); !cert.IsCA || cert.KeyUsage != 0 && cert.KeyUsage&x509.KeyUsageCertSign == 0 {
		return storedCA{}, problem.New(reasonInvalidKeyPair, "The certificate %q in Secret %s is not a CA; issue it with isCA: true", cert.Subject, key)
	}
	return storedCA{pki.KeyPair{Key: content.Key, Chain: content.Chain}, key, content.History}, nil
}
