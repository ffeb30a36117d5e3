package certimport

import (
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/tlssecret"
)

// digest is a hash of the parts of a Secret that only a poll of the source can restore.
type digest [sha256.Size]byte

func digestOf(secret *corev1.Secret) digest {
	if secret == nil {
		return sha256.Sum256(nil)
	}
	f := tlssecret.FilesOf(secret)
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %t", f.CertPEM, f.KeyPEM, f.CAPEM,
		secret.Annotations[certletv1.ImportSourceAnnotation], secret.Annotations[certletv1.RootsAnnotation], tlssecret.Imported(secret)))
}

// lastWriter names the field manager other than certlet that wrote the Secret last, if
// managedFields shows one.
func lastWriter(secret *corev1.Secret) string {
	if secret != nil {
		if manager := kube.LastWriter(secret, kube.FieldManager); manager != "" {
			return fmt.Sprintf("Another writer (%q)", manager)
		}
	}
	return "Another writer"
}
