package tlssecret

import (
	"cmp"
	"maps"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
)

// WriterKind is a kind of thing that can ask for a Secret.
type WriterKind string

// The kinds of writer.
const (
	ByCertificate WriterKind = cmapi.CertificateKind
	ByImport      WriterKind = certletv1.CertificateImportKind
	// ByAnnotation is an applicant's certlet.dev/serving-secret. It is checked before the
	// Certificate that will write the Secret is created.
	ByAnnotation WriterKind = "annotation"
)

// Writer is something that asks to write a Secret.
type Writer struct {
	Kind WriterKind
	Name string
	// Adopts is certlet.dev/adopt: the user's permission to overwrite data from elsewhere.
	Adopts bool
	// Wrote is the UID of the Secret that an import last wrote. By it the import still
	// recognises its Secret after a `kubectl replace` has dropped the annotations.
	Wrote types.UID
}

// Claim is a live Certificate or CertificateImport that names a Secret in its spec.
type Claim struct {
	Kind    WriterKind
	Name    string
	Created time.Time
}

// Obstacle is why a writer may not write a Secret.
type Obstacle int

// The obstacles, in the order in which Check looks for them.
const (
	NoObstacle Obstacle = iota
	// Reserved is a Secret that holds, or may come to hold, a certlet issuer's CA.
	Reserved
	// Claimed is a Secret that another object writes.
	Claimed
	// WrongType is a Secret that is neither TLS nor Opaque.
	WrongType
	// Immutable is a Secret whose data cannot change.
	Immutable
	// Foreign is a Secret with data from elsewhere, which the writer does not adopt.
	Foreign
)

// Verdict is the answer of Check.
type Verdict struct {
	Obstacle Obstacle
	// Winner is the object that writes a Claimed Secret.
	Winner Claim
}

// Check is the one rule for who may write a Secret. secret is nil if there is
// none of that name, and claims are the objects that name it.
func Check(w Writer, name string, secret *corev1.Secret, claims []Claim) Verdict {
	if authority.IsSecretName(name) || secret != nil && secret.Type == certletv1.AuthoritySecretType {
		return Verdict{Obstacle: Reserved}
	}
	// certlet.dev/adopt does not override another object's claim: that object would write
	// the Secret again, and the two would fight.
	if len(claims) > 0 {
		if owner := Winner(claims, secret); owner.Kind != w.Kind || owner.Name != w.Name {
			return Verdict{Claimed, owner}
		}
	}
	switch {
	case secret == nil:
		return Verdict{}
	case w.Kind == ByCertificate:
		// cert-manager overwrites whatever Secret a Certificate names, and its
		// users' manifests rely on that.
		return Verdict{}
	case secret.Type != corev1.SecretTypeTLS && secret.Type != corev1.SecretTypeOpaque:
		return Verdict{Obstacle: WrongType}
	case w.wrote(secret):
		return Verdict{}
	case w.Kind == ByAnnotation && ptr.Deref(secret.Immutable, false):
		// Only an applicant is refused. An import needs no write if the immutable Secret
		// already holds its certificate.
		return Verdict{Obstacle: Immutable}
	case populated(secret) && !w.Adopts:
		return Verdict{Obstacle: Foreign}
	default:
		return Verdict{}
	}
}

// Winner picks the claim that the Secret's annotations name, else the oldest, as
// cert-manager does. An import's write removes the Certificate's name, so if both are
// named the Certificate wrote last. The Certificate then wins, since cert-manager knows
// nothing of imports and would never stop writing.
func Winner(claims []Claim, secret *corev1.Secret) Claim {
	rank := func(c Claim) int {
		switch {
		case secret != nil && c.Kind == ByCertificate && CertificateOf(secret) == c.Name:
			return 0
		case secret != nil && c.Kind == ByImport && secret.Annotations[certletv1.ImportNameAnnotation] == c.Name:
			return 1
		default:
			return 2
		}
	}
	return slices.MinFunc(claims, func(a, b Claim) int {
		return cmp.Or(rank(a)-rank(b), a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

// wrote reports whether the Secret's data came from a writer like w.
func (w Writer) wrote(secret *corev1.Secret) bool {
	if w.Kind == ByAnnotation {
		return MadeForAnnotation(secret)
	}
	return Imported(secret) || secret.UID == w.Wrote && CertificateOf(secret) == ""
}

// Imported reports whether an import was the last to write the Secret, which may be nil.
func Imported(secret *corev1.Secret) bool {
	return secret != nil && secret.Annotations[certletv1.ImportNameAnnotation] != "" && CertificateOf(secret) == ""
}

// MadeForAnnotation reports whether obj is a Secret, or its Certificate, that was made
// for a certlet.dev/serving-secret. It goes by a label and an annotation, which survive
// a restore from backup as owner references do not. The annotation holds the object's
// name, so a copy under another name does not count.
func MadeForAnnotation(obj metav1.Object) bool {
	return obj.GetLabels()[certletv1.ManagedByLabel] == certletv1.ManagedBy &&
		obj.GetAnnotations()[certletv1.ServingSecretAnnotation] == obj.GetName()
}

// populated is false for the empty placeholder that some charts create.
func populated(secret *corev1.Secret) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(secret.Data)), func(value []byte) bool { return len(value) > 0 })
}
