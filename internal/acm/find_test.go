package acm

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/acm/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/internal/importsource"
)

func TestFindByDomainName(t *testing.T) {
	type entries = []acmtest.Certificate
	leaf := ca.Issue(shop, time.Hour)
	good := acmtest.Certificate{Issued: leaf}
	expired := acmtest.Certificate{Issued: leaf, Status: types.CertificateStatusExpired}
	imported := acmtest.Certificate{Issued: leaf, Type: types.CertificateTypeImported}
	wildcard := acmtest.Certificate{Issued: ca.Issue("*.example.com", time.Hour)}
	alias := acmtest.Certificate{Issued: ca.Sign(&x509.Certificate{Subject: pkix.Name{CommonName: "example.com"}, DNSNames: []string{"example.com", shop}}, acmtest.NewKey())}

	// Where there is no reason, the last entry is the one to find.
	for name, tc := range map[string]struct {
		domain  string
		entries entries
		reason  string
		says    string
	}{
		"an EC key on a late page":   {domain: shop, entries: append(slices.Repeat(entries{wildcard}, 6), good)},
		"in another case":            {domain: "Shop.Example.com", entries: entries{good}},
		"by an alternative name":     {domain: shop, entries: entries{alias}},
		"a wildcard by its wildcard": {domain: "*.example.com", entries: entries{good, wildcard}},
		"N2":                         {domain: shop, entries: entries{{Issued: leaf, Hierarchy: types.RootHierarchyTypeN2AmazonManaged}}},
		"beside unusable ones":       {domain: shop, entries: entries{expired, imported, good}},
		"not under a wildcard":       {shop, entries{wildcard}, importsource.NotFound, "No certificate in eu-west-1 lists " + shop},
		"only an expired one":        {shop, entries{expired}, importsource.Expired, "expired at"},
		"only an ACME one":           {shop, entries{{Issued: leaf, Origin: types.CertificateKeyPairOriginAcme}}, importsource.NotExportable, "ACME"},
		"two":                        {shop, entries{good, alias}, importsource.SeveralMatches, "Set arn"},
		"two unusable ones":          {shop, entries{expired, imported}, importsource.SeveralMatches, "(EXPIRED)"},
		"very many":                  {shop, slices.Repeat(entries{good}, 13), importsource.SeveralMatches, "and 7 more"},
	} {
		t.Run(name, func(t *testing.T) {
			account := startAWS(t).NewAccount()
			var arns []string
			for _, entry := range tc.entries {
				arns = append(arns, account.Add(entry))
			}
			got, _, err := fetch(t.Context(), certletv1.ACMSource{DomainName: tc.domain, Region: acmtest.Region}, secretWith(account.Credentials()))
			switch {
			case tc.reason == importsource.SeveralMatches && len(arns) <= maxListed:
				wantProblem(t, err, tc.reason, append(arns, tc.says)...)
			case tc.reason != "":
				wantProblem(t, err, tc.reason, tc.says)
			case err != nil || got.ID != arns[len(arns)-1] || got.Name != tc.domain:
				t.Errorf("got %s for %s (%v), want the last of %v", got.ID, got.Name, err, arns)
			}
		})
	}
}

func TestListDenied(t *testing.T) {
	account := startAWS(t).NewAccount()
	account.Fail(acmtest.List, acmtest.Fault{Status: http.StatusBadRequest, Code: "AccessDeniedException"})
	_, _, err := fetch(t.Context(), certletv1.ACMSource{DomainName: shop, Region: acmtest.Region}, secretWith(account.Credentials()))
	wantProblem(t, err, importsource.AccessDenied, "acm:ListCertificates on *")
}
