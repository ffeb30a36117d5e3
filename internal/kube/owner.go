package kube

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/problem"
)

// The names of certlet issuers' CA Secrets start with these.
const (
	AuthoritySecretPrefix        = "certlet-ca-"
	ClusterAuthoritySecretPrefix = "certlet-cluster-ca-"
)

// ReservedForCA reports whether a Secret's name is one that a CA Secret may have.
func ReservedForCA(name string) bool {
	return strings.HasPrefix(name, AuthoritySecretPrefix) || strings.HasPrefix(name, ClusterAuthoritySecretPrefix)
}

const secretNameField = "spec.secretName"

// Claim is a Certificate's or CertificateImport's wish to write a Secret.
type Claim struct {
	Kind, Name string
	Created    time.Time
}

func (c *Cluster) indexClaims() {
	c.Index(&cmapi.Certificate{}, secretNameField, func(obj client.Object) []string {
		return []string{obj.(*cmapi.Certificate).Spec.SecretName}
	})
	c.Index(&certletv1.CertificateImport{}, secretNameField, func(obj client.Object) []string {
		return []string{obj.(*certletv1.CertificateImport).Spec.SecretName}
	})
}

// Claims lists the live objects that name a Secret as their target.
func (c *Cluster) Claims(ctx context.Context, secret client.ObjectKey) ([]Claim, error) {
	naming := []client.ListOption{client.InNamespace(secret.Namespace), client.MatchingFields{secretNameField: secret.Name}, client.UnsafeDisableDeepCopy}
	var certificates cmapi.CertificateList
	if err := c.List(ctx, &certificates, naming...); err != nil {
		return nil, err
	}
	var imports certletv1.CertificateImportList
	if err := c.List(ctx, &imports, naming...); err != nil {
		return nil, err
	}
	var claims []Claim
	add := func(obj client.Object) {
		if obj.GetDeletionTimestamp() == nil {
			claims = append(claims, Claim{kindOf(obj), obj.GetName(), obj.GetCreationTimestamp().Time})
		}
	}
	for i := range certificates.Items {
		add(&certificates.Items[i])
	}
	for i := range imports.Items {
		add(&imports.Items[i])
	}
	return claims, nil
}

// CheckOwner returns a Problem unless obj may write the named Secret, which is
// nil if it does not exist. Under a Tracker, a loser is queued again when the
// winner changes.
func (c *Cluster) CheckOwner(ctx context.Context, obj client.Object, name string, secret *corev1.Secret) error {
	if ReservedForCA(name) || secret != nil && secret.Type == certletv1.AuthoritySecretType {
		return problem.New("SecretReserved", "Secret %q is reserved for a certlet issuer's CA; choose another spec.secretName", name)
	}
	key := client.ObjectKey{Namespace: obj.GetNamespace(), Name: name}
	for noted := (Claim{}); ; {
		claims, err := c.Claims(ctx, key)
		if err != nil || len(claims) == 0 {
			return err
		}
		winner := Winner(claims, secret)
		if winner.Kind == kindOf(obj) && winner.Name == obj.GetName() {
			return nil
		}
		if winner == noted {
			return problem.New("IncorrectCertificate", "Secret %q belongs to %s %q; choose another spec.secretName, or delete one of the two", name, winner.Kind, winner.Name)
		}
		// Look again after noting the winner, in case it left in between.
		noted = winner
		if err := Track(ctx, Key{winner.Kind, client.ObjectKey{Namespace: key.Namespace, Name: winner.Name}}); err != nil {
			return err
		}
	}
}

// Winner picks the claim that the Secret names, else the oldest, as
// cert-manager does. An import removes a Certificate's name from its Secret, so
// where both are named the Certificate wrote last; cert-manager, which knows
// nothing of imports, would not give way. claims must not be empty.
func Winner(claims []Claim, secret *corev1.Secret) Claim {
	unnamed := func(c Claim) int {
		switch {
		case secret != nil && c.Kind == cmapi.CertificateKind && secret.Annotations[cmapi.CertificateNameKey] == c.Name:
			return 0
		case secret != nil && c.Kind == certletv1.CertificateImportKind && secret.Annotations[certletv1.ImportNameAnnotation] == c.Name:
			return 1
		default:
			return 2
		}
	}
	return slices.MinFunc(claims, func(a, b Claim) int {
		return cmp.Or(unnamed(a)-unnamed(b), a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}
