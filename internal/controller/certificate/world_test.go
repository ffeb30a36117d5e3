package certificate

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/controller/issuer"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/schedule"
)

const (
	day        = 24 * time.Hour
	testSettle = 3 * time.Minute
)

// failer is the part of testing.T and rapid.T that a world needs.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a cluster in memory, under a fake clock: an issuer, its
// Certificates, and one target for each. It runs the real decisions.
type world struct {
	t   failer
	now time.Time
	// ca is the `ca` Issuer's Secret, or nil for a selfSigned one.
	ca      *corev1.Secret
	leaves  []*leaf
	started time.Time
	cleared map[string]time.Time
	// onWrite sees each write of a Secret before it is made.
	onWrite func(l *leaf, before, after content)
}

type leaf struct {
	crt       *cmapi.Certificate
	secret    *corev1.Secret
	bundle    pki.Certificates
	candidate *candidate
	wake      time.Time
	// stuck keeps it from getting a new certificate.
	stuck bool

	issuances, writes int
}

// GoString keeps a failing property's log readable.
func (l *leaf) GoString() string { return l.crt.Name }

// newWorld starts at a date that no test runs on, so that a look at the real
// clock shows.
func newWorld(t failer, leaves int) *world {
	w := &world{t: t, now: time.Date(2041, 3, 7, 11, 0, 0, 0, time.UTC), onWrite: func(*leaf, content, content) {}}
	for i := range leaves {
		name := fmt.Sprint("leaf-", i)
		w.leaves = append(w.leaves, &leaf{crt: &cmapi.Certificate{
			ObjectMeta: metav1.ObjectMeta{Namespace: "test", Name: name},
			Spec: cmapi.CertificateSpec{
				SecretName: name, DNSNames: []string{name + ".test.svc"}, IssuerRef: cmmeta.IssuerReference{Name: "issuer"},
				PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm},
			},
		}})
	}
	w.crash()
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}

// swapCA installs a new root, with the old one's key if sameKey is set.
func (w *world) swapCA(lifetime time.Duration, sameKey bool) *x509.Certificate {
	fresh, err := cmpki.GenerateECPrivateKey(cmpki.ECCurve256)
	w.must(err)
	keyPEM, err := cmpki.EncodePKCS8PrivateKey(fresh)
	w.must(err)
	if sameKey {
		keyPEM = w.ca.Data["tls.key"]
	}
	key, err := pki.ParseKey(keyPEM)
	w.must(err)
	chain, err := pki.SelfSign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "root"}, PublicKey: key.Public(), NotBefore: w.now, NotAfter: w.now.Add(lifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, key)
	w.must(err)
	w.ca = &corev1.Secret{Data: map[string][]byte{"tls.key": keyPEM, "tls.crt": pki.PEM(chain.Leaf())}}
	return chain.Leaf()
}

// crash loses all that the controller has in memory.
func (w *world) crash() {
	w.started, w.cleared = w.now, map[string]time.Time{}
	for _, l := range w.leaves {
		l.candidate = nil
	}
}

// pass is a pass of the controller. Without writeStatus it dies between its two writes.
func (w *world) pass(l *leaf, writeStatus bool) plan {
	current := readSecret(l.secret)
	o := outcome{current: &current}
	signer, err := issuer.SelfSigned(&cmapi.SelfSignedIssuer{}), error(nil)
	if w.ca != nil {
		var ca issuer.CA
		if ca, err = issuer.ReadCA(w.ca); err == nil {
			signer, err = ca.Signer(&cmapi.CAIssuer{}, testSettle, w.now)
		}
	}
	var p plan
	if o.configErr = problem.From(err); o.configErr == nil {
		p = w.plan(l, current, signer)
		o.trigger, o.waiting = p.trigger, p.waiting
	}
	if p.content != nil {
		w.write(l, current, *p.content)
		current = *p.content
	}
	if p.issued {
		l.issuances++
		l.candidate, o.trigger = nil, nil
	}
	if l.wake = p.wake; writeStatus {
		l.crt.Status = statusOf(l.crt, o, w.now)
	}
	return p
}

func (w *world) plan(l *leaf, current content, signer *issuer.Signer) plan {
	s := inputs{crt: l.crt, current: current, ca: signer.IssuingCA, timing: rotation.Timing{Settle: testSettle, Started: w.started}, survey: worldSurvey{w, l}}
	p := decide(s, w.now)
	if !p.wantsCandidate || l.stuck {
		return p
	}
	if l.candidate == nil || signer.IssuingCA != nil || validateIssued(l.candidate.content, l.crt, w.now) != nil {
		key, err := cmpki.GeneratePrivateKeyForCertificate(l.crt)
		w.must(err)
		var fault *problem.Problem
		if l.candidate, fault = sign(l.crt, signer, key, w.now); fault != nil {
			w.must(fault)
		}
	}
	s.candidate = l.candidate
	return decide(s, w.now)
}

func (w *world) write(l *leaf, before, after content) {
	layout := layoutOf(l.crt, after, false)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Annotations: layout.annotations}, Data: layout.data}
	if l.secret == nil || fmt.Sprint(l.secret.Annotations, l.secret.Data) != fmt.Sprint(secret.Annotations, secret.Data) {
		w.onWrite(l, before, readSecret(secret))
		l.secret = secret
		l.writes++
	}
}

// inject is a pass of the injector.
func (w *world) inject(l *leaf) {
	if l.secret == nil {
		return
	}
	roots, _ := pki.ParseCertificates(l.secret.Data["ca.crt"])
	if bundle := rotation.ReadHistory(l.secret.Annotations).Bundle(roots); len(bundle.Roots) > 0 {
		l.bundle, _ = bundle.MergeInto(l.bundle, w.now)
	}
}

// run lets the controller and the injector work for d, waking when they ask to.
func (w *world) run(d time.Duration) {
	end := w.now.Add(d)
	for rounds := 0; ; rounds++ {
		if rounds > 5000 {
			w.t.Fatalf("the controller never rests")
		}
		busy, next := false, end
		for _, l := range w.leaves {
			writes, bundle := l.writes, l.bundle
			w.pass(l, true)
			w.inject(l)
			busy = busy || l.writes != writes || !bundle.Equal(l.bundle)
			next = schedule.Earliest(next, l.wake)
		}
		if busy {
			continue
		}
		if !w.now.Before(end) {
			return
		}
		w.now = next
	}
}

// verify is the API server's check of a chain.
func (w *world) verify(l *leaf, chain pki.Chain, roots pki.Certificates) error {
	pool := x509.NewCertPool()
	for _, root := range roots {
		pool.AddCert(root)
	}
	_, err := chain.Leaf().Verify(x509.VerifyOptions{Roots: pool, CurrentTime: w.now, DNSName: l.crt.Spec.DNSNames[0]})
	return err
}

type worldSurvey struct {
	*world
	leaf *leaf
}

func (s worldSurvey) progress(question string, behind func(*leaf, content) bool) rotation.Progress {
	var stragglers []string
	for _, l := range s.leaves {
		if behind(l, readSecret(l.secret)) {
			stragglers = append(stragglers, l.crt.Name)
		}
	}
	if len(stragglers) > 0 {
		delete(s.cleared, question)
		return rotation.Progress{Stragglers: stragglers}
	}
	if s.cleared[question].IsZero() {
		s.cleared[question] = s.now
	}
	return rotation.Progress{Since: s.cleared[question]}
}

func (s worldSurvey) Targets(next *x509.Certificate) rotation.Progress {
	return s.progress(s.leaf.crt.Name+pki.Fingerprint(next), func(l *leaf, _ content) bool { return l == s.leaf && !l.bundle.Contains(next) })
}

func (s worldSurvey) Peers(old, next *x509.Certificate) rotation.Progress {
	return s.progress(pki.Fingerprint(old)+pki.Fingerprint(next), func(l *leaf, c content) bool {
		return old.Equal(c.root) && (!c.cas.Contains(next) || !l.bundle.Contains(next))
	})
}

func (s worldSurvey) Users(old *x509.Certificate) rotation.Progress {
	return s.progress(pki.Fingerprint(old), func(_ *leaf, c content) bool { return old.Equal(c.root) })
}
