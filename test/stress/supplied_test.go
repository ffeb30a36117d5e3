//go:build stress

package stress

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/test/harness"
)

func TestSuppliedCA(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{NoControllers: true, RunArgs: []string{"--trust-settle=2s"}})
	for name, test := range map[string]func(company){
		"a bad one leaves the present CA signing": badCALeavesThePresentOne,
		"the old key signs through Trust":         oldKeySignsThroughTrust,
		"it warns of its end":                     suppliedCAWarnsOfItsEnd,
		"only a root can be distrusted":           onlyARootCanBeDistrusted,
		"it follows a certlet issuer above":       suppliedCAFollowsTheIssuerAbove,
		"a lost CA Secret reaches no neighbour":   lostCASecretReachesNoNeighbour,
		"only what was issued holds a CA back":    onlyWhatWasIssuedHoldsACABack,
		"pod certificates hold a CA back":         podCertificatesHoldACABack,
		"a request can begin with no CA":          requestCanBeginWithNoCA,
		"an answer is checked":                    answerIsChecked,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			namespace := c.Namespace(t)
			test(company{t, c, namespace, harness.NewCA(t, namespace, 10*year)})
		})
	}
}

func badCALeavesThePresentOne(y company) {
	y.supply(nil)
	y.awaitCondition(certletv1.ConditionReady, "ErrGetKeyPair", "does not exist")
	good := y.root.Intermediate(y, "good", year)
	y.supply(good.DataUnder(y.root))
	y.issue("first")
	if roots := y.awaitCondition(certletv1.ConditionReady, "Checked", "CN=good").Status.Roots; len(roots) != 1 {
		y.Errorf("an issuer that began with a supplied CA has the roots %v", roots)
	}

	bad := func(edit func(*x509.Certificate)) map[string][]byte {
		return y.root.Intermediate(y, "bad", year, edit).DataUnder(y.root)
	}
	mismatched, keyless := bad(func(*x509.Certificate) {}), bad(func(*x509.Certificate) {})
	mismatched[corev1.TLSPrivateKeyKey] = good.KeyPEM
	delete(keyless, corev1.TLSPrivateKeyKey)
	last := y.root.Intermediate(y, "last", year, func(ca *x509.Certificate) { ca.MaxPathLenZero = true })
	tooDeep := last.Intermediate(y, "deep", year).DataUnder(y.root)
	tooDeep[corev1.TLSCertKey] = slices.Concat(tooDeep[corev1.TLSCertKey], last.CertPEM)
	middle, unknown := y.root.Intermediate(y, "middle", year), pkix.Extension{Id: asn1.ObjectIdentifier{2, 999, 1}, Critical: true, Value: asn1.NullBytes}
	for i, c := range []struct {
		data        map[string][]byte
		reason, why string
	}{
		{mismatched, "ErrGetKeyPair", "does not belong to the certificate"},
		{keyless, "ErrInvalidKeyPair", "no key that the issuer holds"},
		{bad(func(ca *x509.Certificate) { ca.NotAfter = time.Now().Add(-time.Minute) }), "ErrInvalidKeyPair", "expired at"},
		{bad(func(ca *x509.Certificate) { ca.IsCA = false }), "ErrInvalidKeyPair", "is not a CA"},
		{y.root.Intermediate(y, "rootless", year).Data(), "ErrInvalidKeyPair", "Put the root in ca.crt"},
		{tooDeep, "ErrInvalidKeyPair", "path length"},
		{middle.Intermediate(y, "partial", year).DataUnder(middle), "ErrInvalidKeyPair", "lacks the self-signed root"},
		{bad(func(ca *x509.Certificate) { ca.SignatureAlgorithm = x509.ECDSAWithSHA1 }), "ErrInvalidKeyPair", "signed with ECDSA-SHA1"},
		{bad(func(ca *x509.Certificate) { ca.ExtraExtensions = []pkix.Extension{unknown} }), "ErrInvalidKeyPair", "critical extensions"},
		{bad(func(ca *x509.Certificate) { ca.NotBefore = time.Now().Add(4 * time.Minute) }), "ErrInvalidKeyPair", "will be taken up then"},
		{bad(func(ca *x509.Certificate) { ca.ExcludedDNSDomains = []string{"first." + y.name + ".svc"} }), "CAConstraint", "Certificate " + y.name + "/first"},
		{nil, "ErrGetKeyPair", "does not exist"},
	} {
		if c.data == nil {
			y.c.Delete(y, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: y.name}})
		}
		y.supply(c.data)
		y.awaitCondition(certletv1.ConditionCAUsable, c.reason, c.why)
		if err := y.issue(fmt.Sprint("leaf-", i)).CheckSignatureFrom(good.Certificate); err != nil {
			y.Errorf("%s: the present CA no longer signs: %v", c.why, err)
		}
	}
	y.wantWarning("does not exist")

	// Under the same root there is no Trust step, which would take a day here.
	// Its signer's clock is fast.
	constrained := y.root.Intermediate(y, "constrained", year, func(ca *x509.Certificate) {
		ca.PermittedDNSDomains, ca.NotBefore = []string{".svc"}, time.Now().Add(5*time.Second)
	})
	y.supply(constrained.DataUnder(y.root))
	y.awaitUnder("first", constrained.Certificate)
	if time.Now().Before(constrained.Certificate.NotBefore) {
		y.Error("a CA signs before it is valid")
	}
	y.awaitCondition(certletv1.ConditionCAUsable, "")
	harness.Must(y, y.c.CertletWrites(y).To("secrets", "certlet", y.name).AtMost(0))
}

func oldKeySignsThroughTrust(y company) {
	old, nextRoot := y.root.Intermediate(y, "old", 30*24*time.Hour), harness.NewCA(y, "next", 10*year)
	y.supply(old.DataUnder(y.root))
	if leaf := y.issue("before"); !leaf.NotAfter.Equal(old.Certificate.NotAfter) {
		y.Errorf("a leaf ends at %s, and its CA at %s", leaf.NotAfter, old.Certificate.NotAfter)
	}
	y.c.Apply(y, y.name, "{apiVersion: v1, kind: ConfigMap, metadata: {name: roots, annotations: {certlet.dev/inject: before}}}")
	y.awaitInjected("roots", y.root)
	next := nextRoot.Intermediate(y, "next", year)
	y.supply(next.DataUnder(nextRoot))
	y.awaitCondition(certletv1.ConditionRotating, "Trust")
	harness.Must(y, y.issue("during").CheckSignatureFrom(old.Certificate))

	pod := y.c.RequestFor(y, harness.Pod{Namespace: y.name, Name: "pod", SignerName: podcert.SignerName(client.ObjectKey{Name: y.name})})
	harness.Must(y, harness.Verify(pod.Files(y)[corev1.TLSCertKey], y.root.CertPEM, ""))

	y.c.CLI(y, "rotate", y.name, "--distrust").Must(y)
	y.awaitUnder("before", next.Certificate)
	y.wantWarning("RotationDeadline", "Retire", "Pod/"+y.name+"/pod")
	harness.Eventually(y, "only the next root to be trusted", func() error {
		if !bytes.Equal(y.trustBundle(), nextRoot.CertPEM) {
			return errors.New("the ClusterTrustBundle has others")
		}
		return nil
	})
	y.awaitInjected("roots", nextRoot)
}

func suppliedCAWarnsOfItsEnd(y company) {
	ending := y.root.Intermediate(y, "ending", 45*time.Second, func(ca *x509.Certificate) { ca.NotBefore = time.Now().Add(-30 * time.Second) })
	y.supply(ending.DataUnder(y.root))
	y.awaitCondition(certletv1.ConditionCAExpiring, "CAExpiring", "CN=ending", "cannot renew itself")
	if early := time.Until(ending.Certificate.NotAfter) - 25*time.Second; early > 0 {
		y.Errorf("it warns %s before the last third", early)
	}
	y.wantWarning("CAExpiring")
	labels := `{kind="CertletClusterIssuer",name="` + y.name + `",namespace=""} `
	for _, series := range []string{"certlet_issuer_ca_expiring" + labels + "1\n", fmt.Sprint("certlet_ca_expiration_timestamp_seconds", labels, float64(ending.Certificate.NotAfter.Unix()))} {
		if !strings.Contains(y.c.Certlet.Metrics(y), series) {
			y.Errorf("the metrics lack %s", series)
		}
	}
	y.awaitCondition(certletv1.ConditionReady, "CAExpired")

	// With nothing left to protect, even another root needs no overlap.
	otherRoot := harness.NewCA(y, "other", 10*year)
	y.supply(otherRoot.Intermediate(y, "renewed", year).DataUnder(otherRoot))
	y.awaitCondition(certletv1.ConditionReady, "Checked", "CN=renewed")
	y.awaitCondition(certletv1.ConditionCAExpiring, "")
}

func onlyARootCanBeDistrusted(y company) {
	ours, theirs := y.root.Intermediate(y, "ours", year), y.root.Intermediate(y, "theirs", year)
	neighbour := company{y.T, y.c, y.c.Namespace(y), y.root}
	for owner, ca := range map[company]*harness.KeyPair{y: ours, neighbour: theirs} {
		owner.supply(ca.DataUnder(y.root))
		owner.issue("leaf")
	}
	const says = "does not stop clients that trust its root"
	y.wantRefused(says, "distrust", y.name, pki.Fingerprint(ours.Certificate))
	y.wantRefused(says, "rotate", y.name, "--distrust")
	y.wantRefused("cannot renew itself", "rotate", y.name)
	y.c.Kubectl(y, "annotate", "certletclusterissuer", y.name, certletv1.DistrustAnnotation+"="+pki.Fingerprint(ours.Certificate)).Must(y)
	y.wantWarning("DistrustNotApplied", says)

	y.c.CLI(y, "distrust", y.name, pki.Fingerprint(y.root.Certificate)).Must(y)
	y.wantWarning("DistrustNotApplied", "still signs")
	y.setSpec("")
	harness.Await(y, y.c, y.name, "leaf", func(secret *corev1.Secret) error { return without(y.root.Certificate, secret.Data[cmmeta.TLSCAKey]) })

	y.supply(ours.DataUnder(y.root))
	y.awaitCondition(certletv1.ConditionCAUsable, "Distrusted")
	neighbour.issue("later")
	neighbour.awaitUnder("leaf", theirs.Certificate)
}

func suppliedCAFollowsTheIssuerAbove(y company) {
	above := y.name + "-above"
	y.c.Apply(y, "", fmt.Sprintf("{apiVersion: certlet.dev/v1, kind: CertletClusterIssuer, metadata: {name: %s}, spec: {allow: {isCA: true, dnsNames: ['*']}}}", above))
	y.c.Create(y, &cmapi.Certificate{ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: y.name}, Spec: cmapi.CertificateSpec{
		SecretName: y.name, IsCA: true, CommonName: "below", IssuerRef: clusterIssuerRef(above), PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm},
	}})
	y.supply(nil)
	webhook := serveUnder(y.T, y.c, y.name, "webhook", clusterIssuerRef(y.name))
	old, calls := rootOf(y.T, y.c, y.name, "webhook"), harness.KeepCalling(y, 20*time.Millisecond, webhook.Call)
	y.wantRefused("does not stop clients", "renew", y.name, "--namespace=certlet", "--distrust")

	y.c.CLI(y, "rotate", above, "--distrust").Must(y)
	harness.Eventually(y, "the old root to go", func() error {
		return errors.Join(without(old, y.trustBundle()), without(old, harness.Get[corev1.Secret](y, y.c, y.name, "webhook").Data[cmmeta.TLSCAKey]))
	})
	calls.WaitCalls(y, 10)
	calls.WantNoFailures(y)
	for _, event := range y.c.Events(y, certletv1.ClusterIssuerKind, "", above) {
		if event.Type == corev1.EventTypeWarning {
			y.Errorf("the issuer above got a Warning: %s", event.Message)
		}
	}
}

func answerIsChecked(y company) {
	y.setSpec("")
	own := y.issue("leaf")
	file := func(parts ...[]byte) string { return y.c.WriteFile(y, "answer.pem", slices.Concat(parts...)) }
	y.wantRefused("no request", "ca", "accept", y.name, file(y.root.CertPEM))

	voided := y.c.CLI(y, "ca", "request", y.name).Must(y)
	csr := y.c.CLI(y, "ca", "request", y.name, "--new-key").Must(y)
	y.c.Kubectl(y, "annotate", "certletclusterissuer", y.name, certletv1.CARequestAnnotation+"-").Must(y)
	if again := y.c.CLI(y, "ca", "request", y.name); again.Must(y) != csr || csr == voided || strings.Contains(again.String(), "PRIVATE KEY") {
		y.Errorf("want the same CSR again, and nothing else; got %v", again)
	}
	answer := y.root.AnswerAsCA(y, []byte(csr), year)
	for why, text := range map[string][]byte{
		"for another key":        slices.Concat(y.root.AnswerAsCA(y, []byte(voided), year), y.root.CertPEM),
		"up to the root":         slices.Concat(answer, harness.NewCA(y, y.name, year).CertPEM),
		"is not a CA":            slices.Concat(y.root.Answer(y, []byte(csr)), y.root.CertPEM),
		"expired at":             slices.Concat(y.root.AnswerAsCA(y, []byte(csr), -time.Minute), y.root.CertPEM),
		"the answer is refused:": []byte(csr),
	} {
		y.wantRefused(why, "ca", "accept", y.name, file(text))
	}
	if issuer := harness.Get[certletv1.CertletClusterIssuer](y, y.c, "", y.name); issuer.Spec.CA != nil || !bytes.Equal(y.issue("meanwhile").RawIssuer, own.RawIssuer) {
		y.Error("a refused answer has changed the issuer")
	}

	y.c.CLI(y, "ca", "accept", y.name, file(y.root.CertPEM, answer)).Must(y)
	y.awaitUnder("leaf", harness.Roots(y, answer)[0])
	renewed := y.root.AnswerAsCA(y, []byte(csr), 2*year)
	y.c.CLI(y, "ca", "accept", y.name, file(renewed)).Must(y)
	if status := harness.Get[certletv1.CertletClusterIssuer](y, y.c, "", y.name).Status; !bytes.HasPrefix(status.CA.Chain, renewed) || status.Request != nil {
		y.Errorf("after a renewal with the same key, the status is %+v", status)
	}

	// The company renews its root, with the same name and key.
	twin := y.root.Renewed(y, 20*year)
	last := y.root.AnswerAsCA(y, []byte(csr), 3*year)
	y.c.CLI(y, "ca", "accept", y.name, file(last, pki.PEM(twin))).Must(y)
	y.awaitCondition(certletv1.ConditionReady, "Checked", "under root "+pki.ShortFingerprint(twin))
	y.awaitUnder("leaf", harness.Roots(y, last)[0])
	y.awaitCondition(certletv1.ConditionRotating, "")
}

func lostCASecretReachesNoNeighbour(y company) {
	neighbour, nextRoot := company{y.T, y.c, y.c.Namespace(y), y.root}, harness.NewCA(y, "next", 10*year)
	for _, owner := range []company{y, neighbour} {
		owner.supply(y.root.Intermediate(y, owner.name, year).DataUnder(y.root))
		owner.issue("leaf")
	}
	next := nextRoot.Intermediate(y, "next", year)
	y.supply(next.DataUnder(nextRoot))
	y.awaitCondition(certletv1.ConditionRotating, "Trust")
	y.c.CLI(y, "rotate", y.name).Must(y)
	y.awaitUnder("leaf", next.Certificate)

	y.c.Delete(y, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: "certlet-cluster-ca-" + y.name}})
	y.wantWarning("CASecretLost", "made again from spec.ca")
	y.c.CLI(y, "distrust", y.name, pki.Fingerprint(y.root.Certificate)).Must(y)
	harness.Await(y, y.c, y.name, "leaf", func(secret *corev1.Secret) error { return without(y.root.Certificate, secret.Data[cmmeta.TLSCAKey]) })
	neighbour.issue("later")
}

func onlyWhatWasIssuedHoldsACABack(y company) {
	present := y.root.Intermediate(y, "present", year)
	y.supply(present.DataUnder(y.root))
	forged := harness.NewCertificate(y.name, "forged")
	forged.Spec.IssuerRef, forged.Spec.IsCA = clusterIssuerRef(y.name), true
	y.c.Create(y, forged, &corev1.Secret{Data: harness.NewCA(y, "forged", year).Data(), ObjectMeta: metav1.ObjectMeta{Namespace: y.name, Name: "forged", Annotations: map[string]string{
		cmapi.IssuerNameAnnotationKey: y.name, cmapi.IssuerKindAnnotationKey: certletv1.ClusterIssuerKind, cmapi.IssuerGroupAnnotationKey: certletv1.Group,
	}}})
	y.c.WaitEvent(y, cmapi.CertificateKind, y.name, "forged", "Warning", "isCA")
	y.supply(y.root.Intermediate(y, "last", year, func(ca *x509.Certificate) { ca.MaxPathLenZero = true }).DataUnder(y.root))
	y.awaitCondition(certletv1.ConditionReady, "Checked", `Signing with "CN=last"`)
}

func podCertificatesHoldACABack(y company) {
	present := y.root.Intermediate(y, "present", year)
	y.supply(present.DataUnder(y.root))
	signerName := podcert.SignerName(client.ObjectKey{Name: y.name})
	y.c.RequestFor(y, harness.Pod{Namespace: y.name, Name: "running", SignerName: signerName, Services: "web"}).Issued(y)
	harness.Await[corev1.Secret](y, y.c, "certlet", podcert.RecordName(signerName), nil)
	for name, constrain := range map[string]func(*x509.Certificate){
		"servers-only":       func(ca *x509.Certificate) { ca.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} },
		"other-trust-domain": func(ca *x509.Certificate) { ca.PermittedURIDomains = []string{"example.com"} },
		"without-web":        func(ca *x509.Certificate) { ca.ExcludedDNSDomains = []string{"web." + y.name + ".svc"} },
	} {
		y.supply(y.root.Intermediate(y, name, year, constrain).DataUnder(y.root))
		y.awaitCondition(certletv1.ConditionCAUsable, "CAConstraint", "pod certificates of ServiceAccount "+y.name+"/default", "CN="+name)
		y.awaitCondition(certletv1.ConditionReady, "Checked", `Signing with "CN=present"`)
	}

	// A name that no pod has yet holds nothing back, and a request for it waits for another CA.
	y.supply(y.root.Intermediate(y, "without-db", year, func(ca *x509.Certificate) { ca.ExcludedDNSDomains = []string{"db." + y.name + ".svc"} }).DataUnder(y.root))
	y.awaitCondition(certletv1.ConditionReady, "Checked", `Signing with "CN=without-db"`)
	waiting := y.c.RequestFor(y, harness.Pod{Namespace: y.name, Name: "waiting", SignerName: signerName, Services: "db"})
	y.c.WaitEvent(y, "Pod", y.name, "waiting", "PodCertificatePending", "constraint")
	y.supply(present.DataUnder(y.root))
	waiting.Issued(y)
}

func requestCanBeginWithNoCA(y company) {
	y.supply(nil)
	y.awaitCondition(certletv1.ConditionReady, "ErrGetKeyPair")
	csr := []byte(y.c.CLI(y, "ca", "request", y.name).Must(y))
	y.issue("leaf")

	constrained := y.root.Intermediate(y, "constrained", year, func(ca *x509.Certificate) { ca.PermittedDNSDomains = []string{"example.com"} })
	y.wantRefused("could not reissue", "ca", "accept", y.name, y.c.WriteFile(y, "answer.pem", slices.Concat(constrained.AnswerAsCA(y, csr, year), constrained.CertPEM, y.root.CertPEM)))
	if roots := y.awaitCondition(certletv1.ConditionRotating, "").Status.Roots; len(roots) != 1 {
		y.Errorf("an answer that was turned down has led to the roots %v", roots)
	}
}

// cert-manager writes a chain only when it issues.
func TestSuppliedKeyUnderAnotherRootBesideCertManager(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, harness.Options{NoControllers: true})
	c.InstallCertManager(t)
	c.Install(t)
	c.Certlet = c.RunCertlet(t, "--trust-settle=2s")
	y := company{T: t, c: c, name: c.Namespace(t)}
	y.setSpec("")
	y.issue("leaf")
	csr := []byte(c.CLI(t, "ca", "request", y.name).Must(t))
	for _, name := range []string{"first", "second"} {
		root := harness.NewCA(t, name, 10*year)
		c.CLI(t, "ca", "accept", y.name, c.WriteFile(t, "answer.pem", slices.Concat(root.AnswerAsCA(t, csr, year), root.CertPEM))).Must(t)
		harness.Await(t, c, y.name, "leaf", func(secret *corev1.Secret) error {
			return harness.Verify(secret.Data[corev1.TLSCertKey], root.CertPEM, "")
		})
	}
}
