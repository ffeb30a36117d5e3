package gather

import (
	"cmp"
	"context"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/published"
	"github.com/certlet/certlet/internal/target"
)

var configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")

// readConfigMaps reads those that certlet injects or publishes. It also marks the workloads that
// certlet restarts, each of which owns a ConfigMap for its record.
func (s *survey) readConfigMaps(ctx context.Context, workloads []*podGroup) {
	// publishers holds every ConfigMap, with the issuer that has published it, if any.
	publishers := map[types.NamespacedName]string{}
	restarted := map[doctor.Object]bool{}
	var bundles []doctor.ConfigMap
	s.tryOptional(configMapKind.Kind, "configmaps", func() error {
		err := each(ctx, s.client, metadataList(configMapKind), func(object *metav1.PartialObjectMetadata) {
			key := client.ObjectKeyFromObject(object)
			publishers[key] = published.IssuerOf(object)
			// Doctor judges only ca.crt, and OpenShift's annotation is for another key.
			switch injections := target.ConfigMap.Injections(object, false); {
			case publishers[key] != "":
				issuer := doctor.Object{Kind: certletv1.ClusterIssuerKind, Name: publishers[key]}
				bundles = append(bundles, s.withWantedRoots(ctx, doctor.ConfigMap{NamespacedName: key, Origin: issuer}))
			case len(injections) > 0:
				m := doctor.ConfigMap{NamespacedName: key, Origin: doctor.Object(injections[0].Origin), Injection: &doctor.Injection{Injection: injections[0]}}
				bundles = append(bundles, s.withWantedRoots(ctx, m))
			case strings.HasPrefix(key.Name, certletv1.RestartRecordPrefix):
				for _, owner := range object.OwnerReferences {
					restarted[doctor.Object{Kind: owner.Kind, Namespace: key.Namespace, Name: owner.Name}] = true
				}
			}
		}, s.scope())
		if err == nil {
			err = s.fillConfigMaps(ctx, bundles)
		}
		if err == nil {
			bundles = slices.DeleteFunc(bundles, func(m doctor.ConfigMap) bool { return m.Missing })
			s.found.ConfigMaps = append(s.unpublished(ctx, publishers), bundles...)
		}
		return err
	})
	for _, w := range workloads {
		w.Restarts = restarted[w.Object]
	}
}

// fillConfigMaps lists those that have certlet's label, since an issuer may publish one in every namespace, and gets the rest.
func (s *survey) fillConfigMaps(ctx context.Context, bundles []doctor.ConfigMap) error {
	unread := map[types.NamespacedName]*doctor.ConfigMap{}
	for i, m := range bundles {
		unread[m.NamespacedName] = &bundles[i]
	}
	fill := func(m *doctor.ConfigMap, object *corev1.ConfigMap) {
		m.Roots, m.Written = published.Roots(object), kube.LastWritten(object, object.CreationTimestamp.Time)
	}
	err := each(ctx, s.client, &corev1.ConfigMapList{}, func(object *corev1.ConfigMap) {
		if key := client.ObjectKeyFromObject(object); unread[key] != nil {
			fill(unread[key], object)
			delete(unread, key)
		}
	}, s.scope(), client.MatchingLabels{certletv1.ManagedByLabel: certletv1.ManagedBy})
	if err != nil {
		return err
	}
	keys := sortedKeys(unread)
	return inParallel(len(keys), func(i int) error {
		var object corev1.ConfigMap
		err := s.client.Get(ctx, keys[i], &object)
		fill(unread[keys[i]], &object)
		unread[keys[i]].Missing = err != nil
		return client.IgnoreNotFound(err)
	})
}

// withWantedRoots adds the roots of m's origin.
func (s *survey) withWantedRoots(ctx context.Context, m doctor.ConfigMap) doctor.ConfigMap {
	if m.Origin.Kind != cmapi.CertificateKind {
		issuer := s.issuer(m.Origin)
		m.Wanted = issuer.Roots
		if m.Injection != nil {
			m.Injection.Dangling = issuer.Missing
		}
		return m
	}
	i := slices.IndexFunc(s.found.Certificates, func(c doctor.Certificate) bool { return c.Namespace == m.Namespace && c.Name == m.Origin.Name })
	if i < 0 {
		_, hidden := s.kinds.unlisted[cmapi.CertificateKind]
		m.Injection.Dangling = !hidden
		return m
	}
	// If Secrets cannot be read, the report says so already.
	secret, _ := s.readSecret(ctx, types.NamespacedName{Namespace: m.Namespace, Name: s.found.Certificates[i].Spec.SecretName})
	m.Wanted = secret.CA
	return m
}

// unpublished lists the places in which an issuer should have a ConfigMap, and has none.
func (s *survey) unpublished(ctx context.Context, publishers map[types.NamespacedName]string) (places []doctor.ConfigMap) {
	var issuers []doctor.Issuer
	for _, issuer := range s.listedIssuers {
		if issuer.Publish != nil && len(issuer.Roots) > 0 {
			issuers = append(issuers, issuer)
		}
	}
	if len(issuers) == 0 {
		return nil
	}
	namespaces := s.servedNamespaces(ctx)
	for _, issuer := range issuers {
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(issuer.Publish.NamespaceSelector, &metav1.LabelSelector{}))
		for _, namespace := range namespaces {
			key := types.NamespacedName{Namespace: namespace.Name, Name: issuer.Publish.ConfigMap}
			if publisher, exists := publishers[key]; err == nil && publisher != issuer.Name && selector.Matches(labels.Set(namespace.Labels)) {
				places = append(places, doctor.ConfigMap{NamespacedName: key, Origin: issuer.Object, Missing: !exists, Foreign: exists})
			}
		}
	}
	return places
}

// servedNamespaces lists those of the survey in which certlet can create objects.
func (s *survey) servedNamespaces(ctx context.Context) (namespaces []corev1.Namespace) {
	s.tryOutside("Namespace", "namespaces", func() (err error) {
		namespaces, err = all[corev1.Namespace](ctx, s.client, &corev1.NamespaceList{})
		return err
	})
	return slices.DeleteFunc(namespaces, func(n corev1.Namespace) bool {
		return n.DeletionTimestamp != nil || s.namespace != "" && n.Name != s.namespace || !s.found.Controller.Serves(n.Name)
	})
}
