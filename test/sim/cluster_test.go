package sim_test

import (
	"context"
	"slices"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/test/sim"
)

// These test the simulation itself, where a fault would let other tests pass for no reason.

func noLoops(*kube.Cluster) []kube.Loop { return nil }

func TestVersionsAndGenerations(t *testing.T) {
	c, crt := sim.New(t, noLoops), newCertificate(leaf, cmmeta.IssuerReference{})
	c.Create(crt)
	first := crt.DeepCopy()

	c.Edit(crt, func() { crt.Status.Revision = new(1) })
	if crt.ResourceVersion != first.ResourceVersion || crt.Status.Revision != nil {
		t.Errorf("an update of nothing but the status was stored: %+v", crt)
	}
	c.EditStatus(crt, func() { crt.Status.Revision, crt.Spec.CommonName = new(1), "ignored" })
	if !kube.Older(first.ResourceVersion, crt.ResourceVersion) || crt.Generation != 1 || crt.Spec.CommonName != "" {
		t.Errorf("after a write of the status it is %+v", crt)
	}
	c.Edit(crt, func() { crt.Spec.CommonName = "edited" })
	if crt.Generation != 2 || crt.Status.Revision == nil {
		t.Errorf("after an edit of the spec it is %+v", crt)
	}
	lockedPatch := client.MergeFromWithOptions(first, client.MergeFromWithOptimisticLock{})
	for name, err := range map[string]error{
		"status": c.Client().Status().Update(t.Context(), first),
		"patch":  c.Client().Patch(t.Context(), crt, lockedPatch),
		"delete": c.Client().Delete(t.Context(), crt, client.Preconditions{ResourceVersion: &first.ResourceVersion}),
	} {
		if !apierrors.IsConflict(err) {
			t.Errorf("a stale %s got %v, want a conflict", name, err)
		}
	}
}

func TestApplyRemovesOnlyItsManagersFields(t *testing.T) {
	var secrets *kube.Secrets
	c := sim.New(t, func(c *kube.Cluster) []kube.Loop { secrets = c.Secrets; return nil })
	apply := func(key string, current *corev1.Secret) error {
		_, err := secrets.Apply(context.Background(), "applier", corev1ac.Secret(leaf, namespace).WithData(map[string][]byte{key: {1}}), current)
		return err
	}
	secret := &corev1.Secret{ObjectMeta: named(leaf)}
	if err := apply("first", nil); err != nil {
		t.Fatal(err)
	}
	if err := apply("again", nil); !apierrors.IsConflict(err) {
		t.Errorf("an apply that may only create got %v, want a conflict", err)
	}
	c.Edit(secret, func() { secret.Data["user's"] = []byte{1} })
	if err := apply("second", secret); err != nil {
		t.Fatal(err)
	}
	if c.Read(secret); len(secret.Data) != 2 || secret.Data["user's"] == nil || secret.Data["second"] == nil {
		t.Errorf("the data is %v", secret.Data)
	}
	c.Delete(secret)
	if err := apply("third", secret); !apierrors.IsConflict(err) {
		t.Errorf("an apply to a deleted Secret got %v, want a conflict", err)
	}
}

func TestCrashBetweenTheSecretAndTheStatus(t *testing.T) {
	w := issuedUnderCA(t, directPath)
	old := w.chain(leaf).Leaf()
	w.renew(leaf)
	w.CrashAfter(1)
	if w.chain(leaf).Leaf().Equal(old) || *w.certificate(leaf).Status.Revision != 1 {
		t.Fatal("the crash did not come between the two writes")
	}
	stored := w.chain(leaf).Leaf()
	w.Run(time.Minute)
	if !w.chain(leaf).Leaf().Equal(stored) || *w.certificate(leaf).Status.Revision != 2 {
		t.Error("the status must catch up, with no second issuance")
	}
}

func TestRefusedWriteIsRetried(t *testing.T) {
	w := newWorld(t, directPath)
	w.OnPass = nil
	allow := w.Refuse(w.secret(leaf))
	w.addLeaf(leaf, w.addSelfSignedIssuer(), leaf)
	w.Run(time.Minute)
	if ready := w.condition(leaf, cmapi.CertificateConditionReady); ready.Reason != "WriteFailed" || w.secret(leaf).Data != nil {
		t.Errorf("while its Secret is refused the Certificate is %+v", ready)
	}
	allow()
	w.Run(30 * time.Second)
	if ready := w.condition(leaf, cmapi.CertificateConditionReady); ready.Reason != "Ready" {
		t.Errorf("after the longest backoff the Certificate is %+v", ready)
	}
}

func TestSameCallsLeadToTheSamePasses(t *testing.T) {
	passes := func() []sim.Pass {
		var passes []sim.Pass
		w := newWorld(t, requestPath)
		w.OnPass = func(pass sim.Pass) { pass.Err = nil; passes = append(passes, pass) }
		issuer := w.addCA(root, w.addSelfSignedIssuer(), 100*day)
		for _, name := range leaves {
			w.addLeaf(name, issuer, name)
		}
		w.CrashAfter(5)
		w.Run(70 * day)
		return passes
	}
	if first, second := passes(), passes(); len(first) == 0 || !slices.Equal(first, second) {
		t.Errorf("one run made %d passes and another %d, or in another order", len(first), len(second))
	}
}
