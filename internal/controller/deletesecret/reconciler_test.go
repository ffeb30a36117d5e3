package deletesecret

import (
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/tlssecret"
)

func TestOwnerIsWrong(t *testing.T) {
	crt := &cmapi.Certificate{
		ObjectMeta: metav1.ObjectMeta{UID: "new", Annotations: map[string]string{certletv1.DeleteSecretAnnotation: "true"}},
		Spec:       cmapi.CertificateSpec{SecretName: "tls"},
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "tls", OwnerReferences: []metav1.OwnerReference{{UID: "old"}}}}
	want := func(what string, standalone, wrong bool) {
		t.Helper()
		if ownerIsWrong(secret, crt, standalone) != wrong {
			t.Errorf("%s: want %t", what, wrong)
		}
	}
	want("a reference to a former Certificate", false, true)
	want("the same, standalone", true, false)
	secret.OwnerReferences[0].UID = "new"
	want("cert-manager's own reference", false, false)
	crt.Annotations = nil
	want("that reference, with no annotation", false, false)
	secret.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: tlssecret.OwnerManager}}
	want("certlet's reference from before it became standalone", true, true)
}
