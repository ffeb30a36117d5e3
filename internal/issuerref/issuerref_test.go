package issuerref

import (
	"testing"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
)

func TestStringFillsInTheKindOfTheGroup(t *testing.T) {
	for ref, want := range map[cmmeta.IssuerReference]string{
		{Name: "ca"}:                        "Issuer.cert-manager.io/ca",
		{Name: "ca", Kind: "ClusterIssuer"}: "ClusterIssuer.cert-manager.io/ca",
		{Name: "ca", Group: "certlet.dev"}:  "CertletIssuer.certlet.dev/ca",
		{Name: "ca", Group: "example.com"}:  "Issuer.example.com/ca",
		Default:                             "CertletClusterIssuer.certlet.dev/default",
		{}:                                  "an unknown issuer",
	} {
		if got := String(ref); got != want {
			t.Errorf("%+v: got %q, want %q", ref, got, want)
		}
	}
}

func TestSameTakesADefaultForItsValue(t *testing.T) {
	short := cmmeta.IssuerReference{Name: "ca"}
	for ref, want := range map[cmmeta.IssuerReference]bool{
		{Name: "ca", Kind: "Issuer", Group: "cert-manager.io"}: true,
		{Name: "ca", Kind: "ClusterIssuer"}:                    false,
		{Name: "ca", Group: "certlet.dev"}:                     false,
		{Name: "other"}:                                        false,
	} {
		if got := Same(short, ref); got != want {
			t.Errorf("%+v: got %t, want %t", ref, got, want)
		}
	}
}
