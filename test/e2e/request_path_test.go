package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// requesting is the Certificate "app" in a namespace of its own in the requestCluster.
type requesting struct {
	*harness.Cluster
	t         *testing.T
	namespace string
}

func newRequesting(t *testing.T) requesting {
	t.Helper()
	cluster := requestCluster(t)
	return requesting{cluster, t, cluster.Namespace(t)}
}

func (r requesting) vendor(fault vendorFault) cmmeta.IssuerReference {
	return useVendor(r.t, r.Cluster, r.namespace, fault)
}

func (r requesting) create(issuer cmmeta.IssuerReference, changes ...func(*cmapi.Certificate)) *cmapi.Certificate {
	certificate := serviceCertificate(r.namespace, "app", issuer)
	for _, change := range changes {
		change(certificate)
	}
	r.Create(r.t, certificate)
	return certificate
}

// renew asks for a renewal as cmctl does.
func (r requesting) renew() {
	harness.UpdateStatus(r.t, r.Cluster, r.namespace, "app", func(certificate *cmapi.Certificate) {
		apiutil.SetCertificateCondition(certificate, certificate.Generation, cmapi.CertificateConditionIssuing, cmmeta.ConditionTrue, "ManuallyTriggered", "by hand")
	})
}

func (r requesting) awaitRevision(revision int) *corev1.Secret {
	r.t.Helper()
	harness.Await(r.t, r.Cluster, r.namespace, "app", func(certificate *cmapi.Certificate) error {
		if s := certificate.Status; ptr.Deref(s.Revision, 0) != revision || s.FailedIssuanceAttempts != nil || s.NextPrivateKeySecretName != nil {
			return fmt.Errorf("want revision %d and nothing left of its issuance, got %+v", revision, s)
		}
		return harness.Ready(certificate)
	})
	secret := harness.Get[corev1.Secret](r.t, r.Cluster, r.namespace, "app")
	harness.Must(r.t, harness.Verify(secret.Data["tls.crt"], secret.Data["ca.crt"], "app."+r.namespace+".svc"))
	return secret
}

func (r requesting) awaitFailure(attempts int, reason, part string) {
	r.t.Helper()
	harness.Await(r.t, r.Cluster, r.namespace, "app", func(certificate *cmapi.Certificate) error {
		c := ptr.Deref(apiutil.GetCertificateCondition(certificate, cmapi.CertificateConditionIssuing), cmapi.CertificateCondition{})
		got := ptr.Deref(certificate.Status.FailedIssuanceAttempts, 0)
		if got != attempts || c.Status != cmmeta.ConditionFalse || c.Reason != reason || !strings.Contains(c.Message, part) {
			return fmt.Errorf("want failure %d with %s and %q, got %d with %+v", attempts, reason, part, got, c)
		}
		return nil
	})
}

// failedAgo stands in for the passing of time.
func (r requesting) failedAgo(d time.Duration) {
	harness.UpdateStatus(r.t, r.Cluster, r.namespace, "app", func(certificate *cmapi.Certificate) {
		certificate.Status.LastFailureTime = &metav1.Time{Time: time.Now().Add(-d)}
	})
}

// rests checks that certlet makes no more than so many requests in all.
func (r requesting) rests(requests int) {
	r.t.Helper()
	harness.Consistently(r.t, 2*time.Second, "certlet asks no more", func() error {
		return r.CertletWrites(r.t).In(r.namespace).Where(func(w harness.Write) bool {
			return w.Resource == "certificaterequests" && w.Verb == "create"
		}).AtMost(requests)
	})
}

// awaitOnly waits until the namespace has these requests, and no pending key.
func (r requesting) awaitOnly(want ...string) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprint("the requests to be ", want), func() error {
		var requests cmapi.CertificateRequestList
		var keys corev1.SecretList
		harness.Must(r.t, r.Client.List(r.t.Context(), &requests, client.InNamespace(r.namespace)))
		harness.Must(r.t, r.Client.List(r.t.Context(), &keys, client.InNamespace(r.namespace), client.HasLabels{cmapi.IsNextPrivateKeySecretLabelKey}))
		var got []string
		for _, request := range requests.Items {
			got = append(got, request.Name)
		}
		if !slices.Equal(got, want) || len(keys.Items) > 0 {
			return fmt.Errorf("there are %v and %d pending keys", got, len(keys.Items))
		}
		return nil
	})
}

func TestThirdPartyIssuerServesAWebhook(t *testing.T) {
	t.Parallel()
	r := newRequesting(t)
	certificate := r.create(r.vendor(vendorWorks), func(c *cmapi.Certificate) {
		c.Labels, c.Annotations = map[string]string{"team": "a"}, map[string]string{"vendor.test/profile": "web", "argocd.argoproj.io/tracking-id": "a"}
		c.Spec.DNSNames = append(c.Spec.DNSNames, "webhook."+r.namespace+".svc")
	})
	r.awaitRevision(1)
	webhook := r.StartWebhook(t, harness.WebhookOptions{Namespace: r.namespace, Secret: "app"})
	webhook.Register(t, map[string]string{cmapi.WantInjectAnnotation: r.namespace + "/app"})
	harness.Eventually(t, "an admission call", webhook.Call)

	request := harness.Get[cmapi.CertificateRequest](t, r.Cluster, r.namespace, "app-1")
	want := map[string]string{
		"vendor.test/profile": "web", "cert-manager.io/certificate-name": "app", "cert-manager.io/certificate-revision": "1",
	}
	for _, unforeseen := range []string{"cert-manager.io/private-key-secret-name", "certlet.dev/asked"} {
		want[unforeseen] = request.Annotations[unforeseen]
	}
	if !maps.Equal(request.Annotations, want) || request.Labels["team"] != "a" || !metav1.IsControlledBy(request, certificate) {
		t.Errorf("the request's metadata is %+v", request.ObjectMeta)
	}
	r.awaitOnly("app-1")
	r.rests(1)
}

func TestRequestHistoryIsPruned(t *testing.T) {
	t.Parallel()
	r := newRequesting(t)
	issuer := r.vendor(vendorWorks)
	unrelated, _ := harness.NewRequest(t, r.namespace, "by-hand", issuer)
	r.Create(t, unrelated)
	r.create(issuer, func(c *cmapi.Certificate) { c.Spec.RevisionHistoryLimit = new(int32(2)) })
	for revision := 1; revision < 4; revision++ {
		r.awaitRevision(revision)
		r.renew()
	}
	r.awaitRevision(4)
	r.awaitOnly("app-3", "app-4", "by-hand")
	harness.Update(t, r.Cluster, r.namespace, "app", func(c *cmapi.Certificate) { c.Spec.RevisionHistoryLimit = nil })
	r.awaitOnly("app-4", "by-hand")
	r.rests(4)
}

func TestFailedRequestsBackOff(t *testing.T) {
	t.Parallel()
	r := newRequesting(t)
	r.create(r.vendor(vendorRefuses))
	failed := func(attempts int) {
		t.Helper()
		r.awaitFailure(attempts, "Failed", "the vendor says no")
	}
	failed(1)
	r.failedAgo(9 * time.Minute)
	r.rests(1)
	r.failedAgo(11 * time.Minute)
	failed(2)

	t.Log("The wait doubles, and a cleaner that deletes the failed request does not cut it short.")
	r.failedAgo(11 * time.Minute)
	r.Delete(t, harness.Get[cmapi.CertificateRequest](t, r.Cluster, r.namespace, "app-1"))
	r.rests(2)
	r.failedAgo(21 * time.Minute)
	failed(3)

	t.Log("It stops at the maximum.")
	r.failedAgo(21 * time.Minute)
	failed(4)

	t.Log("A changed spec and a renewal by hand skip it.")
	harness.Update(t, r.Cluster, r.namespace, "app", func(c *cmapi.Certificate) { c.Spec.Duration = &metav1.Duration{Duration: time.Hour} })
	failed(5)
	r.vendor(vendorWorks)
	r.renew()
	r.awaitRevision(1)
	r.awaitOnly("app-1")
	r.rests(6)
}

func TestBadAnswersAreNeverStored(t *testing.T) {
	t.Parallel()
	for fault, why := range map[vendorFault]string{
		vendorWrongKey:   "another key",
		vendorWrongNames: "spec.dnsNames",
		vendorExtraName:  "spec.dnsNames",
		vendorExpired:    "expired",
		vendorNotYet:     "not valid before",
		vendorGarbage:    "PEM",
	} {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			r := newRequesting(t)
			r.create(r.vendor(vendorWorks))
			good := r.awaitRevision(1)
			r.vendor(fault)
			r.renew()
			r.awaitFailure(1, "InvalidCertificate", why)
			r.rests(2)
			if now := r.WaitReady(t, r.namespace, "app"); now.ResourceVersion != good.ResourceVersion {
				t.Errorf("the Secret was written, and holds:\n%s", now.Data["tls.crt"])
			}
			r.awaitOnly("app-1", "app-2")
		})
	}
}

func TestAnAnswerThatIsDueAtOnceCausesNoStorm(t *testing.T) {
	t.Parallel()
	r := newRequesting(t)
	r.create(r.vendor(vendorBackdates))
	r.awaitRevision(1)
	r.rests(1)
}

func TestDeniedRequestFailsItsCertificate(t *testing.T) {
	t.Parallel()
	r := newRequesting(t)
	r.create(defaultIssuerRef)
	r.WaitEvent(t, "CertificateRequest", r.namespace, "app-1", "WaitingForApproval")
	r.DecideRequest(t, r.namespace, "app-1", cmapi.CertificateRequestConditionDenied)
	r.awaitFailure(1, "SecurityTeam", "decided by hand")
	r.failedAgo(9 * time.Minute)
	r.rests(1)
}

func TestPendingRequestFollowsTheSpec(t *testing.T) {
	t.Parallel()
	r := newRequesting(t)
	r.create(r.vendor(vendorStalls))
	first := harness.Await[cmapi.CertificateRequest](t, r.Cluster, r.namespace, "app-1", nil)
	harness.Update(t, r.Cluster, r.namespace, "app", func(c *cmapi.Certificate) { c.Spec.PrivateKey.Size, c.Spec.CommonName = 384, "app" })
	harness.Await(t, r.Cluster, r.namespace, "app-1", func(request *cmapi.CertificateRequest) error {
		if request.UID == first.UID {
			return fmt.Errorf("it is still %s", first.UID)
		}
		return nil
	})
	r.vendor(vendorWorks)
	if leaf := harness.Leaf(t, r.awaitRevision(1)); leaf.Subject.CommonName != "app" {
		t.Errorf("the certificate is for %s", leaf.Subject)
	}
	r.awaitOnly("app-1")
	r.rests(2)
}

func TestTemporaryCertificate(t *testing.T) {
	t.Parallel()
	r := newRequesting(t)
	r.create(r.vendor(vendorStalls), func(c *cmapi.Certificate) {
		c.Annotations = map[string]string{cmapi.IssueTemporaryCertificateAnnotation: "true"}
	})
	temporary := harness.Leaf(t, harness.Await[corev1.Secret](t, r.Cluster, r.namespace, "app", nil))
	harness.Must(t, temporary.VerifyHostname("app."+r.namespace+".svc"))
	r.rests(1)
	if temporary.Issuer.CommonName != "cert-manager.local" || harness.Ready(harness.Get[cmapi.Certificate](t, r.Cluster, r.namespace, "app")) == nil {
		t.Errorf("want a certificate from cert-manager.local that does not count as Ready, got one from %s", temporary.Issuer)
	}
	r.vendor(vendorWorks)
	if issuer := harness.Leaf(t, r.awaitRevision(1)).Issuer.CommonName; issuer != "vendor" {
		t.Errorf("the final certificate is from %s", issuer)
	}
	harness.Must(t, r.CertletWrites(t).To("secrets", r.namespace, "app").AtMost(2))
}

func TestRequestsAlwaysAndOwnedSecrets(t *testing.T) {
	t.Parallel()
	for name, issuer := range map[string]cmmeta.IssuerReference{
		"selfSigned": {Name: "self-signed"},
		"ca":         {Name: "ca"},
		"certlet":    certletIssuerRef("CertletIssuer", "own"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRequesting(t)
			r.Create(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: "ca"}, Data: harness.NewCA(t, "corp", time.Hour).Data()})
			selfSignedIssuerRef(t, r.Cluster, r.namespace)
			r.Apply(t, r.namespace, `
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {ca: {secretName: ca}}}
---
{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: own}}`)
			certificate := r.create(issuer)
			r.awaitRevision(1)
			r.renew()
			secret := r.awaitRevision(2)
			r.awaitOnly("app-2")
			r.rests(2)
			request := harness.Get[cmapi.CertificateRequest](t, r.Cluster, r.namespace, "app-2")
			if !slices.Equal(request.Status.Certificate, secret.Data["tls.crt"]) {
				t.Error("the Secret does not hold the request's certificate")
			}
			r.Delete(t, certificate)
			r.WaitGone(t, secret, request)
		})
	}
}
