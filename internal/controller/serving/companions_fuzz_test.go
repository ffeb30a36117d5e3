package serving

import (
	"maps"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/companion"
)

func FuzzRecordOfCompanions(f *testing.F) {
	f.Add(`{"cert-manager.io/alt-names":"a.example, <b>","cert-manager.io/duration":"\ud800","cert-manager.io/issuer":"other"}`)
	f.Add(`{"cert-manager.io/usages":null}`)
	f.Add(`{"cert-manager.io/usages":7}`)
	f.Fuzz(func(t *testing.T, text string) {
		template := &cmapi.CertificateSecretTemplate{Annotations: map[string]string{certletv1.CompanionsAnnotation: text}}
		read := recordedIn(template.Annotations)
		for key := range read {
			if !companion.Is(key) {
				t.Errorf("%q puts %s in force", text, key)
			}
		}
		if recordCompanions(template, read); !maps.Equal(recordedIn(template.Annotations), read) {
			t.Errorf("%q is written as %q", text, template.Annotations)
		}
	})
}
