package tlssecret

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
)

func TestWithImport(t *testing.T) {
	before := newSecret(corev1.SecretTypeOpaque, "kept", cmapi.CertificateNameKey, cmapi.AllowsInjectionFromSecretAnnotation, "team")
	before.Data["ca.crt"] = []byte("of the last certificate")
	public := Files{CertPEM: []byte("certificate"), KeyPEM: []byte("key")}
	after := WithImport(before, newImport("1"), "id", public)

	if !reflect.DeepEqual(FilesOf(after), public) || string(after.Data["other"]) != "kept" || after.Type != before.Type || !Imported(after) {
		t.Errorf("got a Secret of type %s with the keys %v", after.Type, slices.Collect(maps.Keys(after.Data)))
	}
	want := []string{cmapi.AllowsInjectionFromSecretAnnotation, certletv1.ImportNameAnnotation, certletv1.ImportSourceAnnotation, "team"}
	if got := slices.Sorted(maps.Keys(after.Annotations)); !slices.Equal(got, want) {
		t.Errorf("got the annotations %v, want %v", got, want)
	}
	if Imported(before) || len(before.Data) != 2 {
		t.Error("the Secret that was read has been changed")
	}
}

func TestWithImportOwner(t *testing.T) {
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
		secret = WithImportOwner(secret, step.imp)
		if !slices.EqualFunc(secret.OwnerReferences, step.want, func(ref metav1.OwnerReference, uid types.UID) bool { return ref.UID == uid }) {
			t.Errorf("got the owners %v, want %v", secret.OwnerReferences, step.want)
		}
	}
}
