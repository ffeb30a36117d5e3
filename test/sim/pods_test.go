package sim_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/test/sim"
)

const defaultSigner = "certletclusterissuers.certlet.dev/default"

// podWorld has the pod "web", whose request created the default issuer an hour ago and is gone.
type podWorld struct {
	*world
	first    *x509.Certificate
	requests int
}

func newPodWorld(t *testing.T) *podWorld {
	w := &podWorld{world: newWorld(t, directPath)}
	w.OpenGates()
	request := w.ask("web")
	w.Run(time.Hour)
	w.Delete(request)
	w.first = w.signing()
	return w
}

func (w *podWorld) ask(pod string) *certificatesv1.PodCertificateRequest {
	stub, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	w.must(err)
	w.requests++
	request := &certificatesv1.PodCertificateRequest{ObjectMeta: named(fmt.Sprint("req-", w.requests)), Spec: certificatesv1.PodCertificateRequestSpec{
		SignerName: defaultSigner, PodName: pod, PodUID: types.UID(pod), ServiceAccountName: "default",
		MaxExpirationSeconds: new(int32(day / time.Second)), StubPKCS10Request: stub,
	}}
	w.Create(request)
	return request
}

func (w *podWorld) issuer() *certletv1.CertletClusterIssuer {
	issuer := &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	w.Read(issuer)
	return issuer
}

func (w *podWorld) signing() *x509.Certificate { return w.parse(w.issuer().Status.CABundle)[0] }

func (w *podWorld) rotate() {
	w.annotate(w.issuer(), certletv1.RotateAnnotation, pki.Fingerprint(w.first))
}

func (w *podWorld) trustBundle() *certificatesv1.ClusterTrustBundle {
	bundle := &certificatesv1.ClusterTrustBundle{ObjectMeta: metav1.ObjectMeta{Name: podcert.BundleName("default")}}
	w.Read(bundle)
	return bundle
}

func (w *podWorld) published() pki.Certificates {
	return w.parse([]byte(w.trustBundle().Spec.TrustBundle))
}

func podRecord() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: podcert.RecordName(defaultSigner)}}
}

var injectDefault = map[string]string{certletv1.InjectAnnotation: "CertletClusterIssuer/default"}

func (w *podWorld) addConfigMap() client.Object {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "roots", Annotations: injectDefault}}
	w.Create(configMap)
	return configMap
}

func (w *podWorld) addWebhook() client.Object {
	webhook := &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "webhook", Annotations: injectDefault},
		Webhooks:   []admissionv1.ValidatingWebhook{{Name: "check.example.com"}},
	}
	w.Create(webhook)
	return webhook
}

// withQuickPods has Trust last just the settle time, and not outlast the kubelet's cache as well.
func (w *podWorld) withQuickPods() *podWorld {
	issuer := w.issuer()
	w.Edit(issuer, func() { issuer.Spec.Overlap = &metav1.Duration{Duration: trustSettle - time.Millisecond} })
	w.Run(0)
	return w
}

func TestMountedBundleThatIsWrittenLateGetsItsSettleTime(t *testing.T) {
	for loop, add := range map[string]func(*podWorld) client.Object{
		"trust-bundle": func(w *podWorld) client.Object { return w.trustBundle() },
		injectLoop:     (*podWorld).addConfigMap,
	} {
		w := newPodWorld(t).withQuickPods()
		add(w)
		w.Run(time.Minute)
		release := w.Hold(loop)
		w.rotate()
		w.Run(trustSettle - time.Minute)
		release()
		if w.Run(trustSettle - time.Second); !w.signing().Equal(w.first) {
			t.Errorf("%s: the new root signs before pods have loaded it", loop)
		}
		if w.Run(10 * time.Second); w.signing().Equal(w.first) {
			t.Errorf("%s: the old root still signs", loop)
		}
	}
}

func TestReaderThatRefusesTheRootHoldsAnIssuer(t *testing.T) {
	for name, tc := range map[string]struct {
		add            func(*podWorld) client.Object
		distrust, held bool
	}{
		"its trust bundle":         {add: func(w *podWorld) client.Object { return w.trustBundle() }, held: true},
		"a webhook that names it":  {add: (*podWorld).addWebhook, held: true},
		"a tenant's ConfigMap":     {add: (*podWorld).addConfigMap},
		"a webhook, in a distrust": {add: (*podWorld).addWebhook, distrust: true},
	} {
		w := newPodWorld(t)
		reader := tc.add(w)
		w.Run(time.Minute)
		w.writesMayFail = true
		allow := w.Refuse(reader)
		if w.rotate(); tc.distrust {
			w.askToDistrust(w.issuer(), w.first)
		}
		w.Run(3 * time.Hour)
		if held, warned := w.signing().Equal(w.first), strings.Contains(w.warning("RotationHeld"), reader.GetName()); held != tc.held || warned != tc.held {
			t.Errorf("%s: held is %t and warned is %t, want %t", name, held, warned, tc.held)
		}
		allow()
		if w.Run(10 * time.Minute); w.signing().Equal(w.first) {
			t.Errorf("%s: the old root still signs once the reader has the new one", name)
		}
	}
}

func TestOrdinaryRotationDoesNotWaitForPods(t *testing.T) {
	w := newPodWorld(t).withQuickPods()
	w.rotate()
	w.Run(trustSettle + time.Minute)
	if rotating := meta.FindStatusCondition(w.issuer().Status.Conditions, certletv1.ConditionRotating); rotating != nil || w.signing().Equal(w.first) {
		t.Errorf("the rotation is not over: %v", rotating)
	}
	w.Run(2 * day)
	if warning := w.warning("RotationDeadline"); warning != "" || !w.published().Equal(pki.Certificates{w.signing(), w.first}) {
		t.Errorf("the bundle has %d roots, want the new and the old one; the Warning is %q", len(w.published()), warning)
	}
	if w.Read(podRecord()) {
		t.Error("the record outlasts its last certificate")
	}
}

func TestDistrustNamesThePodsThatAreLeftAfterARestart(t *testing.T) {
	w := newPodWorld(t).withQuickPods()
	w.ask("refreshed")
	w.Run(0)
	w.ask("unstored")
	w.Run(0) // within the pause after the last write
	w.Crash()
	w.askToDistrust(w.issuer(), w.first)
	w.Run(time.Minute)
	late := w.ask("late")
	w.Run(trustSettle)
	if w.Read(late); late.Status.BeginRefreshAt.Sub(late.Status.NotBefore.Time) != 10*time.Minute {
		t.Errorf("a certificate under the root that is leaving is refreshed at %s", late.Status.BeginRefreshAt)
	}
	w.ask("refreshed")
	w.Run(time.Minute)
	w.Crash()

	if w.Run(2 * trustSettle); !w.published().Contains(w.first) {
		t.Error("the root has gone before the deadline")
	}
	if w.Run(2 * trustSettle); w.published().Contains(w.first) {
		t.Error("the root is still there after the deadline")
	}
	if warning := w.warning("RotationDeadline"); !strings.Contains(warning, "Retire") || !strings.Contains(warning, ": Pod/test/late; Pod/test/unstored; Pod/test/web.") {
		t.Errorf("the Warning is %q", warning)
	}
}

func TestDistrustEndsOnceEveryPodHasRefreshed(t *testing.T) {
	w := newPodWorld(t)
	w.askToDistrust(w.issuer(), w.first)
	if w.Run(podcert.BundleCacheTime + time.Minute); !w.signing().Equal(w.first) {
		t.Error("the next root signs while a kubelet may still hand out the bundle without it")
	}
	w.Run(90 * time.Second)
	w.ask("web")
	if w.Run(trustSettle - time.Second); !w.published().Contains(w.first) {
		t.Error("the root has gone before the pod has loaded its certificate")
	}
	if w.Run(10 * time.Second); w.published().Contains(w.first) || w.warning("RotationDeadline") != "" {
		t.Errorf("the bundle has %d roots, and the Warning is %q", len(w.published()), w.warning("RotationDeadline"))
	}
}

func TestBundleKeepsARootThatItsCASecretHasLost(t *testing.T) {
	w := newPodWorld(t)
	w.Delete(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: "certlet-cluster-ca-default"}})
	if w.Run(time.Hour); !w.published().Equal(pki.Certificates{w.signing(), w.first}) {
		t.Errorf("the bundle has %d roots, want the new one and that of the running pod", len(w.published()))
	}
	w.askToDistrust(w.issuer(), w.first)
	if w.Run(time.Hour); w.published().Contains(w.first) || !strings.Contains(w.warning("RotationDeadline"), "Pod/test/web") {
		t.Errorf("after the distrust the bundle has %d roots, and the Warning is %q", len(w.published()), w.warning("RotationDeadline"))
	}
}

func TestManyPodsCostOneWriteEach(t *testing.T) {
	w := newPodWorld(t)
	writes := map[string]int{}
	w.OnWrite = func(change sim.Change) { writes[change.Key.Kind]++ }
	const pods = 300
	for i := range pods {
		w.ask(fmt.Sprint("pod-", i))
		w.Run(20 * time.Millisecond)
	}
	w.Run(time.Minute)
	w.Crash()
	w.Run(2 * day)
	if len(writes) != 2 || writes["PodCertificateRequest"] != pods || writes["Secret"] > 6 {
		t.Errorf("the writes for %d pods are %v", pods, writes)
	}
}

func TestRefusedWritesShowAndAreMadeLater(t *testing.T) {
	w := newPodWorld(t)
	w.writesMayFail = true
	request := w.ask("db")
	allowRequest, allowRecord := w.Refuse(request), w.Refuse(podRecord())
	if w.Run(time.Minute); !strings.Contains(w.warning("PodCertificatePending"), "the test refuses it") {
		t.Errorf("the Events are %v", w.Events)
	}
	allowRequest()
	if w.Run(2 * time.Minute); !strings.Contains(w.warning("PodRecordFailed"), "the test refuses it") {
		t.Errorf("the Events are %v", w.Events)
	}
	allowRecord()
	w.Run(time.Minute)
	if record := podRecord(); !w.Read(record) || !strings.Contains(string(record.Data["pods.json"]), "test/db") {
		t.Errorf("the record is %s", record.Data)
	}
}
