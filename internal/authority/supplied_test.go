package authority

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"testing"
	"time"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

func companyRoot() CA { return must(newRoot(clusterIssuer(), testNow)) }

func intermediateUnder(root CA) *CA {
	key := must(newRootKey(certletv1.ECDSA))
	chain := must(root.Sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "intermediate"}, PublicKey: key.Public(), IsCA: true, BasicConstraintsValid: true,
		NotBefore: testNow, NotAfter: testNow.AddDate(1, 0, 0),
	}))
	return &CA{KeyPair: pki.KeyPair{Key: key, Chain: chain}, Supplied: true}
}

func suppliedIssuer() Issuer {
	issuer := clusterIssuer()
	issuer.GetSpec().CA = &certletv1.SuppliedCA{SecretName: "corp"}
	return issuer
}

// An announcement would take the company's root out of every other issuer's bundles.
func TestACompanyRootIsNeverAnnounced(t *testing.T) {
	root, issuer := companyRoot(), suppliedIssuer()
	s := must(must(NewState(issuer, testNow)).WithNext(issuer, Supply{CA: intermediateUnder(root)}, testNow))
	withdrawn := must(s.WithNext(issuer, Supply{}, testNow))
	if history := withdrawn.History(); withdrawn.Next != nil || len(history.Distrusted) > 0 || !history.CA(s.Signing.Root()).Contains(root.Root()) {
		t.Errorf("a supplied root that is withdrawn must stay trusted, got %+v", history)
	}
	issuer.SetAnnotations(map[string]string{certletv1.DistrustAnnotation: pki.Fingerprint(root.Root())})
	if asked := withdrawn.WithRequests(issuer, testNow); !asked.History().Requested.Has(root.Root()) || !asked.announcement().Empty() {
		t.Errorf("got the distrusts %+v, and the announcement %+v", asked.History().Distrusts(), asked.announcement())
	}
}

func TestAnUnusableSupplyChangesNoKindOfCA(t *testing.T) {
	issuer, late := suppliedIssuer(), testNow.Add(defaultRootDuration*3/4)
	if own := must(must(NewState(issuer, testNow)).WithNext(issuer, Supply{}, late)); own.Next == nil {
		t.Error("a root of certlet's own has stopped renewing itself")
	}
	if supplied := must(NewSuppliedState(*intermediateUnder(companyRoot()), testNow).WithNext(issuer, Supply{}, late)); supplied.Next != nil {
		t.Error("a supplied CA is being left for a root of certlet's own")
	}
}

func TestAComingRootCountsFromItsPublication(t *testing.T) {
	issuer, present, next := suppliedIssuer(), intermediateUnder(companyRoot()), companyRoot()
	s := must(NewSuppliedState(*present, testNow).WithNext(issuer, Supply{CA: present, Coming: pki.Certificates{next.Root()}}, testNow))
	s = must(must(decodeState(must(s.encode()))).WithNext(issuer, Supply{CA: intermediateUnder(next)}, testNow.Add(time.Hour)))
	if state := s.Rotation(issuer, 0, testNow.Add(time.Hour)); !state.Handover.PublishedAt.Equal(testNow) || len(state.History.Pending) != 1 || len(state.History.Previous) > 0 {
		t.Errorf("got %+v with %+v", state.Handover, state.History)
	}
}

func TestTheCSRAsksForAnIssuingCA(t *testing.T) {
	issuer := clusterIssuer()
	issuer.SetAnnotations(map[string]string{certletv1.CARequestAnnotation: "1"})
	block, _ := pem.Decode(must(must(NewState(issuer, testNow)).WithCARequest(issuer)).Request.CSR)
	csr := must(x509.ParseCertificateRequest(block.Bytes))
	cert := must(companyRoot().Sign(&x509.Certificate{RawSubject: csr.RawSubject, PublicKey: csr.PublicKey, ExtraExtensions: csr.Extensions})).Leaf()
	if !cert.IsCA || !cert.MaxPathLenZero || cert.KeyUsage != rootKeyUsage || cert.Subject.CommonName != "certlet default intermediate" || csr.CheckSignature() != nil {
		t.Errorf("a copy of it is %q, CA %t, path length %d, usage %d", cert.Subject, cert.IsCA, cert.MaxPathLen, cert.KeyUsage)
	}
}

// The file is a supplied CA that is moving to another, made for this test alone. It must open
// whole in every release.
func TestFormat2Opens(t *testing.T) {
	stored := bytes.TrimSpace(must(os.ReadFile("testdata/format-2.json")))
	s := must(decodeState(stored))
	if len(s.Signing.Chain) != 2 || !s.Next.Supplied || len(s.Next.Cross) != 1 || len(s.keyless.Pending) != 1 || len(s.foreign) != 3 || s.Request.key == nil ||
		!bytes.Equal(must(s.encode()), stored) {
		t.Errorf("it opens as %+v", s)
	}
}

func TestAWithdrawnComingRootMayComeAgain(t *testing.T) {
	issuer, present, next := suppliedIssuer(), intermediateUnder(companyRoot()), companyRoot()
	s := must(NewSuppliedState(*present, testNow).WithNext(issuer, Supply{CA: present, Coming: pki.Certificates{next.Root()}}, testNow))
	withdrawn := rotation.Distrusts{Distrusted: rotation.DistrustedRoots{}.With(next.Root())}
	for range 2 {
		s = must(s.Heeding(withdrawn, testNow).WithNext(issuer, Supply{CA: present}, testNow))
	}
	if history := s.History(); history.Knows(pki.Fingerprint(next.Root()), s.Signing.Root()) {
		t.Errorf("it is still in %+v", history)
	}
}
