package inject

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
)

// Reasons of the Warnings on a target.
const (
	reasonUnresolved = "UnresolvedReference"
	reasonForbidden  = "InjectionNotAllowed"
)

// errNotOurs marks an entry that is left alone with no Warning from the injector, because
// the serving controller reports the fault.
var errNotOurs = errors.New("reported elsewhere")

// desiredBundle is what one entry's annotations ask for.
type desiredBundle struct {
	// follows lists the entry's origins, including those that cannot be read yet.
	follows []trust.Origin
	bundle  rotation.Bundle
	// named is the CA Secret of the issuer that the annotation names as KIND/NAME, if it does.
	named trust.Origin
}

// wantsCainjector reports whether t has one of cert-manager's annotations.
func wantsCainjector(t *target.Target) bool {
	_, ok := t.Kind.CainjectorInjection(t.Meta)
	return ok
}

// wantsCertlet reports whether t has one of certlet's own annotations.
func (r *reconciler) wantsCertlet(t *target.Target) bool {
	return len(t.Kind.CertletInjections(t.Meta, r.OpenShift)) > 0
}

// fromCainjectorAnnotations adds the roots of a Certificate, a Secret or the API server.
func (r *reconciler) fromCainjectorAnnotations(ctx context.Context, t *target.Target, want *desiredBundle) error {
	injection, _ := t.Kind.CainjectorInjection(t.Meta)
	switch key := injection.Origin.ObjectKey(); {
	case injection.Invalid != nil:
		return injection.Invalid
	case injection.Origin.Kind == cmapi.CertificateKind:
		return r.fromCertificate(ctx, key, want)
	case injection.Origin.Kind == objectref.SecretKind:
		return r.fromSecret(ctx, key, want, func(secret *corev1.Secret) error {
			if secret.Annotations[cmapi.AllowsInjectionFromSecretAnnotation] == "true" {
				return nil
			}
			return problem.New(reasonForbidden, `Secret %s does not allow injection; annotate it with %s: "true"`, key, cmapi.AllowsInjectionFromSecretAnnotation)
		})
	}
	roots, err := pki.ParseCertificates(r.APIServerCA)
	if err != nil {
		return problem.New(reasonUnresolved, "certlet's kubeconfig holds no CA for the API server (%v); give it one", err)
	}
	want.bundle = want.bundle.Join(rotation.Bundle{Roots: roots})
	return nil
}

// fromCertletAnnotations adds the roots that certlet's own annotations ask for in one entry.
func (r *reconciler) fromCertletAnnotations(ctx context.Context, t *target.Target, entry target.Entry, want *desiredBundle) error {
	for i, injection := range t.Kind.CertletInjections(t.Meta, r.OpenShift) {
		var err error
		switch origin := injection.Origin; {
		case t.Kind == target.ConfigMap && injection.Key != entry.Name: // it is for the other key
		case injection.Invalid != nil:
			err = injection.Invalid
		case origin.Kind == cmapi.CertificateKind:
			err = r.fromCertificate(ctx, origin.ObjectKey(), want)
		case origin == objectref.DefaultIssuer && strings.EqualFold(injection.Value, "true"): // implied, and not named
			err = r.fromCertletIssuer(ctx, "", issuerref.Default, want)
		case origin.Kind != "":
			err = r.fromNamedIssuer(ctx, origin.ObjectKey(), want)
		case entry.Service != nil || i == 0: // a URL is no fault if an earlier annotation has named an issuer
			err = r.fromCalledService(ctx, t, entry, want)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fromNamedIssuer adds the roots of a certlet issuer that an annotation names as KIND/NAME.
func (r *reconciler) fromNamedIssuer(ctx context.Context, issuer client.ObjectKey, want *desiredBundle) error {
	want.named = trust.FromSecret(r.Resolver.Authorities.SecretKey(authority.NewIssuer(issuer)))
	want.follows = append(want.follows, want.named)
	err := r.fromCertletIssuer(ctx, issuer.Namespace, issuerref.ToCertlet(issuer), want)
	if fault := problem.From(err); fault != nil {
		return problem.New(reasonUnresolved, "%s", fault.Message)
	}
	return err
}

// fromCalledService adds the CA of the Service that an entry calls.
func (r *reconciler) fromCalledService(ctx context.Context, t *target.Target, entry target.Entry, want *desiredBundle) error {
	switch secretName, serving := t.Meta.Annotations[certletv1.ServingSecretAnnotation]; {
	case entry.Service == nil:
		return problem.New(reasonUnresolved, "%s calls a URL, not a Service, so certlet cannot tell its CA; use %s, or %s: %s/NAME",
			describe(entry), cmapi.WantInjectAnnotation, certletv1.InjectAnnotation, certletv1.ClusterIssuerKind)
	case !serving:
		return r.fromService(ctx, entry, want)
	case len(validation.IsDNS1123Subdomain(secretName)) > 0:
		return errNotOurs
	default:
		return r.fromServingSecret(ctx, client.ObjectKey{Namespace: entry.Service.Namespace, Name: secretName}, want)
	}
}

// fromService takes the Secret that the Service names, or else that of the
// oldest Certificate for the Service's name.
func (r *reconciler) fromService(ctx context.Context, entry target.Entry, want *desiredBundle) error {
	key := entry.Service.ObjectKey
	service := kube.Metadata(&corev1.Service{})
	if err := r.Cluster.Get(ctx, key, service); client.IgnoreNotFound(err) != nil {
		return err
	}
	name := service.Annotations[target.ServiceAnnotation(service.Annotations, r.OpenShift)]
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		if err := r.fromServingSecret(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, want); !errors.Is(err, errNotOurs) {
			return err
		}
	}

	var list cmapi.CertificateList
	if err := r.Cluster.List(ctx, &list, client.InNamespace(key.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	covering := slices.DeleteFunc(list.Items, func(crt cmapi.Certificate) bool { return !slices.Contains(crt.Spec.DNSNames, entry.Service.DNSName()) })
	if len(covering) == 0 {
		return problem.New(reasonUnresolved, "%s calls Service %s, which has no certificate; annotate the Service with %s, or see its Events",
			describe(entry), key, certletv1.ServingSecretAnnotation)
	}
	oldest := slices.MinFunc(covering, func(a, b cmapi.Certificate) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return r.fromCertificate(ctx, client.ObjectKeyFromObject(&oldest), want)
}

// fromServingSecret adds the roots of a Secret that a serving-secret annotation names.
// If no Certificate writes that Secret it returns errNotOurs, since the serving
// controller tells the applicant why it created none.
func (r *reconciler) fromServingSecret(ctx context.Context, key client.ObjectKey, want *desiredBundle) error {
	err := r.fromSecret(ctx, key, want, func(secret *corev1.Secret) error {
		if tlssecret.CertificateOf(secret) == "" {
			return errNotOurs
		}
		return nil
	})
	var crt cmapi.Certificate // an applicant's Certificate is named after its Secret
	if r.Cluster.Get(ctx, key, &crt, client.UnsafeDisableDeepCopy) == nil && crt.Spec.SecretName == key.Name && r.fromNextIssuer(ctx, &crt, want) {
		return nil
	}
	if problem.From(err) != nil {
		if claims, err := r.Secrets.Claims(ctx, key); err == nil && len(claims) == 0 {
			return errNotOurs
		}
	}
	return err
}

func (r *reconciler) fromCertificate(ctx context.Context, key client.ObjectKey, want *desiredBundle) error {
	want.follows = append(want.follows, trust.FromCertificate(key))
	var crt cmapi.Certificate
	if err := r.Cluster.Get(ctx, key, &crt, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
		return problem.New(reasonUnresolved, "Certificate %s does not exist; create it, or correct the annotation", key)
	} else if err != nil {
		return err
	}
	err := r.fromSecret(ctx, client.ObjectKey{Namespace: key.Namespace, Name: crt.Spec.SecretName}, want, func(secret *corev1.Secret) error {
		if owner := tlssecret.CertificateOf(secret); owner != crt.Name {
			return problem.New(reasonForbidden, "Secret %s/%s was not issued for Certificate %q: its %s is %q. See the Certificate's status",
				secret.Namespace, secret.Name, crt.Name, cmapi.CertificateNameKey, owner)
		}
		return nil
	})
	if r.fromNextIssuer(ctx, &crt, want) {
		return nil
	}
	return err
}

// fromNextIssuer adds the roots of crt's certlet issuer if crt's Secret still holds
// another issuer's certificate, and reports whether it did. When cert-manager writes the
// Secret there is no root history to publish the next root, so the target must get that
// root from the issuer.
func (r *reconciler) fromNextIssuer(ctx context.Context, crt *cmapi.Certificate, want *desiredBundle) bool {
	if !issuerref.IsCertlet(crt.Spec.IssuerRef) {
		return false
	}
	secret, err := r.Cluster.Secrets.Get(ctx, client.ObjectKey{Namespace: crt.Namespace, Name: crt.Spec.SecretName})
	return err == nil && tlssecret.ChangesIssuer(secret, crt) &&
		r.Secrets.MayWrite(ctx, tlssecret.Writer{Kind: tlssecret.ByCertificate, Name: crt.Name}, client.ObjectKeyFromObject(secret), secret) == nil &&
		r.fromCertletIssuer(ctx, crt.Namespace, crt.Spec.IssuerRef, want) == nil
}

func (r *reconciler) fromSecret(ctx context.Context, key client.ObjectKey, want *desiredBundle, allowed func(*corev1.Secret) error) error {
	want.follows = append(want.follows, trust.FromSecret(key))
	secret, err := r.Cluster.Secrets.Get(ctx, key)
	if err != nil {
		return err
	}
	if secret == nil {
		return problem.New(reasonUnresolved, "Secret %s does not exist; see the status of the Certificate that should write it", key)
	}
	if err := allowed(secret); err != nil {
		return err
	}
	roots, damage := tlssecret.FilesOf(secret).Roots()
	bundle := tlssecret.HistoryOf(secret).Bundle(roots)
	if len(bundle.Roots) == 0 {
		return problem.New(reasonUnresolved, "The ca.crt of Secret %s cannot be injected: %v. Put the CA's certificate there, as PEM", key, damage)
	}
	want.bundle = want.bundle.Join(bundle)

	// A certlet issuer's root history is added too. The Secret lacks the pending and
	// distrusted roots if cert-manager writes it, or if its Certificate is stuck.
	if ref := tlssecret.IssuerOf(secret); issuerref.IsCertlet(ref) {
		if err := r.fromCertletIssuer(ctx, key.Namespace, ref, want); err != nil && problem.From(err) == nil {
			return err
		}
	}
	if damage != nil && !errors.Is(damage, pki.ErrEmpty) {
		return problem.New(reasonUnresolved, "Not all of the ca.crt of Secret %s can be injected: %v. Put the CA's certificates there, as PEM", key, damage)
	}
	return nil
}

func (r *reconciler) fromCertletIssuer(ctx context.Context, namespace string, ref cmmeta.IssuerReference, want *desiredBundle) error {
	s, err := r.Resolver.Resolve(ctx, namespace, ref, r.Cluster.Now())
	if err != nil {
		return err
	}
	want.follows = append(want.follows, trust.FromSecret(s.Secret))
	// An intermediate in a bundle would be a trust anchor, and outlast the distrust of its root.
	want.bundle = want.bundle.Join(s.CA.History.Bundle(pki.Certificates{s.CA.Chain.Root()}))
	return nil
}

func describe(entry target.Entry) string {
	if entry.Name == "" {
		return "It"
	}
	return "Webhook " + entry.Name
}

// addAnnounced gives each entry the distrusted roots of the CAs that reach its namespace,
// or that of an origin. So a root leaves it even if that origin is gone or stuck, or if the
// entry got the root from an origin that it no longer follows.
func (r *reconciler) addAnnounced(ctx context.Context, t *target.Target, desired []desiredBundle) error {
	for i, entry := range t.Entries {
		namespaces := []string{namespaceOf(t, entry)}
		for _, origin := range desired[i].follows {
			namespaces = append(namespaces, origin.Namespace)
		}
		announced, err := r.Resolver.Announced(ctx, namespaces...)
		if err != nil {
			return err
		}
		desired[i].bundle = desired[i].bundle.Join(rotation.Bundle{Distrusted: announced.Distrusted})
	}
	return nil
}

// namespaceOf is the namespace of a ConfigMap, or of the Service that an entry calls. It
// is empty for an entry that calls a URL.
func namespaceOf(t *target.Target, entry target.Entry) string {
	if entry.Service != nil {
		return entry.Service.Namespace
	}
	return t.Namespace
}
