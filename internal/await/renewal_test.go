package await

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/test/harness"
)

func refuse(crt *cmapi.Certificate) {
	set(crt, cmapi.CertificateConditionIssuing, cmmeta.ConditionFalse, "Denied", "No such name")
	crt.Status.LastFailureTime = new(metav1.Now())
}

func TestRenewalOfOneCertificate(t *testing.T) {
	const subject, done = "error: Certificate shop/tls: ", "Done: renewed until 2000-04-01\n"
	unready := func(reason string) func(*cmapi.Certificate) {
		return func(crt *cmapi.Certificate) {
			set(crt, cmapi.CertificateConditionReady, cmmeta.ConditionFalse, reason, "As said")
		}
	}
	missed := progress.Status{Missed: &progress.Miss{Step: rotation.Trust, Root: newRoot, LeftBehind: stragglers("APIService/v1.shop")}}
	type change = func(*cmapi.Certificate)
	for name, tc := range map[string]struct {
		// first is done at once, and then is done after a minute.
		first, then change
		want        string
	}{
		"at once": {first: issue, want: "\n00:00:00  " + done},
		"refused": {first: refuse, want: "\n00:00:00  Failed: the issuance failed: No such name\n" + subject + "the issuance failed: No such name\n"},
		"expired, with a slow issuer": {first: unready("Expired"), then: issue, want: `
00:00:00  Waiting for the new certificate
00:01:00  ` + done},
		"with no issuer": {first: unready("IssuerNotFound"), want: `
00:00:02  Blocked: it is not Ready: As said
00:00:10  Failed: it is not Ready: As said
` + subject + "it is not Ready: As said\n"},
		"issued, and useless": {first: func(crt *cmapi.Certificate) { issue(crt); unready("InvalidCertificate")(crt) }, want: `
00:00:02  Blocked: it is not Ready: As said
00:00:10  Failed: it is not Ready: As said
` + subject + "it is not Ready: As said\n"},
		"after an earlier missed deadline": {first: func(crt *cmapi.Certificate) { missed.SetOnCertificate(&crt.Status, 1, time.Now()) }, then: issue, want: `
00:00:00  Waiting for the new certificate
00:01:00  ` + done},
		"with a reader left behind": {first: func(crt *cmapi.Certificate) { issue(crt); missed.SetOnCertificate(&crt.Status, 1, time.Now()) }, want: `
00:00:00  Missed: the Trust step went on at its deadline
          without APIService/v1.shop
00:00:00  Ended: renewed until 2000-04-01
` + subject + "its Trust step went on without APIService/v1.shop. Run `certlet doctor` to see why\n"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *scene) {
				job := s.renewal("tls")
				edit(s, job.Asked, tc.first)
				if tc.then != nil {
					s.after(time.Minute, func() { edit(s, job.Asked, tc.then) })
				}
				s.want(tc.want, job)
			})
		})
	}
}

func TestRenewalIsNotBlamedForARecordThatOutlivesIt(t *testing.T) {
	play(t, func(s *scene) {
		job, earlier := s.renewal("tls"), progress.Status{Missed: s.missed(rotation.Trust, -time.Hour)}
		earlier.SetOnCertificate(&job.Asked.Status, 1, time.Now())
		edit(s, job.Asked, func(crt *cmapi.Certificate) { issue(crt); earlier.SetOnCertificate(&crt.Status, 1, time.Now()) })
		s.want("\n00:00:00  Done: renewed until 2000-04-01\n", job)
	})
}

func TestRenewalNamesTheRequestThatItWaitsFor(t *testing.T) {
	play(t, func(s *scene) {
		job := s.renewal("tls")
		edit(s, job.Asked, func(crt *cmapi.Certificate) { crt.Status.NextPrivateKeySecretName = new("tls-key") })
		s.create(&cmapi.CertificateRequest{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "tls-2", Annotations: map[string]string{cmapi.CertificateRequestRevisionAnnotationKey: "2"},
			OwnerReferences: []metav1.OwnerReference{{UID: job.Asked.UID, Controller: new(true)}},
		}})
		s.Timeout = time.Minute
		s.want(`
00:00:00  Waiting for the approval of CertificateRequest tls-2
error: gave up after 1m0s (--timeout), and the work goes on in the cluster. Certificate shop/tls: Waiting for the approval of CertificateRequest tls-2
`, job)
	})
}

func TestManyRenewalsGetATallyAndLinesForTheirFaults(t *testing.T) {
	play(t, func(s *scene) {
		var jobs []Job
		for i := range 12 {
			job, end := s.renewal(fmt.Sprint("tls-", i)), issue
			if i%6 == 3 {
				end = refuse
			}
			s.after(time.Duration(i)*time.Second, func() { edit(s, job.Asked, end) })
			jobs = append(jobs, job)
		}
		jobs = append(jobs, jobs[0]) // as when its CA is renewed too
		s.want(`
00:00:00  Certificates: 12 waiting
00:00:03  shop/tls-3: Failed: the issuance failed: No such name
00:00:05  Certificates: 1 failed, 7 waiting, 4 done
00:00:09  shop/tls-9: Failed: the issuance failed: No such name
00:00:10  Certificates: 2 failed, 2 waiting, 8 done
00:00:11  Certificates: 2 failed, 10 done
error: Certificate shop/tls-3 (and 1 more, shown above): the issuance failed: No such name
`, jobs...)
	})
}

// store gives a Secret a key pair, as certlet does or else as cert-manager does.
func (s *scene) store(name string, pair *harness.KeyPair, byCertlet bool) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Data: pair.Data()}
	if byCertlet {
		secret.Annotations = map[string]string{certletv1.IssuanceAnnotation: fmt.Sprintf(`{"serial":%q}`, pki.Serial(pair.Certificate))}
	}
	if s.client.Update(s.ctx, secret) != nil {
		s.create(secret)
	}
}

// renewedCA is the job of a CA that has its new key already, and the Certificates that are still under the old one.
func (s *scene) renewedCA(byCertlet bool, leaves ...string) (_ Renewal, next *harness.KeyPair, _ []*cmapi.Certificate) {
	old, next := harness.NewCA(s, "ca", time.Hour), harness.NewCA(s, "ca", time.Hour)
	job := s.renewal("ca")
	job.CA = old.Certificate
	s.store("ca", next, byCertlet)
	edit(s, job.Asked, issue)
	issuer := &cmapi.Issuer{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "corp"}}
	issuer.Spec.CA = &cmapi.CAIssuer{SecretName: "ca"}
	s.create(issuer)
	s.certificate("unrelated", "other")
	var under []*cmapi.Certificate
	for _, name := range leaves {
		s.store(name, old.Issue(s, name), byCertlet)
		under = append(under, s.certificate(name, issuer.Name))
	}
	return job, next, under
}

func TestRenewalOfACAEndsWithItsLeaves(t *testing.T) {
	play(t, func(s *scene) {
		job, next, leaves := s.renewedCA(true, "api", "pinned")
		edit(s, leaves[0], func(crt *cmapi.Certificate) {
			s.waiting(rotation.Trust, 3*time.Minute, rotation.ByLoadTime, stragglers()).SetOnCertificate(&crt.Status, 1, time.Now())
		})
		edit(s, leaves[1], func(crt *cmapi.Certificate) {
			crt.Annotations = map[string]string{certletv1.FollowCAAnnotation: "false"}
		})
		s.after(3*time.Minute, func() {
			s.store("api", next.Issue(s, "api"), true)
			edit(s, leaves[0], issue)
		})
		s.want(`
00:00:00  shop/ca: Done: renewed until 2000-04-01
00:00:00  shop/api: Trust: root bbbbbbbbbbbb is published, and not yet in use
          ends in 3m, when its readers have had time to load the change
00:00:02  shop/pinned: Blocked: it stays under the old CA, since it has
          certlet.dev/follow-ca: "false"
00:00:10  shop/pinned: Failed: it stays under the old CA, since it has
          certlet.dev/follow-ca: "false"
00:03:00  shop/api: Done: under the new CA
error: Certificate shop/pinned: it stays under the old CA, since it has certlet.dev/follow-ca: "false"
`, job)
	})
}

func TestLeafOfAnIntermediateThatKeepsItsKeyMustReachTheNewRoot(t *testing.T) {
	old, next := harness.NewCA(t, "old", time.Hour), harness.NewCA(t, "next", time.Hour)
	middle := old.Intermediate(t, "middle", time.Hour)
	key, err := pki.ParseKey(next.KeyPEM)
	harness.Must(t, err)
	der, err := x509.CreateCertificate(rand.Reader, middle.Certificate, next.Certificate, middle.Certificate.PublicKey, key)
	harness.Must(t, err)
	renewed, leaf := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), middle.Issue(t, "api")
	content := func(pair, root *harness.KeyPair, chain ...[]byte) tlssecret.Content {
		return tlssecret.Read(&corev1.Secret{Data: map[string][]byte{"tls.key": pair.KeyPEM, "tls.crt": slices.Concat(chain...), "ca.crt": root.CertPEM}})
	}

	m := move{to: content(middle, next, renewed), content: content(leaf, old, leaf.CertPEM, middle.CertPEM)}
	if m.arrived() {
		t.Error("the leaf is under the old root, and counts as moved")
	}
	if m.content = content(leaf, next, leaf.CertPEM, renewed); !m.arrived() {
		t.Error("the leaf is under the new root, and does not count as moved")
	}
}

func TestRenewalOfCertManagersCASaysThatItsLeavesStay(t *testing.T) {
	play(t, func(s *scene) {
		job, _, _ := s.renewedCA(false, "api")
		s.want(`
00:00:00  Done: renewed until 2000-04-01; cert-manager leaves the Certificates
          under it (1) as they are until you renew them
`, job)
	})
}
