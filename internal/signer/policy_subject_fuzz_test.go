package signer

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"slices"
	"strings"
	"testing"

	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
)

// However a request encodes its subject, a reader of the certificate finds only what the policy allows.
func FuzzSignedSubjectStaysWithinThePolicy(f *testing.F) {
	for _, seed := range []string{"CN=web.shop.svc,O=Shop", "CN=web.shop.svc+O=system:masters", "CN=admin,CN=web.shop.svc", "OU=Shop,O=Shop"} {
		f.Add(must(cmpki.MarshalRDNSequenceToRawDERBytes(must(cmpki.UnmarshalSubjectStringToRDNSequence(seed)))))
	}
	bmp := asn1.RawValue{Tag: asn1.TagBMPString, Bytes: []byte("\x00S\x00h\x00o\x00p\x00\x00")}
	f.Add(must(asn1.Marshal(pkix.RDNSequence{{}, {{Type: cmpki.OIDConstants.Organization, Value: bmp}}})))
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	p := &policy{certletv1.Allow{DNSNames: []string{"*.{namespace}.svc"}, Subject: certletv1.AllowedSubject{Organizations: []string{"Shop"}}}, "shop"}
	f.Fuzz(func(t *testing.T, subject []byte) {
		template, err := p.apply(&x509.Certificate{RawSubject: subject, DNSNames: []string{"web.shop.svc"}, PublicKey: key.Public()})
		if err != nil {
			return
		}
		chain, err := pki.SelfSign(template, key)
		if err != nil {
			t.Fatalf("%x is allowed, and cannot be signed: %v", subject, err)
		}
		signed := chain.Leaf().Subject
		if slices.ContainsFunc(signed.Names, func(a pkix.AttributeTypeAndValue) bool {
			value, _ := a.Value.(string)
			ownName := a.Type.Equal(oidCommonName) && strings.HasSuffix(strings.ToLower(value), ".shop.svc")
			return !ownName && (!a.Type.Equal(cmpki.OIDConstants.Organization) || value != "Shop")
		}) {
			t.Errorf("%x is signed as %q", subject, signed.Names)
		}
	})
}
