package signer

import (
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/pki"
)

func TestBackdatingMakesNoLeafDueAtOnce(t *testing.T) {
	s := certletSigner(clusterIssuer(nil))
	const fortnight = 14 * 24 * time.Hour
	for name, tc := range map[string]struct {
		left       time.Duration // of the root
		before     *metav1.Duration
		percentage *int32
		backdated  bool
	}{
		"the defaults":                  {left: fortnight, backdated: true},
		"cut to above renewBefore":      {left: fortnight + time.Minute, before: &metav1.Duration{Duration: fortnight}, backdated: true},
		"cut to just under renewBefore": {left: fortnight - time.Minute, before: &metav1.Duration{Duration: fortnight}},
		"cut to well under renewBefore": {left: fortnight - time.Hour, before: &metav1.Duration{Duration: fortnight}, backdated: true},
		"a large share of a short life": {left: 40 * time.Minute, percentage: new(int32(90))},
	} {
		crt := &cmapi.Certificate{Spec: cmapi.CertificateSpec{
			DNSNames: []string{"web.shop.svc"}, RenewBefore: tc.before, RenewBeforePercentage: tc.percentage,
			PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.Ed25519KeyAlgorithm},
		}}
		now := s.CA.Chain.End().Add(-tc.left)
		spec := must(pki.RequestSpec(crt, must(cmpki.GenerateEd25519PrivateKey())))
		request := must(FromCSR(&spec, "shop"))
		request.Certificate = crt
		leaf := must(s.Sign(t.Context(), request, now)).Leaf()
		due := must(cmpki.RenewalTime(leaf.NotBefore, leaf.NotAfter, tc.before, tc.percentage, nil))
		if !due.After(now) || leaf.NotBefore.Before(now) != tc.backdated {
			t.Errorf("%s: signed at %s, valid from %s, due at %s", name, now, leaf.NotBefore, due)
		}
	}
}
