package certimport

import (
	"context"
	"crypto"
	"testing"
	"time"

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
	p := &pass{reconciler: &reconciler{cluster: &kube.Cluster{Now: time.Now}}, imp: newImport("1"), memory: &memory{}}
	fetch := func() (export, error) {
		current, err := p.current(t.Context(), source)
		if err != nil {
			t.Fatal(err)
		}
		return p.withKey(t.Context(), source, current)
	}

	if got, err := fetch(); err != nil || !got.chain.Leaf().Equal(renewed.Certificate) {
		t.Fatalf("want the certificate that came with the key; the error is %v", err)
	}
	p.secret, p.memory.unwritten = tlssecret.WithImport(nil, p.imp, "id", filesOf(renewed)), nil
	p.memory.rejected.until = p.memory.rejected.until.Add(time.Hour) // however slow this test is

	if _, err := fetch(); reasonOf(err) != importsource.SourceError {
		t.Errorf("while the source still shows the old certificate: got %v, want %s", err, importsource.SourceError)
	}
	source.shown = renewed
	if _, err := fetch(); err != nil || source.exports != 1 {
		t.Errorf("once it shows the new one: got %v and %d exports, want one", err, source.exports)
	}
}
