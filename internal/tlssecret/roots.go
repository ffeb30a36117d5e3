package tlssecret

import (
	"context"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

// WriteDistrusts stores c's root history, takes distrusted roots out of ca.crt and the
// truststores, and touches nothing else. It is for a Secret that cannot be written whole,
// so it needs neither a valid spec nor a certificate. Of an immutable Secret it changes
// only the annotations. It returns the Secret as written, or nil if there was nothing to write.
func (s *Store) WriteDistrusts(ctx context.Context, crt *cmapi.Certificate, c Content, current *corev1.Secret, now time.Time) (*corev1.Secret, error) {
	desired := current.DeepCopy()
	for key, value := range c.rootAnnotations() {
		delete(desired.Annotations, key)
		if value != "" {
			metav1.SetMetaDataAnnotation(&desired.ObjectMeta, key, value)
		}
	}
	if held, _ := FilesOf(current).Roots(); slices.ContainsFunc(held, c.History.Distrusted.Has) && !ptr.Deref(current.Immutable, false) {
		desired.Data[cmmeta.TLSCAKey] = c.CAPEM
		if err := s.replaceKeystores(ctx, crt, c, desired.Data, now); err != nil {
			return nil, err
		}
	}
	if equality.Semantic.DeepEqual(current, desired) {
		return nil, nil
	}
	return desired, s.cluster.Secrets.Update(ctx, desired, current)
}

// LostTruststores lists the truststores that before has and after lacks.
func LostTruststores(before, after *corev1.Secret) []string {
	return slices.DeleteFunc([]string{cmapi.PKCS12TruststoreKey, cmapi.JKSTruststoreKey}, func(file string) bool {
		return before.Data[file] == nil || after.Data[file] != nil
	})
}

// replaceKeystores encodes the keystores in data again. A truststore that cannot be, as
// when its password is gone, is removed: it would go on trusting the root.
func (s *Store) replaceKeystores(ctx context.Context, crt *cmapi.Certificate, c Content, data map[string][]byte, now time.Time) error {
	delete(data, cmapi.PKCS12TruststoreKey)
	delete(data, cmapi.JKSTruststoreKey)
	for _, store := range keystoresOf(crt) {
		if c.Chain == nil || data[store.keysFile] == nil {
			continue
		}
		var files pki.KeystoreFiles
		password, err := s.password(ctx, crt.Namespace, store)
		if err == nil {
			files, err = store.encode(c, password, store.filesIn(data, c), now)
		}
		if err == nil {
			store.putIn(data, files)
		} else if problem.From(err) == nil {
			return err
		}
	}
	return nil
}
