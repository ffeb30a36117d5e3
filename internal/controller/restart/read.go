package restart

import (
	"cmp"
	"context"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/published"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
	"github.com/certlet/certlet/internal/workload"
)

// mounted is some material as a new pod would get it. Its content is empty if it is absent,
// damaged or none of certlet's.
type mounted struct {
	content
	// presents and trusts tell that the pods see its certificate, and its roots.
	presents, trusts bool
	// blocksStart tells that no pod can have started with it as it is.
	blocksStart bool
	// origin is where it gets its roots from. Only the injector knows that of an injected ConfigMap.
	origin trust.Origin
	// stale is as in workload.Mount.
	stale time.Duration
	// signer is set for a pod certificate from a certlet issuer that has a CA.
	signer *podSigner
}

func mountOf(mounts []mounted, material workload.Material) (mounted, bool) {
	if i := slices.IndexFunc(mounts, func(m mounted) bool { return m.Material == material }); i >= 0 {
		return mounts[i], true
	}
	return mounted{}, false
}

// uses are all the mounts of one material.
type uses []workload.Mount

func (u uses) see(keys ...string) bool {
	return slices.ContainsFunc(u, func(m workload.Mount) bool { return m.Sees(keys...) })
}

func (u uses) required() bool {
	return slices.ContainsFunc(u, func(m workload.Mount) bool { return !m.Optional })
}

// readMounts reads each material of the workload's template once. The method for each kind fills
// in a mounted, and reports whether the kubelet would find what the template names.
func (r *reconciler) readMounts(ctx context.Context, w workload.Workload) ([]mounted, error) {
	var order []workload.Material
	all := map[workload.Material]uses{}
	for _, mount := range workload.Mounts(&w.Template.Spec) {
		if all[mount.Material] == nil && mount.Name != "" {
			order = append(order, mount.Material)
		}
		all[mount.Material] = append(all[mount.Material], mount)
	}
	mounts := make([]mounted, len(order))
	for i, material := range order {
		m, key := &mounts[i], client.ObjectKey{Namespace: w.GetNamespace(), Name: material.Name}
		var exists bool
		var err error
		switch material.Kind {
		case workload.Secret:
			exists, err = r.readSecret(ctx, key, all[material], m)
		case workload.ConfigMap:
			exists, err = r.readConfigMap(ctx, key, all[material], m)
		case workload.TrustBundle:
			exists, err = r.readTrustBundle(ctx, key.Name, all[material], m)
		case workload.Signer:
			exists, err = r.readSigner(ctx, key, all[material], m)
		}
		if err != nil {
			return nil, err
		}
		for _, use := range all[material] {
			m.stale = max(m.stale, use.Stale)
		}
		m.Material, m.blocksStart = material, !exists && all[material].required()
	}
	return mounts, nil
}

func holdsCertificate(secret metav1.Object) bool {
	annotations := secret.GetAnnotations()
	return annotations[cmapi.CertificateNameKey] != "" || annotations[certletv1.ImportNameAnnotation] != ""
}

func (r *reconciler) readSecret(ctx context.Context, key client.ObjectKey, u uses, m *mounted) (exists bool, err error) {
	// A pod's other Secrets, such as its database's password, are never fetched.
	unlabelled := kube.Metadata(&corev1.Secret{})
	if err := r.Cluster.Get(ctx, key, unlabelled); err == nil && !holdsCertificate(unlabelled) {
		return true, nil
	}
	secret, err := r.Cluster.Secrets.Get(ctx, key)
	if err != nil || secret != nil && !holdsCertificate(secret) {
		return true, err
	}
	m.presents, m.trusts, m.origin = u.see(tlssecret.PresentedKeys...), u.see(tlssecret.TrustedKeys...), trust.FromSecret(key)
	if c := tlssecret.Read(secret); c.Err == nil {
		m.Chain, m.Roots = digestOf(c.Certificates()), rootsOf(c.CAs)
		if c.Root != nil {
			m.Under = pki.Fingerprint(c.Root)
		}
	}
	return secret != nil, nil
}

func (r *reconciler) readConfigMap(ctx context.Context, key client.ObjectKey, u uses, m *mounted) (exists bool, err error) {
	cached := kube.Metadata(&corev1.ConfigMap{})
	if err := r.Cluster.Get(ctx, key, cached); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	if issuer := published.IssuerOf(cached); issuer != "" {
		return r.readPublished(ctx, key, issuer, u, m)
	}
	t, err := r.Targets.Get(ctx, target.Key{Kind: target.ConfigMap, Namespace: key.Namespace, Name: key.Name})
	if t == nil {
		return true, err
	}
	var roots pki.Certificates
	for _, entry := range t.Entries {
		held, _ := pki.ParseCertificates(entry.Bundle)
		roots, m.trusts = roots.With(held...), m.trusts || u.see(entry.Name)
	}
	m.Roots = rootsOf(roots)
	awaited := m.trusts && len(roots) == 0 && slices.ContainsFunc(u, func(use workload.Mount) bool { return use.Listed })
	return !awaited, nil
}

func (r *reconciler) readPublished(ctx context.Context, key client.ObjectKey, issuer string, u uses, m *mounted) (exists bool, err error) {
	known, _ := r.published.Get(key)
	configMap, err := r.Cluster.ConfigMap(ctx, key, known)
	if configMap == nil {
		return false, err
	}
	r.published.Add(key, configMap)
	m.Roots, m.trusts = rootsOf(published.Roots(configMap)), u.see(published.Keys(configMap)...)
	m.origin = trust.FromSecret(r.Authorities.SecretKey(authority.NewIssuer(client.ObjectKey{Name: issuer})))
	return true, nil
}

func (r *reconciler) readTrustBundle(ctx context.Context, name string, u uses, m *mounted) (exists bool, err error) {
	if !r.TrustBundles.Open() {
		return false, nil
	}
	var bundle certificatesv1.ClusterTrustBundle
	if err := r.Cluster.Get(ctx, client.ObjectKey{Name: name}, &bundle, client.UnsafeDisableDeepCopy); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	if issuer, ok := podcert.IssuerOf(bundle.Spec.SignerName); ok && name == podcert.BundleName(issuer.Name) {
		roots, _ := pki.ParseCertificates([]byte(bundle.Spec.TrustBundle))
		m.Roots, m.trusts, m.origin = rootsOf(roots), u.see(), trust.FromSecret(r.Authorities.SecretKey(authority.NewIssuer(issuer)))
	}
	return true, nil
}

// readSigner takes the pod's namespace and the signer's name as key.
func (r *reconciler) readSigner(ctx context.Context, key client.ObjectKey, u uses, m *mounted) (exists bool, err error) {
	issuer, ok := podcert.IssuerOf(key.Name)
	if !ok || issuer.Namespace != "" && issuer.Namespace != key.Namespace {
		return false, nil
	}
	secret, ca, err := r.Authorities.Read(ctx, authority.NewIssuer(issuer))
	if problem.From(err) != nil {
		return false, nil // the issuer's status shows it
	} else if secret == nil {
		return false, err
	}
	shortest := slices.MinFunc(u, func(a, b workload.Mount) int { return cmp.Compare(a.Lifetime, b.Lifetime) })
	m.signer = &podSigner{signing: ca.Signing.Chain, history: ca.History(), lifetime: shortest.Lifetime}
	m.Roots, m.Ends, m.presents = rootsOf(m.signer.usableRoots()), ca.Signing.Chain.End().UTC(), u.see()
	return true, nil
}

// changedAt returns a time that is no earlier than c. It asks the API server, since the
// caches drop managedFields.
func (r *reconciler) changedAt(ctx context.Context, namespace string, m mounted, c change, now time.Time) (time.Time, error) {
	var obj *metav1.PartialObjectMetadata
	switch c.Kind {
	case workload.Secret:
		obj = kube.Metadata(&corev1.Secret{})
	case workload.ConfigMap:
		obj = kube.Metadata(&corev1.ConfigMap{})
	case workload.TrustBundle:
		obj, namespace = kube.Metadata(&certificatesv1.ClusterTrustBundle{}), ""
	case workload.Signer:
		return m.signer.signedUntil(c.Root, now), nil
	}
	if err := r.Cluster.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: c.Name}, obj); err != nil {
		return time.Time{}, err
	}
	return kube.LastWritten(obj, now), nil
}
