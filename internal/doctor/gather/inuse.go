package gather

import (
	"cmp"
	"context"
	"maps"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/rotation"
)

// This file reads the Secrets that are in use, whether or not a target leads to them.

var secretKind = corev1.SchemeGroupVersion.WithKind("Secret")

// readSecrets fetches only TLS Secrets. Of a pod's others, such as its database's password, it sees the metadata.
func (s *survey) readSecrets(ctx context.Context, workloads []*podGroup) {
	users := s.secretUsers(ctx, workloads)
	inUse := map[types.NamespacedName]bool{}
	homes := s.placeClusterCAs()
	s.kinds.try(secretKind.Kind, "secrets", func() error {
		err := each(ctx, s.client, metadataList(secretKind), func(secret *metav1.PartialObjectMetadata) {
			s.noteAnnouncement(secret, homes)
			if key := client.ObjectKeyFromObject(secret); users[key] != nil && secret.Annotations[cmapi.CertificateNameKey]+secret.Annotations[certletv1.ImportNameAnnotation] != "" {
				inUse[key] = true
			}
		}, s.scope())
		if err == nil {
			// Nearly all have this type, so a list spares a request for each.
			err = each(ctx, s.client, &corev1.SecretList{}, func(secret *corev1.Secret) {
				if key := client.ObjectKeyFromObject(secret); users[key] != nil {
					inUse[key] = true
					s.secrets.set(key, publicPart(secret))
				}
			}, s.scope(), client.MatchingFields{"type": string(corev1.SecretTypeTLS)})
		}
		keys := sortedKeys(inUse)
		secrets := make([]doctor.SecretInUse, len(keys))
		readErr := inParallel(len(keys), func(i int) error {
			secret, err := s.readSecret(ctx, keys[i])
			secrets[i] = doctor.SecretInUse{Secret: secret, Users: users[keys[i]]}
			return err
		})
		s.found.Secrets = slices.DeleteFunc(secrets, func(s doctor.SecretInUse) bool { return s.Missing })
		return cmp.Or(err, readErr)
	})
	for _, home := range homes {
		if s.namespace != "" && home != s.namespace {
			s.tryOutside(secretKind.Kind, "secrets in "+home, func() error {
				return each(ctx, s.client, metadataList(secretKind), func(secret *metav1.PartialObjectMetadata) { s.noteAnnouncement(secret, homes) }, client.InNamespace(home))
			})
		}
	}
}

func (s *survey) secretUsers(ctx context.Context, workloads []*podGroup) map[types.NamespacedName][]doctor.Object {
	users := map[types.NamespacedName][]doctor.Object{}
	add := func(uses ...inventory.Use) {
		for _, use := range uses {
			key, user := use.Read.ObjectKey(), doctor.Object(use.Reader)
			if !slices.Contains(users[key], user) {
				users[key] = append(users[key], user)
			}
		}
	}
	for _, w := range workloads {
		for name := range w.secrets {
			add(inventory.Use{Reader: objectref.Ref(w.Object), Read: objectref.Ref{Namespace: w.Namespace, Name: name}})
		}
	}
	s.tryOptional("Ingress", "ingresses.networking.k8s.io", func() error {
		return each(ctx, s.client, &networkingv1.IngressList{}, func(i *networkingv1.Ingress) { add(inventory.UsesOfIngress(i)...) }, s.scope())
	})
	s.tryOptional("Gateway", "gateways."+gatewayv1.GroupName, func() error {
		return each(ctx, s.client, &gatewayv1.GatewayList{}, func(g *gatewayv1.Gateway) {
			add(inventory.UsesOfListeners(objectref.To("Gateway", g), g.Spec.Listeners)...)
		}, s.scope())
	})
	s.tryOptional("ListenerSet", "listenersets."+gatewayv1.GroupName, func() error {
		return each(ctx, s.client, &gatewayv1.ListenerSetList{}, func(l *gatewayv1.ListenerSet) {
			add(inventory.UsesOfListeners(objectref.To("ListenerSet", l), l.Spec.Listeners)...)
		}, s.scope())
	})
	return users
}

// placeClusterCAs completes the CA Secrets of cluster issuers, whose namespaces only the controller's
// flags tell, and returns those two namespaces.
func (s *survey) placeClusterCAs() []string {
	own := cmp.Or(s.found.Controller.Namespace, install.Name)
	shared := s.found.Controller.Flags().ClusterResourceNamespace()
	for i := range s.found.Issuers {
		switch issuer := &s.found.Issuers[i]; issuer.Kind {
		case certletv1.ClusterIssuerKind:
			issuer.CASecret.Namespace = own
		case cmapi.ClusterIssuerKind:
			issuer.CASecret.Namespace = shared
		}
	}
	return slices.Compact([]string{own, shared})
}

// noteAnnouncement takes the namespaces whose CAs reach the whole cluster.
func (s *survey) noteAnnouncement(secret *metav1.PartialObjectMetadata, homes []string) {
	announcement := doctor.Announcement{Reach: secret.Namespace, Distrusts: rotation.ParseDistrusts(secret.Annotations[certletv1.AnnouncementAnnotation])}
	if slices.Contains(homes, secret.Namespace) {
		announcement.Reach = metav1.NamespaceAll
	}
	if !announcement.Empty() {
		s.found.Announcements = append(s.found.Announcements, announcement)
	}
}

func sortedKeys[V any](m map[types.NamespacedName]V) []types.NamespacedName {
	return slices.SortedFunc(maps.Keys(m), func(a, b types.NamespacedName) int { return cmp.Compare(a.String(), b.String()) })
}
