package signer

import (
	"cmp"
	"context"
	"crypto"
	"crypto/x509"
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
	"github.com/certlet/certlet/internal/schedule"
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

// issuerFor returns the empty issuer that ref names from namespace.
func issuerFor(namespace string, ref cmmeta.IssuerReference) cmapi.GenericIssuer {
	if ref.Kind == cmapi.ClusterIssuerKind {
		namespace = ""
	}
	return NewIssuer(client.ObjectKey{Namespace: namespace, Name: ref.Name})
}

func (r *Resolver) resolveCertManager(ctx context.Context, namespace string, ref cmmeta.IssuerReference, now time.Time) (*Signer, error) {
	issuer := issuerFor(namespace, ref)
	if err := r.Cluster.Get(ctx, client.ObjectKeyFromObject(issuer), issuer, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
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
	if fault := ca.forbidden(); fault != nil {
		return nil, fault
	}
	announced, err := r.Announced(ctx, issuer.GetNamespace())
	if err != nil {
		return nil, err
	}
	paths := ca.signingPaths(announced)
	chain, until := paths.ForSigning(now)
	if err := chain.CheckDates(now); err != nil {
		return nil, problem.New(reasonInvalidKeyPair, "CA Secret %s cannot be used: %v. Renew or replace the CA", ca.secret, err)
	}
	if root := chain.Root(); announced.Distrusted.Has(root) || ca.history.Distrusted.Has(root) {
		return nil, UnderDistrustedRoot("CA Secret "+ca.secret.String(), root)
	}
	return &Signer{
		Issuer: describe(issuer), Secret: ca.secret, caKey: ca.key, Certificate: ca.certificate, Unread: ca.unread,
		CA:      &rotation.IssuingCA{Chain: chain, Cross: paths.CrossCertificates(chain, now), Until: schedule.Earliest(until, chain.End()), History: ca.history, Settle: r.TrustSettle},
		profile: urlProfile{crl: spec.CA.CRLDistributionPoints, ocsp: spec.CA.OCSPServers, issuing: spec.CA.IssuingCertificateURLs},
	}, nil
}

// urlProfile signs whatever is asked for, and adds the URLs in the issuer's spec.
type urlProfile struct{ crl, ocsp, issuing []string }

func (urlProfile) refusal(*x509.Certificate, string) error { return nil }

func (p urlProfile) apply(template *x509.Certificate, _ Request, _ time.Time) (*x509.Certificate, error) {
	template.CRLDistributionPoints, template.OCSPServer, template.IssuingCertificateURL = p.crl, p.ocsp, p.issuing
	return template, nil
}

// parsedCA is the content of a `ca` issuer's Secret.
type parsedCA struct {
	key         crypto.Signer
	paths       pki.Paths
	secret      client.ObjectKey
	history     rotation.RootHistory
	certificate string
	unread      *problem.Problem
}

// signingPaths keeps away from the roots that the CA or an announcement rejects, where it can.
func (ca parsedCA) signingPaths(announced rotation.Distrusts) pki.Paths {
	return ca.paths.Avoiding(announced.Join(ca.history.Distrusts()).Rejects)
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
	announced, err := r.Announced(ctx, issuer.GetNamespace())
	if err != nil {
		return time.Time{}
	}
	chain, _ := ca.signingPaths(announced).ForSigning(r.Cluster.Now())
	return chain.End()
}

func (r *Resolver) caSecretOf(issuer cmapi.GenericIssuer) client.ObjectKey {
	return client.ObjectKey{Namespace: cmp.Or(issuer.GetNamespace(), r.ClusterResourceNamespace), Name: issuer.GetSpec().CA.SecretName}
}

// caOf reads the Secret of a `ca` issuer, whatever its dates.
func (r *Resolver) caOf(ctx context.Context, issuer cmapi.GenericIssuer) (parsedCA, error) {
	key := r.caSecretOf(issuer)
	secret, err := r.Cluster.Secrets.Get(ctx, key)
	if err != nil {
		return parsedCA{}, err
	}
	if secret == nil {
		r.cas.Forget(key)
		return parsedCA{}, missingCA(key)
	}
	return r.cas.Of(secret, func() (parsedCA, error) { return readCA(secret) })
}

func missingCA(secret client.ObjectKey) *problem.Problem {
	return problem.New(reasonGetKeyPair, "CA Secret %s does not exist; create it, or correct spec.ca.secretName", secret)
}

// readCA returns a Problem for a Secret that holds no CA, whatever its dates.
func readCA(secret *corev1.Secret) (parsedCA, error) {
	key := client.ObjectKeyFromObject(secret)
	content := tlssecret.Read(secret)
	if err := content.Err; err != nil {
		return parsedCA{}, problem.New(reasonGetKeyPair, "CA Secret %s cannot be used: %v. Put the CA's certificate in tls.crt and its key in tls.key, as PEM", key, err)
	}
	ca := parsedCA{key: content.Key, paths: content.Paths, secret: key, history: content.History, certificate: content.Certificate}
	if err := content.Unread; err != nil {
		// If the root is in that part, an intermediate would be taken for it and put in bundles.
		if !pki.SelfSigned(content.Chain.Root()) {
			return parsedCA{}, problem.New(reasonGetKeyPair, "CA Secret %s cannot be used: %v. Put the root's certificate there, as PEM, or remove it", key, err)
		}
		ca.unread = problem.New("UnreadCertificate", "A part of CA Secret %s is left out: %v", key, err)
	}
	if cert := content.Chain.Leaf(); !pki.MaySign(cert) {
		return parsedCA{}, problem.New(reasonInvalidKeyPair, "The certificate %q in Secret %s is not a CA; issue it with isCA: true", cert.Subject, key)
	}
	return ca, nil
}

// forbidden reports a key that FIPS mode does not let sign, or is nil.
func (ca parsedCA) forbidden() *problem.Problem {
	if err := pki.CheckFIPSKey(ca.key); err != nil {
		return problem.New(pki.ReasonForbiddenByFIPS, "CA Secret %s cannot be used: %v. Replace the CA", ca.secret, err)
	}
	return nil
}
