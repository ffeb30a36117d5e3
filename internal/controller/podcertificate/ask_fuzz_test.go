package podcertificate

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/signer"
)

// An issuer signs under one name only, by which its pods are recorded, and for no other namespace.
func FuzzSignerName(f *testing.F) {
	f.Add("certletclusterissuers.certlet.dev/default")
	for _, path := range []string{"shop.ca", "shop.a.b", "bank.ca", "shop", ".default"} {
		f.Add("certletissuers.certlet.dev/" + path)
	}
	f.Fuzz(func(t *testing.T, name string) {
		switch issuer, err := issuerOf(name, "shop"); {
		case err != nil && signer.Classify(err) != signer.Permanent:
			t.Errorf("%q would be tried again after: %v", name, err)
		case err == nil && (podcert.SignerName(issuer) != name || issuer.Namespace != "" && issuer.Namespace != "shop"):
			t.Errorf("%q is read as %#v", name, issuer)
		}
	})
}

// A pod's author chooses one label of each DNS name, and no more.
func FuzzServices(f *testing.F) {
	for _, seed := range []string{"", " web ,db,,web,", "web.bank", "*", "web\x00", "web\ndb"} {
		f.Add(seed)
	}
	label := regexp.MustCompile(`\A[a-z0-9-]{1,63}\z`)
	read := func(list string) ([]string, error) {
		return servicesIn(map[string]string{certletv1.ServicesAnnotation: list})
	}
	f.Fuzz(func(t *testing.T, list string) {
		services, err := read(list)
		if err != nil && signer.Classify(err) != signer.Permanent {
			t.Errorf("%q would be tried again after: %v", list, err)
		}
		for i, name := range services {
			if !label.MatchString(name) || slices.Index(services, name) != i || i >= maxServices {
				t.Errorf("%q is read as %q", list, services)
			}
		}
		if again, err := read(strings.Join(services, ",")); err != nil || !slices.Equal(again, services) {
			t.Errorf("%q is read as %q: %v", services, again, err)
		}
	})
}
