package gather

import (
	"context"
	"crypto"
	"crypto/x509"
	"maps"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/tlssecret"
)

// secret reads a Secret and the Certificate that asks for it. It is not ok if the Secret could
// not be read.
func (r *clusterReader) secret(ctx context.Context, key types.NamespacedName, missed *gaps) (secret doctor.Secret, ok bool) {
	if !validKey(key) {
		return doctor.Secret{NamespacedName: key, Missing: true}, true
	}
	secret, err := r.readSecret(ctx, key)
	if err != nil {
		missed.add(gap("read Secret "+key.String(), "get secrets in "+key.Namespace, err))
		return secret, false
	}

	certificates, err := r.certificatesIn(ctx, key.Namespace)
	// Without the CRD there is no Certificate to miss, unless the Secret says that it had one.
	if err != nil && (secret.CertificateName != "" || secret.Missing && !meta.IsNoMatchError(err)) {
		missed.add(gap("read the Certificate of Secret "+key.String(), "list certificates.cert-manager.io in "+key.Namespace, err))
	}
	if owner := writerOf(secret, certificates); owner != nil {
		secret.Certificate = r.withIssuer(ctx, *owner, missed)
	}
	return secret, true
}

// readSecret reads a Secret alone. One that cannot be read is Missing as well.
func (r *clusterReader) readSecret(ctx context.Context, key types.NamespacedName) (doctor.Secret, error) {
	return r.secrets.do(key, func() (doctor.Secret, error) {
		missing := doctor.Secret{NamespacedName: key, Missing: true}
		if !validKey(key) {
			return missing, nil
		}
		var object corev1.Secret
		if err := r.client.Get(ctx, key, &object); err != nil {
			return missing, client.IgnoreNotFound(err)
		}
		return publicPart(&object), nil
	})
}

// writerOf returns the Certificate that writes the Secret, by the controllers' own
// rule, or nil if none names it.
func writerOf(secret doctor.Secret, certificates []doctor.Certificate) *doctor.Certificate {
	var claims []tlssecret.Claim
	for _, c := range certificates {
		if c.Spec.SecretName == secret.Name {
			claims = append(claims, tlssecret.Claim{Kind: tlssecret.ByCertificate, Name: c.Name, Created: c.CreationTimestamp.Time})
		}
	}
	if len(claims) == 0 {
		return nil
	}
	marked := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{cmapi.CertificateNameKey: secret.CertificateName}}}
	name := tlssecret.Winner(claims, marked).Name
	return &certificates[slices.IndexFunc(certificates, func(c doctor.Certificate) bool { return c.Name == name })]
}

// publicPart looks at every data key, since charts and operators agree on no names.
func publicPart(object *corev1.Secret) doctor.Secret {
	history := tlssecret.HistoryOf(object)
	secret := doctor.Secret{
		NamespacedName: client.ObjectKeyFromObject(object), Labels: object.Labels, Written: kube.LastWritten(object, object.CreationTimestamp.Time),
		AllowsInjection: object.Annotations[cmapi.AllowsInjectionFromSecretAnnotation] == "true",
		CertificateName: tlssecret.CertificateOf(object), ImportName: object.Annotations[certletv1.ImportNameAnnotation],
		FromCertlet: issuerref.IsCertlet(tlssecret.IssuerOf(object)), Distrusts: history.Distrusts(),
	}
	secret.DistrustedRoot, _ = x509.ParseCertificate(history.Own) // nil if there is none
	var keys []crypto.PublicKey
	for _, value := range object.Data {
		if key, err := pki.ParseKey(value); err == nil {
			keys = append(keys, key.Public())
		}
	}
	// In reverse order tls.crt comes before ca.crt and tls-combined.pem, so findings name
	// tls.crt when several keys hold the same certificate.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(object.Data))) {
		certificates, _ := pki.ParseCertificates(object.Data[name])
		if len(certificates) == 0 {
			continue
		}
		chain := doctor.Chain{Key: name, Certificates: certificates}
		for _, key := range keys {
			chain.Pairing = doctor.KeyDiffers
			if equal, _ := cmpki.PublicKeysEqual(key, certificates[0].PublicKey); equal {
				chain.Pairing = doctor.KeyMatches
				break
			}
		}
		secret.Chains = append(secret.Chains, chain)
		if name == cmmeta.TLSCAKey {
			secret.CA = certificates
		}
	}
	if leaf := secret.Leaf(); leaf != nil {
		secret.Issued, secret.IssuedIsEstimate = issuedAt(object, leaf, secret.Written)
	}
	return secret
}

// issuedAt is when a Secret got its leaf. The last write may be later, and have changed only ca.crt.
func issuedAt(object *corev1.Secret, leaf *x509.Certificate, written time.Time) (_ time.Time, isEstimate bool) {
	if issuance := tlssecret.IssuanceOf(object); issuance != nil && issuance.Serial == pki.Serial(leaf) && !issuance.Signed.IsZero() {
		return issuance.Signed, false
	}
	// A leaf for a Certificate is stored as soon as it is signed, but its issuer may backdate it.
	if signed := leaf.NotBefore.Add(pki.ClockSkew); tlssecret.CertificateOf(object) != "" && signed.Before(written) {
		return signed, true
	}
	return written, true
}

// certificatesIn decodes them one by one: the CRD admits values such as `duration: 90d` that the
// Go type does not, and one of those must not hide the rest.
func (r *clusterReader) certificatesIn(ctx context.Context, namespace string) ([]doctor.Certificate, error) {
	return r.certificates.do(namespace, func() ([]doctor.Certificate, error) {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(cmapi.SchemeGroupVersion.WithKind(cmapi.CertificateKind + "List"))
		var certificates []doctor.Certificate
		err := each(ctx, r.client, list, func(object *unstructured.Unstructured) {
			certificates = append(certificates, decodeCertificate(object))
		}, client.InNamespace(namespace))
		return certificates, err
	})
}

func decodeCertificate(object *unstructured.Unstructured) doctor.Certificate {
	decoded := &cmapi.Certificate{}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, decoded)
	if err == nil {
		return doctor.Certificate{Certificate: decoded}
	}
	spec := func(path ...string) string {
		value, _, _ := unstructured.NestedString(object.Object, append([]string{"spec"}, path...)...)
		return value
	}
	return doctor.Certificate{Unreadable: err.Error(), Certificate: &cmapi.Certificate{
		ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName()},
		Spec: cmapi.CertificateSpec{
			SecretName: spec("secretName"),
			IssuerRef:  cmmeta.IssuerReference{Group: spec("issuerRef", "group"), Kind: spec("issuerRef", "kind"), Name: spec("issuerRef", "name")},
		},
	}}
}
