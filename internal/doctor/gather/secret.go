package gather

import (
	"cmp"
	"context"
	"crypto"
	"maps"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/tlssecret"
)

// secret reads a Secret and the Certificate that asks for it. It is not ok if the Secret could
// not be read.
func (r *clusterReader) secret(ctx context.Context, key types.NamespacedName, missed *gaps) (secret doctor.Secret, ok bool) {
	secret = doctor.Secret{NamespacedName: key, Missing: true}
	if !validKey(key) {
		return secret, true
	}
	secret, err := r.secrets.do(key, func() (doctor.Secret, error) {
		var object corev1.Secret
		if err := r.client.Get(ctx, key, &object); err != nil {
			return secret, client.IgnoreNotFound(err)
		}
		return publicPart(&object), nil
	})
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
	secret := doctor.Secret{
		NamespacedName: client.ObjectKeyFromObject(object), Labels: object.Labels, Written: object.CreationTimestamp.Time,
		AllowsInjection: object.Annotations[cmapi.AllowsInjectionFromSecretAnnotation] == "true",
		CertificateName: object.Annotations[cmapi.CertificateNameKey],
	}
	for _, entry := range object.ManagedFields {
		if entry.Time != nil && entry.Time.After(secret.Written) && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:data"`) {
			secret.Written = entry.Time.Time
		}
	}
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
	return secret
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

// withIssuer adds the state of a Certificate's issuer, if that is of a kind that certlet knows.
func (r *clusterReader) withIssuer(ctx context.Context, certificate doctor.Certificate, missed *gaps) *doctor.Certificate {
	found := &certificate
	ref := certificate.Spec.IssuerRef
	kind, group := cmp.Or(ref.Kind, cmapi.IssuerKind), cmp.Or(ref.Group, cmapi.SchemeGroupVersion.Group)
	issuer, known := map[string]client.Object{
		"Issuer.cert-manager.io":           &cmapi.Issuer{},
		"ClusterIssuer.cert-manager.io":    &cmapi.ClusterIssuer{},
		"CertletIssuer.certlet.dev":        &certletv1.CertletIssuer{},
		"CertletClusterIssuer.certlet.dev": &certletv1.CertletClusterIssuer{},
	}[kind+"."+group]
	if !known {
		return found
	}
	key := types.NamespacedName{Namespace: certificate.Namespace, Name: ref.Name}
	if found.IssuerMissing = !validKey(key); found.IssuerMissing {
		return found
	}
	switch err := r.client.Get(ctx, key, issuer); {
	case apierrors.IsNotFound(err):
		found.IssuerMissing = true
	case err != nil:
		missed.add(gap("read "+kind+" "+ref.Name, "get "+strings.ToLower(kind)+"s."+group, err))
	default:
		found.IssuerNotReady = notReady(issuer)
	}
	return found
}

func notReady(issuer client.Object) string {
	switch issuer := issuer.(type) {
	case cmapi.GenericIssuer:
		for _, c := range issuer.GetStatus().Conditions {
			if c.Type == cmapi.IssuerConditionReady && c.Status == cmmeta.ConditionFalse {
				return c.Reason + ": " + c.Message
			}
		}
	case interface{ GetConditions() []metav1.Condition }:
		if c := meta.FindStatusCondition(issuer.GetConditions(), "Ready"); c != nil && c.Status == metav1.ConditionFalse {
			return c.Reason + ": " + c.Message
		}
	}
	return ""
}
