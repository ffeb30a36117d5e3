//go:build upgrade

package upgrade

import (
	"bytes"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/certlet/certlet/test/harness"
)

// A keystore differs at each encoding, so any needless write shows, and would restart whatever watches it.
func keystores(s *scenario) {
	const password, alias = "changeit", "shop"
	s.Apply(s.t, s.namespace, "{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: "+password+"}}")
	passwordRef := cmmeta.SecretKeySelector{LocalObjectReference: cmmeta.LocalObjectReference{Name: "password"}, Key: "password"}
	issued := s.issue("java", s.certletIssuer(namespaced, "{}"), func(spec *cmapi.CertificateSpec) {
		spec.Keystores = &cmapi.CertificateKeystores{
			PKCS12: &cmapi.PKCS12Keystore{Create: true, Profile: cmapi.Modern2023PKCS12Profile, PasswordSecretRef: passwordRef},
			JKS:    &cmapi.JKSKeystore{Create: true, Alias: new(alias), Password: new(password)},
		}
		spec.AdditionalOutputFormats = []cmapi.CertificateAdditionalOutputFormat{
			{Type: cmapi.CertificateOutputFormatDER}, {Type: cmapi.CertificateOutputFormatCombinedPEM},
		}
	})
	leaf, root := harness.Leaf(s.t, issued), s.rootOf("java")

	s.upgrade()

	s.finishUntouched()
	files := s.secret("java").Data
	openJKS := func(name string) keystore.KeyStore {
		store := keystore.New()
		harness.Must(s.t, store.Load(bytes.NewReader(files[name]), []byte(password)))
		return store
	}
	_, p12Leaf, _, err := pkcs12.DecodeChain(files["keystore.p12"], password)
	harness.Must(s.t, err)
	p12Roots, err := pkcs12.DecodeTrustStore(files["truststore.p12"], password)
	harness.Must(s.t, err)
	jksKey, err := openJKS("keystore.jks").GetPrivateKeyEntry(alias, []byte(password))
	harness.Must(s.t, err)
	jksRoot, err := openJKS("truststore.jks").GetTrustedCertificateEntry("ca")
	harness.Must(s.t, err)
	for name, holdsIt := range map[string]bool{
		"keystore.p12":   p12Leaf.Equal(leaf),
		"truststore.p12": slices.ContainsFunc(p12Roots, root.Equal),
		"keystore.jks":   bytes.Equal(jksKey.CertificateChain[0].Content, leaf.Raw),
		"truststore.jks": bytes.Equal(jksRoot.Certificate.Content, root.Raw),
	} {
		if !holdsIt {
			s.t.Errorf("%s does not hold the release's certificate", name)
		}
	}
}
