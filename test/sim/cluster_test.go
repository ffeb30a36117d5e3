package sim_test

import (
	"context"
	"errors"
	"fmt"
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

// sighting is what one pass of a census saw.
type sighting struct{ process, passes, certificates, issuers int }

// census has one key, which each Certificate and Issuer queues. Its pass counts them
// into seen, and makes one write.
func census(seen *sighting) sim.Program {
	processes := 0
	return func(c *kube.Cluster) []kube.Loop {
		processes++
		process := processes
		queue := func(_ client.Object, q kube.Queue) { q.Add(kube.NewKey(namespace, "census")) }
		return []kube.Loop{kube.Controller[int]{
			Name:  "census",
			Feeds: []kube.Feed{kube.Watch[client.Object](c, &cmapi.Certificate{}, queue), kube.Watch[client.Object](c, &cmapi.Issuer{}, queue)},
			Reconcile: func(ctx context.Context, pass *kube.Pass[int]) error {
				ctx, passes := kube.Untracked(ctx), pass.Recall("")
				*passes++
				certificates, issuers := new(cmapi.CertificateList), new(cmapi.IssuerList)
				err := errors.Join(c.List(ctx, certificates), c.List(ctx, issuers))
				*seen = sighting{process, *passes, len(certificates.Items), len(issuers.Items)}
				return errors.Join(err, c.Create(ctx, &corev1.ConfigMap{ObjectMeta: named(fmt.Sprint(process, "-", *passes))}))
			},
		}.Loop(c)}
	}
}

func TestDeposedProcessGoesOnFromWhereItWasPaused(t *testing.T) {
	var seen sighting
	var written []string
	var last sim.Pass
	c := sim.New(t, census(&seen))
	c.OnWrite = func(change sim.Change) { written = append(written, change.Key.Name) }
	c.OnPass = func(pass sim.Pass) { last = pass }
	expect := func(what string, step func() bool, want sighting) {
		t.Helper()
		if !step() || seen != want || last.Err != nil || step() {
			t.Fatalf("%s: the last pass was %+v and saw %+v, want one pass that sees %+v", what, last, seen, want)
		}
	}
	c.Create(newCertificate("first", cmmeta.IssuerReference{}))
	expect("before the pause", c.Step, sighting{process: 1, passes: 1, certificates: 1})
	c.Create(newCertificate("queued", cmmeta.IssuerReference{}))
	c.Idle("census")

	c.Pause()
	c.Create(newCertificate("missed", cmmeta.IssuerReference{}), &cmapi.Issuer{ObjectMeta: named("missed")})
	expect("the successor", c.Step, sighting{process: 2, passes: 1, certificates: 3, issuers: 1})
	expect("resumed", c.StepDeposed, sighting{process: 1, passes: 2, certificates: 2})
	c.CatchUpDeposed("Issuer")
	expect("with one watch caught up", c.StepDeposed, sighting{process: 1, passes: 3, certificates: 2, issuers: 1})
	c.CatchUpDeposed()
	expect("with all caught up", c.StepDeposed, sighting{process: 1, passes: 4, certificates: 3, issuers: 1})

	if !last.Deposed {
		t.Errorf("the deposed process's pass is not marked: %+v", last)
	}
	if want := []string{"1-1", "2-1", "1-2", "1-3", "1-4"}; !slices.Equal(written, want) {
		t.Errorf("OnWrite saw %v, want %v", written, want)
	}
}

func TestDeposedProcessEnds(t *testing.T) {
	for name, end := range map[string]func(*sim.Cluster){
		"EndDeposed": (*sim.Cluster).EndDeposed, "Crash": (*sim.Cluster).Crash, "Restore": (*sim.Cluster).Restore,
	} {
		c := sim.New(t, census(new(sighting)))
		c.Pause()
		c.Create(newCertificate(leaf, cmmeta.IssuerReference{}))
		end(c)
		if c.CatchUpDeposed(); c.StepDeposed() {
			t.Errorf("the deposed process made a pass after %s", name)
		}
	}
}
