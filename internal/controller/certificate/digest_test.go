package certificate

import (
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
)

// A change in this sum would reissue every certificate at an upgrade.
func TestSpecDigestIsStable(t *testing.T) {
	spec := cmapi.CertificateSpec{
		CommonName: "a", DNSNames: []string{"b", "a"}, IsCA: true, Subject: &cmapi.X509Subject{Organizations: []string{"o"}},
		OtherNames:      []cmapi.OtherName{{OID: "1.2.3", UTF8Value: "v"}},
		NameConstraints: &cmapi.NameConstraints{Permitted: &cmapi.NameConstraintItem{DNSDomains: []string{"a"}}},
	}
	if got, want := specDigest(&spec), "9cf71aaf9e11ca3ca9413a73"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
