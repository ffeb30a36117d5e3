package signer

import (
	"context"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"strings"
	"testing"
	"time"

	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

var testNow = time.Date(2041, 3, 7, 11, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func clusterIssuer(allow *certletv1.Allow) authority.Issuer {
	return &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: certletv1.IssuerSpec{Allow: allow}}
}

func certletSigner(issuer authority.Issuer) *Signer {
	r := &Resolver{Authorities: new(authority.Store), ClusterDomain: "cluster.local"}
	return r.ForCertlet(issuer, must(authority.NewState(issuer, testNow)))
}

func TestNamesNeedNoCSR(t *testing.T) {
	key := must(cmpki.GenerateEd25519PrivateKey())
	for name, test := range map[string]struct {
		template x509.Certificate
		refusal  string
	}{
		"its own names":      {template: x509.Certificate{Subject: pkix.Name{CommonName: "web.shop.svc"}, DNSNames: []string{"web.shop.svc"}}},
		"another's DNS name": {x509.Certificate{DNSNames: []string{"web.bank.svc"}}, "web.bank.svc"},
		"another's subject":  {x509.Certificate{Subject: pkix.Name{CommonName: "web.bank.svc"}, DNSNames: []string{"web.shop.svc"}}, "web.bank.svc"},
		"an organization":    {x509.Certificate{Subject: pkix.Name{Organization: []string{"system:masters"}}, DNSNames: []string{"web.shop.svc"}}, "system:masters"},
	} {
		test.template.PublicKey = key.Public()
		chain, err := certletSigner(clusterIssuer(nil)).Sign(t.Context(), Request{Template: &test.template, Duration: time.Hour, Namespace: "shop"}, testNow)
		switch {
		case test.refusal != "":
			if err == nil || Classify(err) != Permanent || !strings.Contains(err.Error(), test.refusal) {
				t.Errorf("%s: got %v, want a permanent refusal of %s", name, err, test.refusal)
			}
		case err != nil:
			t.Errorf("%s: %v", name, err)
		case chain.Leaf().Subject.CommonName != "web.shop.svc" || chain.Leaf().VerifyHostname("web.shop.svc") != nil || !pki.SignedBy(chain.Leaf(), chain.Root()):
			t.Errorf("%s: got a certificate for %s", name, pki.Names(chain.Leaf()))
		}
	}
}

func TestErrorsHaveAClass(t *testing.T) {
	key, other := must(cmpki.GenerateEd25519PrivateKey()), must(cmpki.GenerateEd25519PrivateKey())
	selfSigned := &Signer{profile: urlProfile{}}
	giving := func(key crypto.Signer, err error) KeyFunc {
		return func(context.Context) (crypto.Signer, error) { return key, err }
	}
	for name, test := range map[string]struct {
		signer *Signer
		key    KeyFunc
		later  time.Duration
		want   Class
	}{
		"no key at all":              {signer: selfSigned, want: Permanent},
		"another key":                {signer: selfSigned, key: giving(other, nil), want: Permanent},
		"a key still to come":        {signer: selfSigned, key: giving(nil, problem.New("MissingSecret", "not yet")), want: Pending},
		"an API server that is down": {signer: selfSigned, key: giving(nil, errors.New("connection refused")), want: Transient},
		"a root that has expired":    {signer: certletSigner(clusterIssuer(nil)), later: 10 * 365 * 24 * time.Hour, want: Pending},
	} {
		request := Request{Template: &x509.Certificate{PublicKey: key.Public(), DNSNames: []string{"web.shop.svc"}}, Duration: time.Hour, Namespace: "shop", Key: test.key}
		_, err := test.signer.Sign(t.Context(), request, testNow.Add(test.later))
		if err == nil || Classify(err) != test.want || (problem.From(err) == nil) != (test.want == Transient) {
			t.Errorf("%s: got %v, of class %d; want class %d", name, err, Classify(err), test.want)
		}
	}
}
