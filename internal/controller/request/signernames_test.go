package request

import (
	"testing"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
)

func TestApproves(t *testing.T) {
	type ref = cmmeta.IssuerReference
	exact := SignerNames{"issuers.cert-manager.io/shop.ca", "clusterissuers.cert-manager.io/corp"}
	for name, tc := range map[string]struct {
		signers   SignerNames
		namespace string
		ref       ref
		want      bool
	}{
		"kind and group are defaulted":     {DefaultSignerNames(), "shop", ref{Name: "ca"}, true},
		"a ClusterIssuer":                  {DefaultSignerNames(), "shop", ref{Name: "ca", Kind: "ClusterIssuer", Group: "cert-manager.io"}, true},
		"certlet's group with no kind":     {SignerNames{"certletissuers.certlet.dev/shop.ca"}, "shop", ref{Name: "ca", Group: "certlet.dev"}, true},
		"certlet's cluster issuer":         {DefaultSignerNames(), "shop", ref{Name: "default", Kind: "CertletClusterIssuer", Group: "certlet.dev"}, true},
		"the same kind in another group":   {DefaultSignerNames(), "shop", ref{Name: "ca", Kind: "Issuer", Group: "example.com"}, false},
		"no signers":                       {nil, "shop", ref{Name: "ca"}, false},
		"by namespace and name":            {exact, "shop", ref{Name: "ca"}, true},
		"that name in another namespace":   {exact, "other", ref{Name: "ca"}, false},
		"a name that spells the namespace": {exact, "other", ref{Name: "shop.ca"}, false},
		"an issuer called *":               {exact, "shop", ref{Name: "*"}, false},
		"a cluster issuer by name":         {exact, "any", ref{Name: "corp", Kind: "ClusterIssuer"}, true},
		"an Issuer of that name":           {exact, "any", ref{Name: "corp"}, false},
	} {
		if got := tc.signers.Approves(tc.namespace, tc.ref); got != tc.want {
			t.Errorf("%s: Approves = %t, want %t", name, got, tc.want)
		}
	}
}

func TestValidateSigners(t *testing.T) {
	if err := append(DefaultSignerNames(), "issuers.example.com/shop.ca").Validate(); err != nil {
		t.Error(err)
	}
	for _, bad := range []string{"", "*", "issuers/*", "issuers.cert-manager.io", "issuers.cert-manager.io/", "Issuer.cert-manager.io/*",
		"issuers.cert-manager.io/shop.*", "issuers.cert-manager.io/shop/ca", "*.cert-manager.io/*"} {
		if (SignerNames{bad}).Validate() == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}
