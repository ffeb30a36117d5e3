//go:build soak

package soak

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/certlet/certlet/test/harness"
)

const password, alias = "changeit", "peer"

func withKeystores(crt *cmapi.Certificate) {
	crt.Spec.Keystores = &cmapi.CertificateKeystores{
		PKCS12: &cmapi.PKCS12Keystore{Create: true, Profile: cmapi.Modern2023PKCS12Profile, Password: new(password)},
		JKS:    &cmapi.JKSKeystore{Create: true, Alias: new(alias), Password: new(password)},
	}
}

// loadPKCS12 is [harness.LoadPeer] for keystore.p12 and truststore.p12.
func loadPKCS12(truststorePassword string) func(pairFiles, rootFiles map[string][]byte) (harness.Peer, error) {
	return func(pairFiles, rootFiles map[string][]byte) (harness.Peer, error) {
		key, leaf, issuers, err := pkcs12.DecodeChain(pairFiles[cmapi.PKCS12SecretKey], password)
		if err != nil {
			return harness.Peer{}, err
		}
		pair := tls.Certificate{PrivateKey: key, Leaf: leaf, Certificate: [][]byte{leaf.Raw}}
		for _, issuer := range issuers {
			pair.Certificate = append(pair.Certificate, issuer.Raw)
		}
		roots, err := pkcs12.DecodeTrustStore(rootFiles[cmapi.PKCS12TruststoreKey], truststorePassword)
		return harness.Peer{Pair: pair, Roots: roots}, err
	}
}

// loadJKS is [harness.LoadPeer] for a client's keystore.jks and truststore.jks.
func loadJKS(pairFiles, rootFiles map[string][]byte) (peer harness.Peer, err error) {
	keys, trusted := keystore.New(), keystore.New()
	if err := errors.Join(
		keys.Load(bytes.NewReader(pairFiles[cmapi.JKSSecretKey]), []byte(password)),
		trusted.Load(bytes.NewReader(rootFiles[cmapi.JKSTruststoreKey]), []byte(password)),
	); err != nil {
		return peer, err
	}
	for _, name := range trusted.Aliases() {
		entry, entryErr := trusted.GetTrustedCertificateEntry(name)
		root, rootErr := x509.ParseCertificate(entry.Certificate.Content)
		if err := errors.Join(entryErr, rootErr); err != nil {
			return peer, err
		}
		peer.Roots = append(peer.Roots, root)
	}
	entry, err := keys.GetPrivateKeyEntry(alias, []byte(password))
	if err != nil {
		return peer, err
	}
	for _, certificate := range entry.CertificateChain {
		peer.Pair.Certificate = append(peer.Pair.Certificate, certificate.Content)
	}
	peer.Pair.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	return peer, err
}
