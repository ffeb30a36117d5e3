package trust

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/tlssecret"
)

// A CA Secret that is deleted or restored forgets roots that its readers still hold.
// These two methods find them again. What they read is not tracked.

// HeldByReaders lists the roots that the scope's readers hold.
func (s *Surveyor) HeldByReaders(ctx context.Context, scope Scope) pki.Certificates {
	var held pki.Certificates
	for _, reader := range s.readers {
		held = held.With(reader.Holding(kube.Untracked(ctx), scope)...)
	}
	return held
}

// HeldBySecrets lists the roots in the ca.crt of those leaf Secrets that matter. An empty
// namespace stands for all.
func (s *Surveyor) HeldBySecrets(ctx context.Context, namespace string, matters func(*corev1.Secret) bool) (pki.Certificates, error) {
	var list corev1.SecretList
	if err := s.secrets.cluster.List(kube.Untracked(ctx), &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	files := sets.New[string]() // the leaves of one CA mostly have the same file
	for i := range list.Items {
		if secret := &list.Items[i]; matters(secret) {
			files.Insert(string(tlssecret.FilesOf(secret).CAPEM))
		}
	}
	return RootsIn(files), nil
}

// RootsIn lists the sound certificates in some PEM files.
func RootsIn(files sets.Set[string]) pki.Certificates {
	var held pki.Certificates
	for _, file := range sets.List(files) {
		roots, _ := pki.ParseCertificates([]byte(file))
		held = append(held, roots...)
	}
	return held
}
