package certimport

import (
	"context"
	"crypto"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/tlssecret"
)

// splitSource shows one certificate and exports another, as a store does when a renewal falls between two calls.
type splitSource struct {
	shown, exported *acmtest.Issued
	exports         int
}

func (s *splitSource) Current(context.Context) (importsource.Published, error) {
	return importsource.Published{ID: "id", Leaf: s.shown.PEM()}, nil
}

func (s *splitSource) Export(context.Context, string) (importsource.Published, crypto.Signer, error) {
	s.exports++
	return importsource.Published{ID: "id", Leaf: s.exported.PEM()}, s.exported.Key, nil
}

func TestARenewalBetweenTwoCallsIsExportedOnce(t *testing.T) {
	renewed := ca.Issue(shop, time.Hour)
	source := &splitSource{shown: leaf, exported: renewed}
	open := func(context.Context, *certletv1.CertificateImport, *corev1.Secret) (importsource.Source, error) {
		return source, nil
	}
	p := &pass{reconciler: &reconciler{Options: Options{Open: open}, cluster: &kube.Cluster{Now: time.Now}}, imp: newImport("1"), memory: &memory{}}

	if got, err := p.fetch(t.Context(), nil); err != nil || !got.chain.Leaf().Equal(renewed.Certificate) {
		t.Fatalf("want the certificate that came with the key; the error is %v", err)
	}
	p.secret, p.memory.unwritten = tlssecret.WithImport(nil, p.imp, "id", filesOf(renewed)), nil
	p.memory.rejected.until = p.memory.rejected.until.Add(time.Hour) // however slow this test is

	if _, err := p.fetch(t.Context(), nil); reasonOf(err) != importsource.SourceError {
		t.Errorf("while the source still shows the old certificate: got %v, want %s", err, importsource.SourceError)
	}
	source.shown = renewed
	if _, err := p.fetch(t.Context(), nil); err != nil || source.exports != 1 {
		t.Errorf("once it shows the new one: got %v and %d exports, want one", err, source.exports)
	}
}
