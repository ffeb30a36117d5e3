package audit

import (
	"context"
	"errors"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var service = Object{Kind: "Service", Namespace: "shop", Name: "web", UID: "1"}

func madeForService() *cmapi.Certificate {
	return &cmapi.Certificate{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "tls", OwnerReferences: []metav1.OwnerReference{{Kind: "Service", Name: "web", UID: "1"}}},
		Spec:       cmapi.CertificateSpec{SecretName: "tls", DNSNames: []string{"a", "b"}, IssuerRef: cmmeta.IssuerReference{Name: "ca"}},
	}
}

func TestAnEditThatGivesMoreMakesTheCertificateTheCause(t *testing.T) {
	tracer := Tracer{func(context.Context, *cmapi.Certificate) (*Ask, error) {
		return &Ask{By: []Object{service}, Spec: madeForService().Spec}, nil
	}}
	type spec = cmapi.CertificateSpec
	for name, c := range map[string]struct {
		edit      func(*spec)
		givesMore bool
	}{
		"fewer names":      {func(s *spec) { s.DNSNames = s.DNSNames[:1] }, false},
		"a default kind":   {func(s *spec) { s.IssuerRef.Kind = cmapi.IssuerKind }, false},
		"a keystore":       {func(s *spec) { s.Keystores = &cmapi.CertificateKeystores{} }, false},
		"a DNS name":       {func(s *spec) { s.DNSNames = append(s.DNSNames, "c") }, true},
		"an address":       {func(s *spec) { s.IPAddresses = []string{"192.0.2.1"} }, true},
		"a URI":            {func(s *spec) { s.URIs = []string{"spiffe://a/b"} }, true},
		"an email address": {func(s *spec) { s.EmailAddresses = []string{"a@example.com"} }, true},
		"an organization":  {func(s *spec) { s.Subject = &cmapi.X509Subject{Organizations: []string{"a"}} }, true},
		"a usage":          {func(s *spec) { s.Usages = []cmapi.KeyUsage{cmapi.UsageClientAuth} }, true},
		"a CA":             {func(s *spec) { s.IsCA = true }, true},
		"another Secret":   {func(s *spec) { s.SecretName = "mine" }, true},
		"another issuer":   {func(s *spec) { s.IssuerRef.Kind = cmapi.ClusterIssuerKind }, true},
	} {
		crt := madeForService()
		c.edit(&crt.Spec)
		want := Cause{Askers: []Object{service}, Via: []Object{ObjectOf(crt)}}
		if c.givesMore {
			want = Cause{Askers: []Object{ObjectOf(crt)}, Unverified: []Object{service}}
		}
		if diff := cmp.Diff(want, tracer.Certificate(t.Context(), crt)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestAFailedReadLeavesTheOwnerUnverified(t *testing.T) {
	tracer, crt := Tracer{func(context.Context, *cmapi.Certificate) (*Ask, error) { return nil, errors.New("down") }}, madeForService()
	if diff := cmp.Diff(Cause{Askers: []Object{ObjectOf(crt)}, Unverified: []Object{service}}, tracer.Certificate(t.Context(), crt)); diff != "" {
		t.Error(diff)
	}
}
