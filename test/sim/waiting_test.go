package sim_test

import (
	"slices"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/test/sim"
)

// readsAsFailed is the rule by which Argo CD calls a Certificate Degraded.
func readsAsFailed(crt *cmapi.Certificate) bool {
	return !certstatus.Issuing(crt) && certstatus.Condition(crt, cmapi.CertificateConditionReady).Status == cmmeta.ConditionFalse
}

// forbidFailedStatus checks every status that is written from now on.
func (w *world) forbidFailedStatus() {
	w.OnWrite = func(change sim.Change) {
		if crt, ok := change.After.(*cmapi.Certificate); ok && readsAsFailed(crt) {
			w.t.Fatalf("Certificate %s reads as failed: %+v", crt.Name, crt.Status.Conditions)
		}
	}
}

func (w *world) wantConditions(ready, issuing cmmeta.ConditionStatus) {
	w.t.Helper()
	if w.condition(leaf, cmapi.CertificateConditionReady).Status != ready || w.condition(leaf, cmapi.CertificateConditionIssuing).Status != issuing {
		w.t.Fatalf("want Ready=%q and Issuing=%q, have %+v", ready, issuing, w.certificate(leaf).Status.Conditions)
	}
}

// restoreSecret creates a Secret as a backup holds it.
func (w *world) restoreSecret(saved *corev1.Secret) {
	w.Create(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: saved.Namespace, Name: saved.Name, Labels: saved.Labels, Annotations: saved.Annotations},
		Type:       saved.Type, Data: saved.Data,
	})
}

func TestWaitForAnIssuerNeverReadsAsFailed(t *testing.T) {
	type steps = []func(*world)
	clusterWide := metav1.ObjectMeta{Name: "wide"}
	for name, test := range map[string]struct {
		ref   cmmeta.IssuerReference
		steps steps
	}{
		"Issuer": {cmmeta.IssuerReference{Name: handKept}, steps{
			func(w *world) { w.addCAIssuer(handKept) },
			func(w *world) { w.swapCA(3650*day, newKey) },
		}},
		"ClusterIssuer": {cmmeta.IssuerReference{Kind: cmapi.ClusterIssuerKind, Name: clusterWide.Name}, steps{func(w *world) {
			w.Create(&cmapi.ClusterIssuer{ObjectMeta: clusterWide, Spec: cmapi.IssuerSpec{IssuerConfig: cmapi.IssuerConfig{SelfSigned: &cmapi.SelfSignedIssuer{}}}})
		}}},
		"CertletIssuer": {cmmeta.IssuerReference{Group: certletv1.Group, Kind: certletv1.IssuerKind, Name: certletIssuer}, steps{
			func(w *world) { w.addCertletIssuer() },
		}},
		"CertletClusterIssuer": {cmmeta.IssuerReference{Group: certletv1.Group, Kind: certletv1.ClusterIssuerKind, Name: clusterWide.Name}, steps{
			func(w *world) { w.Create(&certletv1.CertletClusterIssuer{ObjectMeta: clusterWide}) },
		}},
	} {
		for _, p := range []path{directPath, requestPath} {
			t.Run(name+"/requests="+string(p), func(t *testing.T) {
				w := newWorld(t, p)
				w.forbidFailedStatus()
				w.addLeaf(leaf, test.ref, leaf)
				for _, step := range test.steps {
					w.Run(time.Hour)
					w.wantConditions(cmmeta.ConditionFalse, cmmeta.ConditionTrue)
					step(w)
				}
				w.Run(time.Hour)
				w.wantConditions(cmmeta.ConditionTrue, "")
				if got := w.issuances(); len(got) != 1 {
					t.Errorf("the issuances are %q, want one", got)
				}
			})
		}
	}
}

func TestWaitForAnIssuerReissuesOnlyWhatIsDue(t *testing.T) {
	nameIssuer := func(w *world, name string) {
		w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Spec.IssuerRef.Name = name })
	}
	// without lets certlet see that the Secret is gone, and then restores it.
	without := func(w *world, meanwhile func()) {
		saved := w.secret(leaf)
		w.Delete(saved)
		w.Run(time.Minute)
		w.wantConditions(cmmeta.ConditionFalse, cmmeta.ConditionTrue)
		meanwhile()
		w.restoreSecret(saved)
	}
	for name, test := range map[string]struct {
		meanwhile func(*world)
		want      []string
	}{
		"nothing":            {func(*world) {}, nil},
		"a restore":          {func(w *world) { w.Restore(); w.Run(time.Minute) }, nil},
		"the Secret is back": {func(w *world) { without(w, func() {}) }, nil},
		"a typo is mended":   {func(w *world) { nameIssuer(w, "typo"); w.Run(time.Minute); nameIssuer(w, handKept) }, nil},
		"a renewal is asked": {func(w *world) { w.renew(leaf); w.Run(time.Minute) }, []string{"ManuallyTriggered"}},
		"a renewal is asked, and the Secret is back": {func(w *world) { without(w, func() { w.renew(leaf) }) }, []string{"ManuallyTriggered"}},
		"the certificate expires":                    {func(w *world) { w.Jump(100 * day); w.Run(time.Minute) }, []string{"Renewing"}},
	} {
		for _, p := range []path{directPath, requestPath} {
			t.Run(name+"/requests="+string(p), func(t *testing.T) {
				w := issuedUnderCA(t, p)
				w.Log = nil
				w.forbidFailedStatus()
				w.Delete(&cmapi.Issuer{ObjectMeta: named(handKept)})
				w.Run(time.Minute)
				w.wantConditions(cmmeta.ConditionUnknown, "") // on Issuing=True, cert-manager would reissue if it took over
				test.meanwhile(w)
				w.addCAIssuer(handKept)
				w.Run(time.Hour)
				w.wantConditions(cmmeta.ConditionTrue, "")
				if got := w.issuances(); !slices.Equal(got, test.want) {
					t.Errorf("the issuances are %q, want %q", got, test.want)
				}
			})
		}
	}
}

func TestRestoredSecretEndsTheWaitForAThirdParty(t *testing.T) {
	w := issuedUnderCA(t, directPath)
	saved := w.secret(leaf)
	w.Delete(saved)
	w.forbidFailedStatus()
	saved.Annotations[cmapi.IssuerGroupAnnotationKey] = "vendor.example"
	w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Spec.IssuerRef.Group = "vendor.example" })
	delete(saved.Annotations, certletv1.IssuanceAnnotation) // it is for the spec before that edit
	w.Run(time.Hour)
	w.wantConditions(cmmeta.ConditionFalse, cmmeta.ConditionTrue)
	w.restoreSecret(saved)
	w.Run(time.Minute)
	w.wantConditions(cmmeta.ConditionTrue, "")
}

func TestExpiredRootThatIsAboutToBeReplacedIsNoFailure(t *testing.T) {
	w := underCertletIssuer(t)
	w.forbidFailedStatus()
	w.Jump(1000 * day)
	release := w.Hold("authority")
	w.Run(time.Minute)
	w.wantConditions(cmmeta.ConditionFalse, cmmeta.ConditionTrue)
	release()
	w.Run(time.Hour)
	w.wantConditions(cmmeta.ConditionTrue, "")
}

func TestInvalidSpecEndsTheWaitAsAFailure(t *testing.T) {
	w := newWorld(t, directPath)
	w.addLeaf(leaf, cmmeta.IssuerReference{Name: "absent"}, leaf)
	w.Run(time.Minute)
	w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Spec.PrivateKey.Size = 7 })
	w.Run(time.Minute)
	w.wantConditions(cmmeta.ConditionFalse, "")
}

func TestIssuerStatusNamesItsGeneration(t *testing.T) {
	w := underCertletIssuer(t)
	issuer := w.certletIssuer()
	for name, change := range map[string]func(){
		"an edit":                 func() { w.Edit(issuer, func() { issuer.Spec.Allow = &certletv1.Allow{IsCA: true} }) },
		"a status that lacks one": func() { w.EditStatus(issuer, func() { issuer.Status.ObservedGeneration = 0 }) },
	} {
		change()
		w.Run(time.Second)
		if w.Read(issuer); issuer.Status.ObservedGeneration != issuer.Generation {
			t.Errorf("after %s, generation %d is observed as %d", name, issuer.Generation, issuer.Status.ObservedGeneration)
		}
	}
}
