package kube

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSecretsShareOnlyWhatIsEqual(t *testing.T) {
	cached := func(text string) *corev1.Secret {
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Labels: map[string]string{"team": text}, Annotations: map[string]string{"note": text},
				ManagedFields: []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(`{"f:` + text + `":{}}`)}, {}},
			},
			Data: map[string][]byte{"ca.crt": []byte(text)},
		}
		before := secret.DeepCopy()
		shareWithFleet(secret)
		if diff := cmp.Diff(before, secret); diff != "" {
			t.Errorf("sharing changed the Secret:\n%s", diff)
		}
		return secret
	}
	first, _, peer := cached("shop"), cached("bank"), cached("shop")
	if &first.Data["ca.crt"][0] != &peer.Data["ca.crt"][0] || first.ManagedFields[0].FieldsV1 != peer.ManagedFields[0].FieldsV1 {
		t.Error("two equal Secrets each have a copy")
	}
}
