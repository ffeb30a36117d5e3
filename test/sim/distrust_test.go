package sim_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
)

func TestCertificateLeftUnderADistrustedRootIsNotReady(t *testing.T) {
	w := issuedUnderCA(t, requestPath)
	old := w.chain(leaf).Root()
	answerRequests := w.Hold(requestLoop)
	w.swapCA(3650*day, newKey)
	w.Run(time.Hour)
	if ready := w.condition(leaf, cmapi.CertificateConditionReady); ready.Status != cmmeta.ConditionTrue {
		t.Errorf("while its root is trusted it is %+v", ready)
	}

	// This is how the Secret of a CA that is a Certificate records a distrusted root.
	history := fmt.Sprintf(`{"distrusted":[{"fingerprint":%q,"until":%q}]}`, pki.Fingerprint(old), old.NotAfter.Format(time.RFC3339))
	w.editSecret(handKept, func(s *corev1.Secret) { s.Annotations = map[string]string{certletv1.RootsAnnotation: history} })
	w.Run(time.Hour)
	if w.verify(w.chain(leaf), w.bundle(leaf), dnsName(leaf)) == nil {
		t.Fatal("its target still accepts it")
	}
	if ready := w.condition(leaf, cmapi.CertificateConditionReady); ready.Status != cmmeta.ConditionFalse || ready.Reason != "Distrusted" {
		t.Errorf("its target rejects it, and it is %+v", ready)
	}

	answerRequests()
	w.Run(0)
	if ready := w.condition(leaf, cmapi.CertificateConditionReady); ready.Status != cmmeta.ConditionTrue {
		t.Errorf("once it is reissued it is %+v", ready)
	}
}

func TestDistrustDuringARenewalStillChangesTheKey(t *testing.T) {
	w := issuedSelfSigned(t)
	old := w.chain(leaf).Leaf()
	w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Spec.PrivateKey.RotationPolicy = cmapi.RotationPolicyNever })
	w.renew(leaf)
	w.Run(0)
	if !bytes.Equal(pendingRoot(w).RawSubjectPublicKeyInfo, old.RawSubjectPublicKeyInfo) {
		t.Fatal("a plain renewal did not keep the key")
	}

	w.editCertificate(leaf, func(crt *cmapi.Certificate) {
		crt.Annotations = map[string]string{certletv1.DistrustAnnotation: pki.Fingerprint(old)}
	})
	w.Run(0)
	successor := pendingRoot(w)
	if bytes.Equal(successor.RawSubjectPublicKeyInfo, old.RawSubjectPublicKeyInfo) {
		t.Error("the distrusted certificate's successor has its key")
	}
	w.Run(time.Minute)
	if !w.chain(leaf).Leaf().Equal(successor) {
		t.Error("the successor does not last until it is trusted")
	}
}
