// Package issuer turns an issuerRef into something that signs, and keeps the
// status of cert-manager's Issuers and ClusterIssuers.
package issuer

import (
	"context"
	"crypto"
	"fmt"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/validate"
)

// Signer is an issuer that certlet serves.
type Signer struct {
	// IssuingCA is nil for a selfSigned issuer.
	IssuingCA *rotation.IssuingCA
	// Secret holds the CA, if there is one.
	Secret client.ObjectKey
	// Sign issues a certificate. Only a selfSigned issuer needs key.
	Sign func(request pki.Request, key crypto.Signer, now time.Time) (pki.Chain, error)
}

// Resolver finds signers.
type Resolver struct {
	Cluster     *kube.Cluster
	Authorities *authority.Store
	// ClusterResourceNamespace holds the CA Secrets of ClusterIssuers.
	ClusterResourceNamespace string
	TrustSettle              time.Duration

	cas      kube.Parsed[CA]
	expiries expiries
}

// Resolve returns the signer that ref names from namespace, a Problem if it
// cannot sign, or nil if it is a third party's.
func (r *Resolver) Resolve(ctx context.Context, namespace string, ref cmmeta.IssuerReference, now time.Time) (*Signer, error) {
	if issuerref.IsCertlet(ref) {
		ca, err := r.Authorities.Open(ctx, namespace, ref)
		if err != nil {
			return nil, err
		}
		return &Signer{IssuingCA: &ca.IssuingCA, Secret: ca.Secret, Sign: func(request pki.Request, _ crypto.Signer, now time.Time) (pki.Chain, error) {
			return ca.Sign(request, namespace, now)
		}}, nil
	}
	if !issuerref.IsCertManager(ref) {
		return nil, nil
	}

	key := client.ObjectKey{Name: ref.Name}
	if ref.Kind != cmapi.ClusterIssuerKind {
		key.Namespace = namespace
	}
	issuer := newIssuer(key)
	if err := r.Cluster.Get(ctx, key, issuer, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
		return nil, problem.New("IssuerNotFound", "%s does not exist; create it, or correct issuerRef", describe(issuer))
	} else if err != nil {
		return nil, err
	}
	signer, err := r.signerOf(ctx, issuer, now)
	if fault := problem.From(err); fault != nil {
		return nil, problem.New("IssuerNotReady", "%s is not ready. %s", describe(issuer), fault.Message)
	}
	return signer, err
}

func (r *Resolver) signerOf(ctx context.Context, issuer cmapi.GenericIssuer, now time.Time) (*Signer, error) {
	spec := issuer.GetSpec()
	if kind := unservedType(spec); kind != "" {
		return nil, problem.New("Unsupported", "%s issuers need cert-manager: certlet serves selfSigned and ca. Install cert-manager beside certlet, or use another issuer", kind)
	}
	if err := validate.Issuer(spec); err != nil {
		return nil, problem.New("InvalidSpec", "Its spec is invalid: %v", err)
	}
	if spec.SelfSigned != nil {
		return SelfSigned(spec.SelfSigned), nil
	}
	ca, err := r.caOf(ctx, issuer)
	if err != nil {
		return nil, err
	}
	return ca.Signer(spec.CA, r.TrustSettle, now)
}

// caOf reads the Secret of a `ca` issuer, whatever its dates.
func (r *Resolver) caOf(ctx context.Context, issuer cmapi.GenericIssuer) (CA, error) {
	key := client.ObjectKey{Namespace: issuer.GetNamespace(), Name: issuer.GetSpec().CA.SecretName}
	if key.Namespace == "" {
		key.Namespace = r.ClusterResourceNamespace
	}
	secret, err := r.Cluster.Secrets.Get(ctx, key)
	if err != nil {
		return CA{}, err
	}
	if secret == nil {
		return CA{}, problem.New(reasonGetKeyPair, "CA Secret %s does not exist; create it, or correct spec.ca.secretName", key)
	}
	return r.cas.Of(secret, func() (CA, error) { return ReadCA(secret) })
}

func unservedType(spec *cmapi.IssuerSpec) string {
	switch {
	case spec.ACME != nil:
		return "ACME"
	case spec.Vault != nil:
		return "Vault"
	case spec.Venafi != nil:
		return "Venafi"
	default:
		return ""
	}
}

// Lineage lists the CA Secrets above a signer's certificates, nearest first, as
// far as each names the issuer that made it.
func (r *Resolver) Lineage(ctx context.Context, signer *Signer, now time.Time) ([]client.ObjectKey, error) {
	var lineage []client.ObjectKey
	for signer != nil && signer.IssuingCA != nil && !slices.Contains(lineage, signer.Secret) && len(lineage) < pki.MaxChainLength {
		lineage = append(lineage, signer.Secret)
		secret, err := r.Cluster.Secrets.Get(ctx, signer.Secret)
		if err != nil {
			return nil, err
		}
		if secret == nil {
			break
		}
		ref := kube.IssuerOf(secret)
		if ref.Name == "" {
			break
		}
		if signer, err = r.Resolve(ctx, secret.Namespace, ref, now); err != nil && problem.From(err) == nil {
			return nil, err
		}
	}
	return lineage, nil
}

// newIssuer returns an empty issuer. A key with no namespace is a ClusterIssuer's.
func newIssuer(key client.ObjectKey) cmapi.GenericIssuer {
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
