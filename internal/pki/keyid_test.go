package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"testing"
)

func TestEveryCertificateHasBothKeyIdentifiers(t *testing.T) {
	root := certify(nil, nil, "till")
	for name, chain := range map[string]Chain{
		"a root":                       root.Chain,
		"a leaf with its CA's subject": certify(root, nil, "till", server).Chain,
		"a self-signed leaf":           certify(nil, nil, "till", server).Chain,
		"one with no subject":          certify(nil, nil, "", server).Chain,
	} {
		if leaf := chain.Leaf(); len(leaf.SubjectKeyId) == 0 || !bytes.Equal(leaf.AuthorityKeyId, chain.Root().SubjectKeyId) || !Identifies(leaf, chain.Root()) {
			t.Errorf("%s has the identifiers %x and %x", name, leaf.SubjectKeyId, leaf.AuthorityKeyId)
		}
	}
}

// cert-manager leaves the identifier to crypto/x509, and may renew the CA after a move back.
func TestKeyIdentifierIsTheStandardLibrarys(t *testing.T) {
	root := certify(nil, nil, "root")
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
	plain := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, root.Key.Public(), root.Key))))
	if got := root.Chain.Leaf().SubjectKeyId; !bytes.Equal(got, plain.SubjectKeyId) {
		t.Errorf("got %x, want %x", got, plain.SubjectKeyId)
	}
}

func TestSelfSignedServerRulesOutItsTwin(t *testing.T) {
	servingCA := func(c *x509.Certificate) { c.DNSNames = []string{"till"} }
	for name, test := range map[string]struct {
		edit       edit
		identifies bool
	}{"a leaf": {server, false}, "a CA with a DNS name": {servingCA, false}, "a mere root": {func(*x509.Certificate) {}, true}} {
		first := certify(nil, nil, "till", test.edit)
		renewed := certify(nil, first, "till", test.edit).Chain.Leaf()
		if Identifies(renewed, first.Chain.Leaf()) != test.identifies || !Renews(renewed, first.Chain.Leaf()) {
			t.Errorf("%s identifies its predecessor: %t", name, !test.identifies)
		}
	}
}
