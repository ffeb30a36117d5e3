package signer

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"net"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/pki"
)

func signFor(issuer authority.Issuer, csr x509.CertificateRequest, spec cmapi.CertificateRequestSpec) (pki.Chain, error) {
	der := must(x509.CreateCertificateRequest(rand.Reader, &csr, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	spec.Duration = &metav1.Duration{Duration: 20 * 365 * 24 * time.Hour}
	request, err := FromCSR(&spec, "shop")
	if err != nil {
		return nil, err
	}
	return certletSigner(issuer).Sign(context.Background(), request, testNow)
}

func TestPolicy(t *testing.T) {
	type csr = x509.CertificateRequest
	dns := func(names ...string) csr { return csr{DNSNames: names} }
	uri := func(text string) csr { return csr{URIs: []*url.URL{must(url.Parse(text))}} }
	subject := func(attributes ...pkix.AttributeTypeAndValue) csr {
		return csr{Subject: pkix.Name{ExtraNames: attributes}, DNSNames: []string{"web.shop.svc"}}
	}
	cn := func(name string) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: oidCommonName, Value: name}
	}
	sans := func(names cmpki.GeneralNames) csr {
		names.DNSNames = []string{"web.shop.svc"}
		return csr{ExtraExtensions: []pkix.Extension{must(cmpki.MarshalSANs(names, true))}}
	}
	otherName := cmpki.OtherName{TypeID: asn1.ObjectIdentifier{1, 2, 3}, Value: asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: must(asn1.Marshal("admin"))}}
	wide := &certletv1.Allow{
		DNSNames: []string{"*.example.com", "api.*.{namespace}.test"}, IPRanges: []string{"10.0.0.0/8"},
		URIs: []string{"spiffe://*.example/ns/{namespace}/*"}, EmailAddresses: []string{"*@example.com"}, IsCA: true,
	}
	corp := &certletv1.Allow{DNSNames: []string{"*.{namespace}.svc"}, Subject: certletv1.AllowedSubject{
		Organizations: []string{"Example Corp", "team-*"}, OrganizationalUnits: []string{"ns:{namespace}", "web"},
		Countries: []string{"DE"}, Provinces: []string{"Bayern"}, Localities: []string{"München"},
	}}
	named := func(name pkix.Name) csr { return csr{Subject: name, DNSNames: []string{"web.shop.svc"}} }
	literal := func(text string) csr {
		raw := must(cmpki.MarshalRDNSequenceToRawDERBytes(must(cmpki.UnmarshalSubjectStringToRDNSequence(text))))
		return csr{RawSubject: raw, DNSNames: []string{"web.shop.svc"}}
	}

	for name, test := range map[string]struct {
		allow   *certletv1.Allow
		csr     csr
		request cmapi.CertificateRequestSpec
		refusal string
	}{
		"own Services":           {csr: dns("web.shop.svc", "WEB.shop.svc.cluster.local", "*.db.shop.svc", "db-0.db.shop.svc")},
		"own common name":        {csr: subject(cn("web.shop.svc"))},
		"another namespace":      {csr: dns("web.shop.svc", "web.bank.svc"), refusal: `"web.bank.svc" is not allowed: for namespace shop, allow.dnsNames is [*.shop.svc, *.shop.svc.cluster.local]`},
		"a longer namespace":     {csr: dns("web.workshop.svc"), refusal: "web.workshop.svc"},
		"no label":               {csr: dns("shop.svc"), refusal: "shop.svc"},
		"an outside suffix":      {csr: dns("web.shop.svc.example.com"), refusal: "example.com"},
		"all namespaces":         {csr: dns("*.*.svc"), refusal: "*.*.svc"},
		"a NUL in a name":        {csr: dns("bank.example\x00.shop.svc"), refusal: "DNS name"},
		"an address":             {csr: csr{IPAddresses: []net.IP{{10, 0, 0, 1}}}, refusal: "allow.ipRanges is empty"},
		"no name":                {refusal: "no name"},
		"a CA":                   {csr: dns("web.shop.svc"), request: cmapi.CertificateRequestSpec{IsCA: true}, refusal: "allow.isCA"},
		"cert sign":              {csr: dns("web.shop.svc"), request: cmapi.CertificateRequestSpec{Usages: []cmapi.KeyUsage{cmapi.UsageCertSign}}, refusal: "cert sign"},
		"ocsp signing":           {csr: dns("web.shop.svc"), request: cmapi.CertificateRequestSpec{Usages: []cmapi.KeyUsage{cmapi.UsageOCSPSigning}}, refusal: "ocsp"},
		"a foreign common name":  {csr: subject(cn("system:admin")), refusal: "system:admin"},
		"a second common name":   {csr: subject(cn("system:admin"), cn("web.shop.svc")), refusal: "one common name"},
		"an organization":        {csr: csr{Subject: pkix.Name{Organization: []string{"system:masters"}}, DNSNames: []string{"web.shop.svc"}}, refusal: "system:masters"},
		"an otherName":           {csr: sans(cmpki.GeneralNames{OtherNames: []cmpki.OtherName{otherName}}), refusal: "otherName"},
		"a registered ID":        {csr: sans(cmpki.GeneralNames{RegisteredIDs: []asn1.ObjectIdentifier{{1, 2, 3}}}), refusal: "cannot be allowed"},
		"an empty list":          {allow: &certletv1.Allow{}, csr: dns("web.shop.svc"), refusal: "allow.dnsNames is empty"},
		"a list has no default":  {allow: wide, csr: dns("web.shop.svc"), refusal: "web.shop.svc"},
		"listed names":           {allow: wide, csr: dns("a.b.example.com", "api.x.y.shop.test"), request: cmapi.CertificateRequestSpec{IsCA: true}},
		"a listed address":       {allow: wide, csr: csr{IPAddresses: []net.IP{net.ParseIP("10.1.2.3")}, EmailAddresses: []string{"a@example.com"}}},
		"an unlisted address":    {allow: wide, csr: csr{IPAddresses: []net.IP{{11, 0, 0, 1}}}, refusal: "11.0.0.1"},
		"a listed URI":           {allow: wide, csr: uri("spiffe://prod.example/ns/shop/sa/web")},
		"a host into the path":   {allow: wide, csr: uri("spiffe://bank.test/x.example/ns/shop/sa"), refusal: "bank.test"},
		"a path that climbs out": {allow: wide, csr: uri("spiffe://prod.example/ns/shop/%2e%2e/bank/sa"), refusal: "URI"},
		"two mail domains":       {allow: wide, csr: csr{EmailAddresses: []string{"a@bank.test@example.com"}}, refusal: "email"},

		"every listed attribute": {allow: corp, csr: named(pkix.Name{
			CommonName: "web.shop.svc", Organization: []string{"Example Corp"}, OrganizationalUnit: []string{"web", "ns:shop"},
			Country: []string{"DE"}, Province: []string{"Bayern"}, Locality: []string{"München"},
		})},
		"a literal order":           {allow: corp, csr: literal("O=Example Corp,OU=web,CN=web.shop.svc,OU=ns:shop")},
		"a group beside a company":  {allow: corp, csr: named(pkix.Name{Organization: []string{"Example Corp", "system:masters"}}), refusal: `"system:masters" is not allowed: for namespace shop, allow.subject.organizations is [Example Corp, team-*]`},
		"a group in the name's RDN": {allow: corp, csr: literal("CN=web.shop.svc+O=system:masters"), refusal: "system:masters"},
		"two names in one RDN":      {allow: corp, csr: literal("CN=web.shop.svc+CN=db.shop.svc"), refusal: "one common name"},
		"a group inside a value":    {allow: corp, csr: named(pkix.Name{Organization: []string{"Example Corp,O=system:masters"}}), refusal: "system:masters"},
		"another list's value":      {allow: corp, csr: literal("O=web"), refusal: "allow.subject.organizations"},
		"another tenant's unit":     {allow: corp, csr: literal("OU=ns:bank"), refusal: "[ns:shop, web]"},
		"no wildcard in a subject":  {allow: corp, csr: literal("O=team-a"), refusal: "team-a"},
		"other capitals":            {allow: corp, csr: literal("O=example corp"), refusal: "example corp"},
		"an attribute with no list": {allow: corp, csr: literal("O=Example Corp,UID=admin"), refusal: "admin"},
		"a value that is no text":   {allow: corp, csr: subject(pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, 10}, Value: []byte("Example Corp")}), refusal: "not text"},
		"a company and no name":     {allow: corp, csr: csr{Subject: pkix.Name{Organization: []string{"Example Corp"}}}, refusal: "no name"},
	} {
		t.Run(name, func(t *testing.T) {
			chain, err := signFor(clusterIssuer(test.allow), test.csr, test.request)
			switch {
			case test.refusal != "" && (err == nil || !strings.Contains(err.Error(), test.refusal)):
				t.Errorf("got %v, want a refusal with %q", err, test.refusal)
			case test.refusal == "" && err != nil:
				t.Error(err)
			case test.refusal == "" && len(chain.Leaf().DNSNames) != len(test.csr.DNSNames):
				t.Errorf("the certificate is for %q", chain.Leaf().DNSNames)
			case test.refusal == "":
				asked := test.csr.RawSubject
				if asked == nil {
					asked = must(asn1.Marshal(test.csr.Subject.ToRDNSequence()))
				}
				if !bytes.Equal(chain.Leaf().RawSubject, asked) {
					t.Errorf("the subject has become %s", chain.Leaf().Subject)
				}
				if fault := certletSigner(clusterIssuer(test.allow)).RenewalRefusal(chain.Leaf(), "shop"); fault != nil {
					t.Errorf("what was just signed gets %v", fault)
				}
			}
		})
	}
}

func TestRenewalIsRefusedOnceASubjectIsNoLongerListed(t *testing.T) {
	allow := &certletv1.Allow{DNSNames: []string{"*.shop.svc"}, Subject: certletv1.AllowedSubject{Countries: []string{"DE"}}}
	csr := x509.CertificateRequest{Subject: pkix.Name{Country: []string{"DE"}}, DNSNames: []string{"web.shop.svc"}}
	leaf := must(signFor(clusterIssuer(allow), csr, cmapi.CertificateRequestSpec{})).Leaf()
	allow.Subject.Countries = []string{"FR"}
	if fault := certletSigner(clusterIssuer(allow)).RenewalRefusal(leaf, "shop"); fault == nil || !strings.Contains(fault.Message, "allow.subject.countries is [FR]") {
		t.Errorf("got %v, want a refusal that gives the rule", fault)
	}
}

func TestNamespacedIssuerSignsAnythingWithinItsRootsLife(t *testing.T) {
	issuer := &certletv1.CertletIssuer{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "own"}}
	chain := must(signFor(issuer, x509.CertificateRequest{Subject: pkix.Name{Organization: []string{"anyone"}}}, cmapi.CertificateRequestSpec{IsCA: true}))
	leaf, backdated := chain.Leaf(), testNow.Add(-5*time.Minute)
	if !leaf.NotAfter.Equal(chain.Root().NotAfter) || !leaf.NotBefore.Equal(backdated) || !chain.Root().NotBefore.Equal(backdated) {
		t.Errorf("the leaf lives from %s to %s", leaf.NotBefore, leaf.NotAfter)
	}
}

func FuzzGlob(f *testing.F) {
	for _, seed := range [][2]string{{"*.a", "b.c.a"}, {"a*b*b", "aabbb"}, {"**", "a"}, {"a", "a"}, {"*a*", "aa"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if utf8.RuneCountInString(pattern+text) != len(pattern+text) || !utf8.ValidString(pattern+text) {
			return // names in a certificate are ASCII
		}
		oracle := regexp.MustCompile(`(?s)\A` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.+`) + `\z`)
		if got := glob(pattern, text); got != oracle.MatchString(text) {
			t.Errorf("glob(%q, %q) is %t", pattern, text, got)
		}
	})
}

func FuzzAllowedURIStaysWithinItsPattern(f *testing.F) {
	for _, seed := range []string{"spiffe://a.example.com/ns/shop/x", "spiffe://evil/.example.com/ns/shop/x", "spiffe://a.example.com/ns/shop/%2e%2e/x", "spiffe:a.example.com/ns/shop/x"} {
		f.Add(seed)
	}
	p := &policy{}
	p.allow.URIs = []string{"spiffe://*.example.com/ns/shop/*"}
	f.Fuzz(func(t *testing.T, text string) {
		uri, err := url.Parse(text)
		if err != nil || !p.allowsURI(uri) {
			return
		}
		if uri.Scheme != "spiffe" || !strings.HasSuffix(uri.Host, ".example.com") || !strings.HasPrefix(path.Clean(uri.Path)+"/", "/ns/shop/") {
			t.Errorf("%q is allowed", text)
		}
	})
}
