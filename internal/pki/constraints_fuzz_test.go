package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"strings"
	"testing"
)

// A chain that passes must verify, a trial must foretell the real leaf's fate, and only a
// constraint on subjects, which Go does not know, may refuse what Go accepts.
func FuzzConstraintsAgreeWithGo(f *testing.F) {
	_, network, _ := net.ParseCIDR("10.0.0.0/8")
	excluding := func(c *x509.Certificate) {
		c.ExcludedDNSDomains, c.PermittedIPRanges = []string{".quay.test"}, []*net.IPNet{network}
	}
	for i, constraint := range []edit{unchanged, permitting("harbour.test"), excluding, subjectsUnder(0, "Harbour"), subjectsUnder(1, "Harbour")} {
		der := extension(certify(nil, nil, "root", constraint).Chain.Leaf(), oidNameConstraints).Value
		f.Add(der, "till.harbour.test", []byte{10, 0, 0, 1}, uint8(i))
		f.Add(der, "*.quay.test", []byte{}, uint8(7*i))
	}
	root, middle, leaf := party{"root", 0}, party{"middle", 1}, party{"till", 2}
	usageChoices := []edit{unchanged, usages(serverAuth), usages(clientAuth), usages(x509.ExtKeyUsageAny)}
	f.Fuzz(func(t *testing.T, nameConstraints []byte, dnsName string, address []byte, choices uint8) {
		constrained := func(c *x509.Certificate) {
			if len(nameConstraints) > 0 {
				c.ExtraExtensions = []pkix.Extension{{Id: oidNameConstraints, Value: nameConstraints}}
			}
		}
		onRoot, onMiddle := constrained, unchanged
		if choices&1 != 0 {
			onRoot, onMiddle = unchanged, constrained
		}
		top, rootErr := root.certify(root, onRoot, usageChoices[choices>>1&3], pathLength(int(choices>>3&3)-1))
		issuing, middleErr := root.certify(middle, onMiddle, usageChoices[choices>>5&3])
		cert, leafErr := middle.certify(leaf, server, usages(serverAuth), func(c *x509.Certificate) {
			c.Subject.Organization, c.DNSNames = []string{"Harbour"}, []string{dnsName}
			if len(address) > 0 {
				c.IPAddresses = []net.IP{address}
			}
		})
		if rootErr != nil || middleErr != nil || leafErr != nil {
			return
		}
		got := Chain{cert, issuing, top}.CheckConstraints(cert.ExtKeyUsage)
		_, want := verifyByGo(cert, Certificates{issuing}, Certificates{top}, serverAuth)
		if got == nil && want != nil || got != nil && want == nil && !strings.Contains(got.Error(), "subject") {
			t.Errorf("got %v, and Go has %v", got, want)
		}
		if trial := (Chain{issuing, top}).CheckLike(cert); (Chain{issuing, top}).CheckCA(testNow) == nil && (trial == nil) != (got == nil) {
			t.Errorf("the trial gives %v, and the real leaf %v", trial, got)
		}
	})
}
