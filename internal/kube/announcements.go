package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
)

const (
	announcingField = "announcing"
	// anyAnnouncer stands, in the tracker, for whichever Secrets of a namespace have an
	// announcement. No object can have this name.
	anyAnnouncer = "(announcing)"
)

// Announces reports whether a Secret, or its metadata, has an announcement.
func Announces(secret client.Object) bool {
	return secret.GetAnnotations()[certletv1.AnnouncementAnnotation] != ""
}

func indexAnnouncements(c *Cluster) {
	for _, secret := range []client.Object{&corev1.Secret{}, Metadata(&corev1.Secret{})} {
		c.Index(secret, announcingField, func(obj client.Object) []string {
			if Announces(obj) {
				return []string{"true"}
			}
			return nil
		})
	}
}

// Announcements lists the values of certlet.dev/announcement on a namespace's Secrets.
// The pass's key is queued again when such a Secret appears, changes or goes, but not
// for the namespace's other Secrets.
func (s *Secrets) Announcements(ctx context.Context, namespace string) ([]string, error) {
	if err := Track(ctx, Key{"Secret", client.ObjectKey{Namespace: namespace, Name: anyAnnouncer}}); err != nil {
		return nil, err
	}
	var whole corev1.SecretList
	var partial metav1.PartialObjectMetadataList
	partial.SetGroupVersionKind(gvkOf(&whole))
	for _, list := range []client.ObjectList{&whole, &partial} {
		if err := s.cluster.List(ctx, list, client.InNamespace(namespace), client.MatchingFields{announcingField: "true"}, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	var values []string
	for i := range whole.Items {
		values = append(values, whole.Items[i].Annotations[certletv1.AnnouncementAnnotation])
	}
	for i := range partial.Items {
		values = append(values, partial.Items[i].Annotations[certletv1.AnnouncementAnnotation])
	}
	return values, nil
}
