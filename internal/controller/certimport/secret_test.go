package certimport

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
)

// newImport returns an import with the given annotations set to "true".
func newImport(uid types.UID, annotations ...string) *certletv1.CertificateImport {
	imp := &certletv1.CertificateImport{ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: uid}, Spec: certletv1.CertificateImportSpec{SecretName: "tls"}}
	for _, key := range annotations {
		metav1.SetMetaDataAnnotation(&imp.ObjectMeta, key, "true")
	}
	return imp
}

// newSecret returns a Secret with the given annotations set to "shop".
func newSecret(kind corev1.SecretType, content string, annotations ...string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "tls", UID: "secret"}, Type: kind, Data: map[string][]byte{"other": []byte(content)}}
	for _, key := range annotations {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, key, "shop")
	}
	return secret
}

func TestCheckTarget(t *testing.T) {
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
		"recreated by another":    {plain, newSecret(tls, "x"), "earlier", SecretInUse},
		"taken for a Certificate": {plain, newSecret(tls, "x", mark, cmapi.CertificateNameKey), "secret", SecretInUse},
		"adopted":                 {adopting, newSecret(tls, "x", cmapi.CertificateNameKey), "", ""},
		"of another type":         {adopting, newSecret(corev1.SecretTypeServiceAccountToken, "x"), "", SecretNotWritable},
	} {
		if err := checkTarget(tc.imp, tc.secret, tc.known); reasonOf(err) != tc.want {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func TestACertificateThatWroteLastWins(t *testing.T) {
	claims := []kube.Claim{{Kind: certletv1.CertificateImportKind, Name: "shop"}, {Kind: cmapi.CertificateKind, Name: "shop", Created: time.Now()}}
	secret := newSecret(corev1.SecretTypeTLS, "x", certletv1.ImportNameAnnotation, cmapi.CertificateNameKey)
	if winner := kube.Winner(claims, secret); winner != claims[1] {
		t.Errorf("%v wins, and would fight cert-manager", winner)
	}
}

func TestWithFiles(t *testing.T) {
	before := newSecret(corev1.SecretTypeOpaque, "kept", cmapi.CertificateNameKey, cmapi.AllowsInjectionFromSecretAnnotation, "team")
	before.Data["ca.crt"] = []byte("of the last certificate")
	public := files{cert: leaf.PEM(), key: leaf.KeyPEM()}
	after := withFiles(before, newImport("1"), "id", public)

	if !reflect.DeepEqual(filesIn(after), public) || string(after.Data["other"]) != "kept" || after.Type != before.Type || !imported(after) {
		t.Errorf("got a Secret of type %s with the keys %v", after.Type, slices.Collect(maps.Keys(after.Data)))
	}
	want := []string{cmapi.AllowsInjectionFromSecretAnnotation, certletv1.ImportNameAnnotation, certletv1.ImportSourceAnnotation, "team"}
	if got := slices.Sorted(maps.Keys(after.Annotations)); !slices.Equal(got, want) {
		t.Errorf("got the annotations %v, want %v", got, want)
	}
	if imported(before) || len(before.Data) != 2 {
		t.Error("the Secret that was read has been changed")
	}
}

func TestWithOwner(t *testing.T) {
	secret := newSecret(corev1.SecretTypeTLS, "x")
	secret.OwnerReferences = []metav1.OwnerReference{{Kind: "ConfigMap", UID: "other"}}
	for _, step := range []struct {
		imp  *certletv1.CertificateImport
		want []types.UID
	}{
		{newImport("first", certletv1.DeleteSecretAnnotation), []types.UID{"other", "first"}},
		{newImport("first", certletv1.DeleteSecretAnnotation), []types.UID{"other", "first"}},
		{newImport("restored", certletv1.DeleteSecretAnnotation), []types.UID{"other", "restored"}},
		{newImport("restored"), []types.UID{"other"}},
	} {
		secret = withOwner(secret, step.imp)
		if !slices.EqualFunc(secret.OwnerReferences, step.want, func(ref metav1.OwnerReference, uid types.UID) bool { return ref.UID == uid }) {
			t.Errorf("got the owners %v, want %v", secret.OwnerReferences, step.want)
		}
	}
}

func TestWithoutKey(t *testing.T) {
	secret := withFiles(nil, newImport("1"), "id", filesOf(leaf))
	if got := withoutKey(errors.New("denied: "+string(leaf.KeyPEM())), secret); !strings.Contains(got, "withheld") {
		t.Errorf("got %q", got)
	}
	if got := withoutKey(errors.New("exceeded quota"), secret); got != "exceeded quota" {
		t.Errorf("got %q", got)
	}
}
