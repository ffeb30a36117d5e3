package serving

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

func FuzzIssuerOf(f *testing.F) {
	for _, seed := range []string{"Issuer/ca", "CertletClusterIssuer/a.b", "issuer/ca", "Issuer/", "Issuer/other/ca", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		ref, fault := issuerOf(&metav1.ObjectMeta{Annotations: map[string]string{certletv1.IssuerAnnotation: value}})
		if fault == nil && (ref.Kind+"/"+ref.Name != value || ref.Group == "" || ref.Name == "") {
			t.Errorf("%q is read as %+v", value, ref)
		}
	})
}
