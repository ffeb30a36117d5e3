package certificate

import (
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/controller/issuer"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

func TestCertificateLeftUnderADistrustedRootIsNotReady(t *testing.T) {
	w, l := issuedWorld(t)
	old := readSecret(l.secret).root
	l.stuck = true
	w.swapCA(3650*day, false)
	w.run(time.Hour)
	if ready := certstatus.Condition(l.crt, cmapi.CertificateConditionReady); ready.Status != cmmeta.ConditionTrue {
		t.Errorf("while its root is trusted it is %+v", ready)
	}

	w.ca.Annotations = map[string]string{certletv1.RootsAnnotation: rotation.RootHistory{Distrusted: rotation.DistrustedRoots{}.With(old)}.Annotation()}
	w.run(time.Hour)
	if w.verify(l, readSecret(l.secret).chain, l.bundle) == nil {
		t.Fatal("its target still accepts it")
	}
	if ready := certstatus.Condition(l.crt, cmapi.CertificateConditionReady); ready.Status != cmmeta.ConditionFalse || ready.Reason != reasonDistrusted {
		t.Errorf("its target rejects it, and it is %+v", ready)
	}

	l.stuck = false
	w.run(0)
	if ready := certstatus.Condition(l.crt, cmapi.CertificateConditionReady); ready.Status != cmmeta.ConditionTrue {
		t.Errorf("once it is reissued it is %+v", ready)
	}
}

func TestDistrustDuringARenewalStillChangesTheKey(t *testing.T) {
	w := newWorld(t, 1)
	w.run(time.Hour)
	l := w.leaves[0]
	l.crt.Spec.PrivateKey.RotationPolicy = cmapi.RotationPolicyNever
	p := &pass{reconciler: &reconciler{}, crt: l.crt, memory: &memory{}, Pass: &kube.Pass[memory]{Now: w.now}, current: readSecret(l.secret)}
	next := func() *candidate {
		a, err := p.signDirectly(issuer.SelfSigned(&cmapi.SelfSignedIssuer{}))
		w.must(err)
		return a.candidate
	}
	if !pki.KeyMatches(p.current.key, next().key.Public()) {
		t.Fatal("a plain renewal did not keep the key")
	}
	l.crt.Annotations = map[string]string{certletv1.DistrustAnnotation: pki.Fingerprint(p.current.root)}
	fresh := next()
	if pki.KeyMatches(p.current.key, fresh.key.Public()) {
		t.Error("the distrusted certificate's successor has its key")
	}
	if next() != fresh {
		t.Error("the successor does not last until it is trusted")
	}
}
