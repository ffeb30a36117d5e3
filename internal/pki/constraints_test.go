package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"net"
	"strings"
	"testing"
)

const serverAuth, clientAuth = x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth

func unchanged(*x509.Certificate) {}

func usages(list ...x509.ExtKeyUsage) edit { return func(c *x509.Certificate) { c.ExtKeyUsage = list } }

func permitting(domain string) edit {
	return func(c *x509.Certificate) { c.PermittedDNSDomains = []string{domain} }
}

func pathLength(n int) edit {
	return func(c *x509.Certificate) { c.MaxPathLen, c.MaxPathLenZero = n, n == 0 }
}

// subjectsUnder is a critical name constraint on the organization. list is 0 to permit it, and 1 to exclude it.
func subjectsUnder(list int, organization string) edit {
	tagged := func(tag int, value any) asn1.RawValue {
		return asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: tag, IsCompound: true, Bytes: must(asn1.Marshal(value))}
	}
	base := tagged(tagDirectoryName, pkix.Name{Organization: []string{organization}}.ToRDNSequence())
	value := must(asn1.Marshal([]asn1.RawValue{tagged(list, subtree{base})}))
	return func(c *x509.Certificate) {
		c.ExtraExtensions = []pkix.Extension{{Id: oidNameConstraints, Critical: true, Value: value}}
	}
}

// chainWith has three levels, the lower two of which are in the organization Harbour.
func chainWith(root, middle, leaf edit) Chain {
	harbour := func(c *x509.Certificate) { c.Subject.Organization = []string{"Harbour"} }
	return certify(certify(certify(nil, nil, "root", root), nil, "middle", harbour, middle), nil, "till", server, harbour, leaf).Chain
}

func TestBrokenConstraintIsNamed(t *testing.T) {
	_, network, _ := net.ParseCIDR("10.0.0.0/8")
	for _, test := range []struct {
		root, middle, leaf edit
		want               string
	}{
		{unchanged, unchanged, unchanged, ""},
		{permitting("harbour.test"), unchanged, unchanged, ""},
		{permitting("quay.test"), unchanged, unchanged, `name constraint of CA certificate "CN=root", which permits ["quay.test"], is broken: DNS name "till.harbour.test"`},
		{unchanged, func(c *x509.Certificate) { c.ExcludedDNSDomains = []string{"harbour.test"} }, unchanged, `excluded by constraint "harbour.test"`},
		{unchanged, func(c *x509.Certificate) { c.PermittedIPRanges = []*net.IPNet{network} }, func(c *x509.Certificate) { c.IPAddresses = []net.IP{{192, 0, 2, 1}} }, `IP address "192.0.2.1"`},
		{subjectsUnder(0, "HARBOUR"), unchanged, unchanged, ""},
		{subjectsUnder(0, "Harbour"), permitting("quay.test"), unchanged, `DNS name "till.harbour.test"`},
		{subjectsUnder(0, "Harbour"), unchanged, func(c *x509.Certificate) { c.Subject = pkix.Name{} }, ""},
		{subjectsUnder(0, "Quay"), unchanged, unchanged, `permits only subjects under ["O=Quay"]`},
		{unchanged, subjectsUnder(1, "Harbour"), unchanged, `excludes the subject "CN=till,O=Harbour"`},
		{pathLength(1), pathLength(0), unchanged, ""},
		{pathLength(0), unchanged, unchanged, `"CN=root" has the path length constraint 0`},
		{func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageCRLSign }, unchanged, unchanged, "lacks the key usage for signing"},
		{unchanged, usages(x509.ExtKeyUsageAny), unchanged, ""},
		{unchanged, usages(serverAuth), usages(serverAuth), ""},
		{unchanged, usages(serverAuth), usages(serverAuth, clientAuth), "does not permit the extended key usage clientAuth"},
		{unchanged, unchanged, usages(x509.ExtKeyUsageCodeSigning), "lacks the extended key usage serverAuth"},
	} {
		err := chainWith(test.root, test.middle, test.leaf).CheckConstraints([]x509.ExtKeyUsage{serverAuth, clientAuth})
		if (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestCaveatsNameTheClients(t *testing.T) {
	altered := func(level int, edit edit) Chain {
		chain := chainWith(unchanged, unchanged, unchanged)
		edit(chain[level])
		return chain
	}
	client := []x509.ExtKeyUsage{clientAuth}
	hostless := func(c *x509.Certificate) { c.DNSNames, c.Subject.CommonName = nil, "till.quay.test" }
	for _, test := range []struct {
		chain  Chain
		usages []x509.ExtKeyUsage
		want   string
	}{
		{chain: chainWith(unchanged, unchanged, unchanged)},
		{chain: certify(nil, nil, "till", server).Chain},
		{chain: chainWith(unchanged, unchanged, func(c *x509.Certificate) { c.Subject = pkix.Name{} })},
		{chain: chainWith(unchanged, unchanged, hostless), usages: client},
		{chain: chainWith(unchanged, unchanged, func(c *x509.Certificate) { c.IsCA, c.KeyUsage = true, x509.KeyUsageCertSign|x509.KeyUsageCRLSign }), usages: client},
		{certify(nil, nil, "", server).Chain, nil, "Java refuses it, as its issuer name is empty"},
		{certify(certify(nil, nil, ""), nil, "till", server).Chain, nil, "give its CA a commonName"},
		{chainWith(unchanged, unchanged, hostless), nil, "Go refuses it from a server"},
		{chainWith(permitting("harbour.test"), unchanged, hostless), client, `OpenSSL and Python refuse it, as a name constraint of its CA forbids the common name "till.quay.test"`},
		{chainWith(unchanged, permitting("harbour.test"), func(c *x509.Certificate) { c.DNSNames = nil }), client, `Java refuses it, as a name constraint`},
		{chainWith(unchanged, usages(serverAuth), unchanged), []x509.ExtKeyUsage{serverAuth, clientAuth}, `refused for clientAuth, which "CN=middle`},
		{chainWith(unchanged, usages(x509.ExtKeyUsageAny), unchanged), nil, `has the usage "any"`},
		{chainWith(unchanged, unchanged, func(c *x509.Certificate) { c.IsCA, c.KeyUsage = true, x509.KeyUsageCertSign }), client, "digital signature"},
		{altered(1, func(c *x509.Certificate) { c.SignatureAlgorithm = x509.UnknownSignatureAlgorithm }), nil, "does not know how"},
		{altered(2, func(c *x509.Certificate) { c.SerialNumber.Neg(c.SerialNumber) }), nil, "negative serial number"},
		{chainWith(unchanged, unchanged, func(c *x509.Certificate) { c.DNSNames = []string{"a_b.test"} }), nil, "underscore"},
		{chainWith(unchanged, unchanged, usages(serverAuth)), []x509.ExtKeyUsage{serverAuth, clientAuth}, "refused for clientAuth"},
		{chainWith(unchanged, usages(clientAuth), unchanged), nil, "refused for serverAuth"},
		{chainWith(unchanged, unchanged, func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageKeyEncipherment }), nil, "digital signature"},
		{chainWith(unchanged, unchanged, func(c *x509.Certificate) { c.KeyUsage |= x509.KeyUsageCertSign }), nil, "cert sign"},
		{chainWith(pathLength(1), unchanged, func(c *x509.Certificate) { c.IsCA = true }), nil, "Whatever it signs"},
		{chainWith(unchanged, unchanged, unchanged)[:2], nil, "lacks the self-signed root"},
		{chainWith(unchanged, func(c *x509.Certificate) { c.KeyUsage = 0 }, unchanged), nil, "OpenSSL in strict mode"},
		{chainWith(subjectsUnder(0, "Harbour"), unchanged, unchanged), nil, "critical extensions [2.5.29.30]"},
		{altered(1, func(c *x509.Certificate) { c.SubjectKeyId = []byte{1} }), nil, "another key identifier"},
		{altered(0, func(c *x509.Certificate) { c.Extensions = nil }), nil, "no authority key identifier"},
		{altered(1, func(c *x509.Certificate) { c.SignatureAlgorithm = x509.ECDSAWithSHA1 }), nil, "ECDSA-SHA1"},
	} {
		got := test.chain.Caveats(Certificates{test.chain.Root()}, test.usages)
		if len(got) != min(len(test.want), 1) || !strings.Contains(strings.Join(got, ""), test.want) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}
