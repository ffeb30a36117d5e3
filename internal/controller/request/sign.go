package request

import (
	"context"
	"crypto"
	"errors"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/validate"
)

// answer is a signed request.
type answer struct {
	chain pki.Chain
	roots pki.Certificates
}

// permanentError marks a Problem that lies in the request itself, which cannot be
// edited. Any other Problem leaves the request pending.
type permanentError struct{ error }

func (h permanentError) Unwrap() error { return h.error }

func failf(reason, format string, args ...any) error {
	return permanentError{problem.New(reason, format, args...)}
}

// sign answers an approved request to an Issuer or ClusterIssuer.
func (r *reconciler) sign(ctx context.Context, request *cmapi.CertificateRequest, now time.Time) (answer, error) {
	asked, err := pki.NewRequest(&request.Spec)
	if invalid := validate.Request(&request.Spec); invalid != nil {
		err = invalid
	}
	if err != nil {
		return answer{}, failf("InvalidRequest", "The request is invalid: %v. Create a new one", err)
	}
	signer, err := r.resolver.Resolve(ctx, request.Namespace, request.Spec.IssuerRef, now)
	if err != nil {
		return answer{}, err
	}
	var key crypto.Signer
	if signer.IssuingCA == nil {
		if key, err = r.privateKey(ctx, request); err != nil {
			return answer{}, err
		}
	}
	chain, err := signer.Sign(asked, key, now)
	switch {
	case errors.Is(err, pki.ErrKeyMismatch):
		return answer{}, failf("ErrorKeyMatch", "The key in Secret %q is not the one in spec.request; create a new request for that key",
			request.Annotations[cmapi.CertificateRequestPrivateKeyAnnotationKey])
	case err != nil:
		return answer{}, failf("SigningError", "The request cannot be signed: %v", err)
	case signer.IssuingCA == nil:
		return answer{chain, pki.Certificates(chain)}, nil
	default:
		return answer{chain, signer.IssuingCA.Roots()}, nil
	}
}

// privateKey reads the key that a self-signed request names. It comes from the
// request's namespace even for a ClusterIssuer, and signs only a CSR that it
// has signed itself, so naming a Secret gives no use of someone else's key.
func (r *reconciler) privateKey(ctx context.Context, request *cmapi.CertificateRequest) (crypto.Signer, error) {
	name := client.ObjectKey{Namespace: request.Namespace, Name: request.Annotations[cmapi.CertificateRequestPrivateKeyAnnotationKey]}
	if len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		return nil, failf("MissingAnnotation", "Annotation %s: found %q, want the name of the Secret that holds the request's key. Create a new request with it",
			cmapi.CertificateRequestPrivateKeyAnnotationKey, name.Name)
	}
	secret, err := r.cluster.Secrets.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	if secret == nil {
		return nil, problem.New("MissingSecret", "Secret %q does not exist; create it, with the request's key in tls.key", name.Name)
	}
	key, err := pki.ParseKey(secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, problem.New("ErrorParsingKey", "tls.key of Secret %q cannot be used: %v. Put the request's key there, as PEM", name.Name, err)
	}
	return key, nil
}
