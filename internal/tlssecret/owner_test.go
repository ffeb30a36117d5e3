package tlssecret

import (
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/problem"
)

// newImport returns an import with the given annotations set to "true".
func newImport(uid types.UID, annotations ...string) *certletv1.CertificateImport {
	imp := &certletv1.CertificateImport{ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: uid}, Spec: certletv1.CertificateImportSpec{SecretName: "tls"}}
	for _, key := range annotations {
		metav1.SetMetaDataAnnotation(&imp.ObjectMeta, key, "true")
	}
	return imp
}

func TestWhichSecretsAnImportMayWrite(t *testing.T) {
	const tls, mark = corev1.SecretTypeTLS, certletv1.ImportNameAnnotation
	plain, adopting := newImport("1"), newImport("1", certletv1.AdoptAnnotation)
	for name, tc := range map[string]struct {
		imp    *certletv1.CertificateImport
		secret *corev1.Secret
		known  types.UID
		want   string
	}{
		"absent":                  {plain, nil, "", ""},
		"a placeholder":           {plain, newSecret(corev1.SecretTypeOpaque, ""), "", ""},
		"an import's":             {plain, newSecret(tls, "x", mark), "", ""},
		"its own, replaced":       {plain, newSecret(tls, "x"), "secret", ""},
		"recreated by another":    {plain, newSecret(tls, "x"), "earlier", ReasonInUse},
		"taken for a Certificate": {plain, newSecret(tls, "x", mark, cmapi.CertificateNameKey), "secret", ReasonInUse},
		"adopted":                 {adopting, newSecret(tls, "x", cmapi.CertificateNameKey), "", ""},
		"of another type":         {adopting, newSecret(corev1.SecretTypeServiceAccountToken, "x"), "", ReasonNotWritable},
	} {
		w := Writer{Kind: ByImport, Name: tc.imp.Name, Adopts: tc.imp.Annotations[certletv1.AdoptAnnotation] == "true", Wrote: tc.known}
		err := Check(w, "tls", tc.secret, nil).explain("tls", tc.secret)
		if got := ptr.Deref(problem.From(err), problem.Problem{}).Reason; got != tc.want {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func TestACertificateThatWroteLastWins(t *testing.T) {
	claims := []Claim{{Kind: certletv1.CertificateImportKind, Name: "shop"}, {Kind: cmapi.CertificateKind, Name: "shop", Created: time.Now()}}
	secret := newSecret(corev1.SecretTypeTLS, "x", certletv1.ImportNameAnnotation, cmapi.CertificateNameKey)
	if got := Winner(claims, secret); got != claims[1] {
		t.Errorf("%v wins, and would fight cert-manager", got)
	}
}

// newSecret returns a Secret with the given annotations set to "shop".
func newSecret(kind corev1.SecretType, content string, annotations ...string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "tls", UID: "secret"}, Type: kind, Data: map[string][]byte{"other": []byte(content)}}
	for _, key := range annotations {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, key, "shop")
	}
	return secret
}

func TestWritersDifferOnlyWhereTheyMust(t *testing.T) {
	immutable := newSecret(corev1.SecretTypeTLS, "")
	immutable.Immutable = new(true)
	older := []Claim{{Kind: ByCertificate, Name: "older"}}
	for name, tc := range map[string]struct {
		name   string
		secret *corev1.Secret
		claims []Claim
		// want is for a Certificate, an import and an annotation.
		want [3]Obstacle
	}{
		"absent":            {name: "tls"},
		"a CA's name":       {name: "certlet-ca-shop", want: [3]Obstacle{Reserved, Reserved, Reserved}},
		"a CA's type":       {name: "tls", secret: newSecret(certletv1.AuthoritySecretType, "x"), want: [3]Obstacle{Reserved, Reserved, Reserved}},
		"claimed":           {name: "tls", claims: older, want: [3]Obstacle{Claimed, Claimed, Claimed}},
		"of another type":   {name: "tls", secret: newSecret(corev1.SecretTypeBasicAuth, "x"), want: [3]Obstacle{NoObstacle, WrongType, WrongType}},
		"immutable":         {name: "tls", secret: immutable, want: [3]Obstacle{NoObstacle, NoObstacle, Immutable}},
		"a stranger's data": {name: "tls", secret: newSecret(corev1.SecretTypeTLS, "x"), want: [3]Obstacle{NoObstacle, Foreign, Foreign}},
	} {
		for i, kind := range []WriterKind{ByCertificate, ByImport, ByAnnotation} {
			if got := Check(Writer{Kind: kind, Name: "shop"}, tc.name, tc.secret, tc.claims).Obstacle; got != tc.want[i] {
				t.Errorf("%s, for a %s: got obstacle %d, want %d", name, kind, got, tc.want[i])
			}
		}
	}
}
