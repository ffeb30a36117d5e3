//go:build upgrade

package upgrade

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	corev1 "k8s.io/api/core/v1"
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

// The release gave roots of one name the same alias in truststore.p12, so that Java saw only
// one, and it left a keystore under a password that had since been changed.
func faultyKeystores(s *scenario) {
	const oldPassword, password = "first-word", "other-word"
	setPassword := func(value string) {
		s.Apply(s.t, s.namespace, "{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: "+value+"}}")
	}
	setPassword(oldPassword)
	passwordRef := cmmeta.SecretKeySelector{LocalObjectReference: cmmeta.LocalObjectReference{Name: "password"}, Key: "password"}
	s.issue("stale-password", s.selfSignedIssuer(), func(spec *cmapi.CertificateSpec) {
		spec.Keystores = &cmapi.CertificateKeystores{PKCS12: &cmapi.PKCS12Keystore{Create: true, PasswordSecretRef: passwordRef}}
	})
	setPassword(password)

	issuer := s.certletIssuer(namespaced, "{overlap: 1s}")
	s.issue("two-roots", issuer, func(spec *cmapi.CertificateSpec) {
		spec.Keystores = &cmapi.CertificateKeystores{PKCS12: &cmapi.PKCS12Keystore{Create: true, Password: new(password)}}
	})
	first := s.rootOf("two-roots")
	s.releasedCLI("rotate", issuer.Kind+"/"+issuer.Name)
	before := harness.Await(s.t, s.Cluster, s.namespace, "two-roots", func(secret *corev1.Secret) error {
		if roots := harness.Roots(s.t, secret.Data["ca.crt"]); len(roots) != 2 || roots[0].Equal(first) {
			return fmt.Errorf("it has %d roots, and should be under the second", len(roots))
		}
		return nil
	})
	roots := harness.Roots(s.t, before.Data["ca.crt"])

	s.upgrade(s.issuerIn(finished, issuer))

	s.finish()
	if _, _, _, err := pkcs12.DecodeChain(s.secret("stale-password").Data["keystore.p12"], password); err != nil {
		s.t.Errorf("keystore.p12 does not have the present password: %v", err)
	}
	// The library does not return aliases, but the file is longer once they differ.
	oneAlias, err := pkcs12.LegacyRC2.EncodeTrustStore(roots, password)
	harness.Must(s.t, err)
	after := s.secret("two-roots")
	trusted, err := pkcs12.DecodeTrustStore(after.Data["truststore.p12"], password)
	harness.Must(s.t, err)
	if len(after.Data["truststore.p12"]) <= len(oneAlias) || !slices.EqualFunc(trusted, roots, (*x509.Certificate).Equal) {
		s.t.Errorf("truststore.p12 has %d roots, want both, each under its own alias", len(trusted))
	}
	if !bytes.Equal(after.Data["keystore.p12"], before.Data["keystore.p12"]) {
		s.t.Error("keystore.p12 was right, and has changed")
	}
}
