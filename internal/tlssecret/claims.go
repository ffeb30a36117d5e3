package tlssecret

import (
	"context"
	"fmt"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
)

const secretNameField = "spec.secretName"

func indexClaims(c *kube.Cluster) {
	c.Index(&cmapi.Certificate{}, secretNameField, func(obj client.Object) []string {
		return []string{obj.(*cmapi.Certificate).Spec.SecretName}
	})
	c.Index(&certletv1.CertificateImport{}, secretNameField, func(obj client.Object) []string {
		return []string{obj.(*certletv1.CertificateImport).Spec.SecretName}
	})
}

// Claims lists the live objects that name a Secret in their spec.
func (s *Store) Claims(ctx context.Context, secret client.ObjectKey) ([]Claim, error) {
	naming := []client.ListOption{client.InNamespace(secret.Namespace), client.MatchingFields{secretNameField: secret.Name}, client.UnsafeDisableDeepCopy}
	var certificates cmapi.CertificateList
	if err := s.cluster.List(ctx, &certificates, naming...); err != nil {
		return nil, err
	}
	var imports certletv1.CertificateImportList
	if err := s.cluster.List(ctx, &imports, naming...); err != nil {
		return nil, err
	}
	var claims []Claim
	add := func(kind WriterKind, obj client.Object) {
		if obj.GetDeletionTimestamp() == nil {
			claims = append(claims, Claim{kind, obj.GetName(), obj.GetCreationTimestamp().Time})
		}
	}
	for i := range certificates.Items {
		add(ByCertificate, &certificates.Items[i])
	}
	for i := range imports.Items {
		add(ByImport, &imports.Items[i])
	}
	return claims, nil
}

// MayWrite gathers the claims on a Secret, and returns a Problem unless Check
// lets the Certificate or import w write it. secret is nil if it does not exist.
// A pass that loses to another claim is queued again when that object changes.
func (s *Store) MayWrite(ctx context.Context, w Writer, key client.ObjectKey, secret *corev1.Secret) error {
	for tracked := (Claim{}); ; {
		claims, err := s.Claims(ctx, key)
		if err != nil {
			return err
		}
		verdict := Check(w, key.Name, secret, claims)
		if verdict.Obstacle != Claimed || verdict.Winner == tracked {
			return verdict.explain(key.Name, secret)
		}
		// The winning claim's object may be deleted between the list and Track, and no event
		// would then queue this pass. So the claims are listed again after Track.
		tracked = verdict.Winner
		if err := kube.Track(ctx, kube.Key{Kind: string(tracked.Kind), ObjectKey: client.ObjectKey{Namespace: key.Namespace, Name: tracked.Name}}); err != nil {
			return err
		}
	}
}

// Reasons that a Secret is not written, whoever asks.
const (
	ReasonInUse       = "SecretInUse"
	ReasonNotWritable = "SecretNotWritable"
)

// explain returns the verdict as a Problem, worded for an object that has a
// spec.secretName, or nil if there is no obstacle.
func (v Verdict) explain(name string, secret *corev1.Secret) error {
	switch v.Obstacle {
	case Reserved:
		return problem.New("SecretReserved", "Secret %q is reserved for a certlet issuer's CA; choose another spec.secretName", name)
	case Claimed:
		return problem.New("IncorrectCertificate", "Secret %q belongs to %s %q; choose another spec.secretName, or delete one of the two", name, v.Winner.Kind, v.Winner.Name)
	case WrongType:
		return problem.New(ReasonNotWritable, "Secret %q has the type %q; wanted %s. Choose another spec.secretName.", name, secret.Type, corev1.SecretTypeTLS)
	case Immutable:
		return problem.New(ReasonNotWritable, "Secret %q is immutable. Delete it, or choose another spec.secretName.", name)
	case Foreign:
		found := "holds data that no import wrote"
		if certificate := CertificateOf(secret); certificate != "" {
			found = fmt.Sprintf("was written for Certificate %q", certificate)
		}
		return problem.New(ReasonInUse, `Secret %q %s. Choose another spec.secretName or, once nothing else writes it, annotate this import with %s: "true".`,
			name, found, certletv1.AdoptAnnotation)
	default:
		return nil
	}
}
