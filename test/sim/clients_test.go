package sim_test

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/pki"
)

type edit = func(*x509.Certificate)

// companyCA makes a CA under parent, or a root. With twin set it has that CA's key.
func (w *world) companyCA(parent, twin *pki.KeyPair, name string, edits ...edit) *pki.KeyPair {
	key, err := cmpki.GenerateECPrivateKey(cmpki.ECCurve256)
	w.must(err)
	ca := &pki.KeyPair{Key: key}
	if twin != nil {
		ca.Key = twin.Key
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, PublicKey: ca.Key.Public(), NotBefore: w.Now().Add(-day), NotAfter: w.Now().Add(900 * day),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	for _, edit := range edits {
		edit(template)
	}
	if parent == nil {
		ca.Chain, err = pki.SelfSign(template, ca.Key)
	} else {
		ca.Chain, err = parent.Sign(template)
	}
	w.must(err)
	return ca
}

// store puts ca in a Secret, followed in tls.crt by more.
func (w *world) store(name string, ca *pki.KeyPair, more ...*x509.Certificate) {
	keyPEM, err := cmpki.EncodePKCS8PrivateKey(ca.Key)
	w.must(err)
	if secret := w.secret(name); secret.UID == "" {
		w.Create(secret)
	}
	w.editSecret(name, func(s *corev1.Secret) {
		s.Data = map[string][]byte{corev1.TLSPrivateKeyKey: keyPEM, corev1.TLSCertKey: ca.Chain.Presented().With(more...).PEM(), cmmeta.TLSCAKey: pki.PEM(ca.Chain.Root())}
	})
}

func (w *world) issueUnder(ca *pki.KeyPair) {
	w.store(handKept, ca)
	w.addLeaf(leaf, w.addCAIssuer(handKept), leaf)
	w.Run(time.Hour)
}

func (w *world) wantReady(status cmmeta.ConditionStatus, message string) {
	w.t.Helper()
	if ready := w.condition(leaf, cmapi.CertificateConditionReady); ready.Status != status || !strings.Contains(ready.Message, message) {
		w.t.Fatalf("it is %+v, want %s with %q", ready, status, message)
	}
}

func server(c *x509.Certificate) { c.IsCA, c.KeyUsage, c.DNSNames = false, 0, []string{dnsName(leaf)} }

func onlyOtherNames(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.com"} }

func TestCertificateThatBreaksAConstraintIsNeverStored(t *testing.T) {
	for _, p := range []path{directPath, requestPath} {
		w := newWorld(t, p)
		w.issueUnder(w.companyCA(nil, nil, "root", onlyOtherNames))
		w.wantReady(cmmeta.ConditionFalse, `name constraint of CA certificate "CN=root", which permits ["example.com"]`)
		if w.secret(leaf).UID != "" {
			t.Errorf("%s: the Secret was written", p)
		}
	}
}

func TestConstrainedCAReplacesNoWorkingChain(t *testing.T) {
	for _, choice := range []keyChoice{sameKey, newKey} {
		w := newWorld(t, directPath)
		ca := w.companyCA(nil, nil, "root")
		w.issueUnder(ca)
		w.store(handKept, w.companyCA(nil, map[keyChoice]*pki.KeyPair{sameKey: ca}[choice], "root", onlyOtherNames))
		w.Run(time.Hour)
		w.wantReady(cmmeta.ConditionTrue, "")
		if err := w.verify(w.chain(leaf), w.caCrt(leaf), dnsName(leaf)); err != nil || !strings.Contains(w.condition(leaf, cmapi.CertificateConditionIssuing).Message, "name constraint") {
			t.Errorf("with %s: %v; Issuing is %+v", choice, err, w.condition(leaf, cmapi.CertificateConditionIssuing))
		}
	}
}

func TestStoredCertificateThatBreaksAConstraintIsNotReady(t *testing.T) {
	w := newWorld(t, directPath)
	ca := w.companyCA(nil, nil, "root", onlyOtherNames)
	w.store(leaf, w.companyCA(ca, nil, "", server))
	w.issueUnder(ca)
	w.wantReady(cmmeta.ConditionFalse, "name constraint")
}

func sha1Sized(c *x509.Certificate) { c.SubjectKeyId = bytes.Repeat([]byte{7}, 20) }

func TestRenewalWithTheSameKeyKeepsTheKeyIdentifier(t *testing.T) {
	for _, p := range []path{directPath, requestPath} {
		w := newWorld(t, p)
		top := w.companyCA(nil, nil, "root")
		first := w.companyCA(top, nil, intermediate, sha1Sized)
		w.store(handKept, top)
		w.store(intermediate, first)
		w.addLeaf(leaf, w.addCA(intermediate, w.addCAIssuer(handKept), 200*day), leaf)
		w.editCertificate(intermediate, func(crt *cmapi.Certificate) { crt.Spec.PrivateKey.RotationPolicy = cmapi.RotationPolicyNever })
		w.Run(time.Hour)
		before := w.chain(leaf).Leaf()
		w.renew(intermediate)
		w.Run(time.Hour)
		if chain := w.chain(leaf); !chain.Leaf().Equal(before) || chain[1].Equal(first.Chain.Leaf()) || !bytes.Equal(chain[1].SubjectKeyId, before.AuthorityKeyId) {
			t.Errorf("%s: the leaf names %x, and its CA is %x", p, chain.Leaf().AuthorityKeyId, chain[1].SubjectKeyId)
		}
	}
}

func TestNewKeyIdentifierIsRotatedLikeANewKey(t *testing.T) {
	w := newWorld(t, directPath)
	old := w.companyCA(nil, nil, "root", sha1Sized)
	w.issueUnder(old)
	renewed := w.companyCA(nil, old, "root")
	w.store(handKept, renewed)
	w.Run(time.Minute)
	if !pki.Identifies(w.chain(leaf).Leaf(), old.Chain.Root()) || !w.caCrt(leaf).Contains(renewed.Chain.Root()) {
		t.Error("there was no Trust step")
	}
	w.Run(time.Hour)
	if !pki.Identifies(w.chain(leaf).Leaf(), renewed.Chain.Root()) {
		t.Error("the leaf still names the old identifier")
	}
}

func TestCrossCertificateIsPresentedWithNoReissue(t *testing.T) {
	for _, p := range []path{directPath, requestPath} {
		w := newWorld(t, p)
		east, west := w.companyCA(nil, nil, "east"), w.companyCA(nil, nil, "west")
		ca := w.companyCA(east, nil, "middle")
		w.issueUnder(ca)
		w.store(handKept, ca, w.companyCA(west, ca, "middle").Chain.Leaf())
		for issuances := 1; issuances <= 2; issuances++ {
			w.Run(time.Hour)
			presented := pki.Chain(w.parse(w.secret(leaf).Data[corev1.TLSCertKey]))
			for _, root := range []*pki.KeyPair{east, west} {
				if err := w.verify(presented, pki.Certificates(root.Chain), dnsName(leaf)); err != nil || len(w.issuances()) != issuances {
					t.Errorf("%s: after %d issuances, under %s: %v", p, len(w.issuances()), root.Chain.Root().Subject, err)
				}
			}
			w.renew(leaf)
		}
		w.store(handKept, ca)
		if w.Run(time.Hour); len(w.parse(w.secret(leaf).Data[corev1.TLSCertKey])) != 2 {
			t.Errorf("%s: a cross-certificate that the CA has dropped is still presented", p)
		}
	}
}

func TestFoundTwinsArePutInOrder(t *testing.T) {
	w := newWorld(t, directPath)
	ca := w.companyCA(w.companyCA(nil, nil, "east"), nil, "middle")
	cross := w.companyCA(w.companyCA(nil, nil, "west"), ca, "middle").Chain.Leaf()
	found := w.companyCA(ca, nil, "", server)
	w.store(leaf, found)
	w.editSecret(leaf, func(s *corev1.Secret) {
		s.Data[corev1.TLSCertKey] = pki.Certificates{found.Chain.Leaf(), cross, ca.Chain.Leaf()}.PEM()
	})
	w.store(handKept, ca, cross)
	w.addLeaf(leaf, w.addCAIssuer(handKept), leaf)
	if w.Run(time.Hour); !w.parse(w.secret(leaf).Data[corev1.TLSCertKey]).Equal(found.Chain.Presented().With(cross)) {
		t.Error("the twin under the root in ca.crt does not come first")
	}
}

func TestStagedSuccessorIsTakenWellBeforeTheEnd(t *testing.T) {
	w := newWorld(t, directPath)
	top := w.companyCA(nil, nil, "root")
	ca := w.companyCA(top, nil, "middle", func(c *x509.Certificate) { c.NotAfter = w.Now().Add(20 * day) })
	staged := w.companyCA(top, ca, "middle", func(c *x509.Certificate) { c.NotBefore = w.Now().Add(2 * day) }).Chain.Leaf()
	w.issueUnder(ca)
	w.store(handKept, ca, staged)
	for _, want := range []*x509.Certificate{ca.Chain.Leaf(), staged} {
		if w.Run(day); !w.chain(leaf)[1].Equal(want) {
			t.Fatalf("at %s the leaf is under the other twin", w.Now())
		}
	}
}

func TestUsageThatTheCAForbidsIsACaveatOnlyInAFoundCertificate(t *testing.T) {
	w := newWorld(t, directPath)
	ca := w.companyCA(nil, nil, "root", func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} })
	w.store(leaf, w.companyCA(ca, nil, "", server))
	w.store(handKept, ca)
	w.addLeaf(leaf, w.addCAIssuer(handKept), leaf)
	w.editCertificate(leaf, func(crt *cmapi.Certificate) {
		crt.Spec.Usages = []cmapi.KeyUsage{cmapi.UsageServerAuth, cmapi.UsageClientAuth}
	})
	w.Run(time.Hour)
	w.wantReady(cmmeta.ConditionTrue, "refused for clientAuth")
	w.Delete(w.secret(leaf))
	w.Run(time.Minute)
	w.wantReady(cmmeta.ConditionFalse, "does not permit the extended key usage clientAuth")
}

func TestUnreadPartOfACASecretIsReported(t *testing.T) {
	for _, file := range []string{corev1.TLSCertKey, cmmeta.TLSCAKey} {
		w := issuedUnderCA(t, directPath)
		trusted := pem.EncodeToMemory(&pem.Block{Type: "TRUSTED CERTIFICATE", Bytes: w.companyCA(nil, nil, "other").Chain.Root().Raw})
		w.editSecret(handKept, func(s *corev1.Secret) { s.Data[file] = append(s.Data[file], trusted...) })
		w.Run(time.Minute)
		w.wantReady(cmmeta.ConditionTrue, "")
		if !strings.Contains(w.warning("UnreadCertificate"), file+": a PEM block is a TRUSTED CERTIFICATE") {
			t.Errorf("the Events are %+v", w.Events)
		}
	}
}

func TestLeafThatOutlivesItsCASaysSo(t *testing.T) {
	for life, warned := range map[time.Duration]bool{30 * day: true, 80 * day: false} {
		w := newWorld(t, directPath)
		end := w.Now().Add(life)
		w.issueUnder(w.companyCA(nil, nil, "root", func(c *x509.Certificate) { c.NotAfter = end }))
		w.wantReady(cmmeta.ConditionTrue, `outlives its CA certificate "CN=root", and stops working at `+end.UTC().Format(time.RFC3339))
		if (w.warning("OutlivesCA") != "") != warned {
			t.Errorf("under a CA with %s to live, the Events are %+v", life, w.Events)
		}
	}
}

func TestCaveatGetsOneWarningForEachCertificate(t *testing.T) {
	w := issuedSelfSigned(t)
	w.Crash()
	w.Run(day)
	w.renew(leaf)
	w.Run(day)
	w.wantReady(cmmeta.ConditionTrue, "Java refuses it")
	warnings := 0
	for _, event := range w.Events {
		if event.Reason == "ClientsRefuse" {
			warnings++
		}
	}
	if warnings != 2 {
		t.Errorf("two certificates got %d Warnings", warnings)
	}
}

func TestThirdPartysAnswer(t *testing.T) {
	spiffe := &url.URL{Scheme: "spiffe", Host: "till"}
	for name, test := range map[string]struct {
		commonName string
		leaf, ca   edit
		reversed   bool
		otherCACrt bool
		refusal    string
	}{
		"the chain is reversed":         {reversed: true},
		"the name is repeated as email": {commonName: "till@example.com", leaf: func(c *x509.Certificate) { c.EmailAddresses = []string{"till@example.com"} }},
		"the name is repeated as an IP": {commonName: "192.0.2.1", leaf: func(c *x509.Certificate) { c.IPAddresses = []net.IP{{192, 0, 2, 1}} }},
		"the name is repeated as a URI": {commonName: spiffe.String(), leaf: func(c *x509.Certificate) { c.URIs = []*url.URL{spiffe} }},
		"it is repeated in lower case":  {commonName: "Till", leaf: func(c *x509.Certificate) { c.DNSNames = append(c.DNSNames, "till") }},
		"another name is added":         {commonName: "till@example.com", leaf: func(c *x509.Certificate) { c.EmailAddresses = []string{"boss@example.com"} }, refusal: "spec.emailAddresses"},
		"the CA's constraint is broken": {ca: onlyOtherNames, refusal: "name constraint"},
		"its ca.crt is another CA's":    {otherCACrt: true, refusal: "is not in its ca.crt"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, directPath)
			w.addLeaf(leaf, cmmeta.IssuerReference{Group: "example.com", Kind: "Mint", Name: "mint"}, leaf)
			w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Spec.CommonName = test.commonName })
			w.Run(0)
			request := &cmapi.CertificateRequest{ObjectMeta: named(leaf + "-1")}
			w.Read(request)
			template, err := cmpki.CertificateTemplateFromCertificateRequest(request)
			w.must(err)
			template.NotBefore, template.NotAfter, template.ExtraExtensions = w.Now(), w.Now().Add(90*day), nil
			if test.leaf != nil {
				test.leaf(template)
			}
			caEdits := slices.DeleteFunc([]edit{test.ca}, func(e edit) bool { return e == nil })
			chain, err := w.companyCA(w.companyCA(w.companyCA(nil, nil, "root"), nil, "upper", caEdits...), nil, "lower").Sign(template)
			w.must(err)
			answer, root := slices.Clone(chain.Presented()), chain.Root()
			if test.reversed {
				slices.Reverse(answer)
			}
			if test.otherCACrt {
				root = w.companyCA(nil, nil, "other").Chain.Root()
			}
			w.EditStatus(request, func() {
				request.Status.Certificate, request.Status.CA = answer.PEM(), pki.PEM(root)
				request.Status.Conditions = []cmapi.CertificateRequestCondition{{Type: cmapi.CertificateRequestConditionReady, Status: cmmeta.ConditionTrue, LastTransitionTime: &metav1.Time{Time: w.Now()}}}
			})
			w.Run(time.Minute)

			want := chain.Presented()
			if test.refusal != "" {
				want = nil
				w.wantReady(cmmeta.ConditionFalse, test.refusal)
			} else {
				w.wantReady(cmmeta.ConditionTrue, "")
			}
			if stored := w.parse(w.secret(leaf).Data[corev1.TLSCertKey]); !stored.Equal(want) {
				t.Errorf("tls.crt has %d certificates, want %d in order", len(stored), len(want))
			}
		})
	}
}
