package sim_test

import (
	"crypto/x509"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/test/sim"
)

func TestCAEndIsThatOfThePathThatSigns(t *testing.T) {
	var resolver *signer.Resolver
	w := &world{t: t, Cluster: sim.New(t, func(c *kube.Cluster) []kube.Loop {
		resolver = &signer.Resolver{Cluster: c, Authorities: &authority.Store{Cluster: c}}
		return nil
	})}
	long := w.companyCA(nil, nil, "long")
	short := w.companyCA(nil, nil, "short", func(c *x509.Certificate) { c.NotAfter = w.Now().Add(200 * day) })
	middle := w.companyCA(long, nil, "middle")
	w.store(handKept, middle, w.companyCA(short, middle, "middle").Chain.Leaf())
	w.editSecret(handKept, func(s *corev1.Secret) {
		s.Data[cmmeta.TLSCAKey] = pki.Certificates{long.Chain.Root(), short.Chain.Root()}.PEM()
	})
	issuer := &cmapi.Issuer{ObjectMeta: named(handKept), Spec: cmapi.IssuerSpec{IssuerConfig: cmapi.IssuerConfig{CA: &cmapi.CAIssuer{SecretName: handKept}}}}
	wantEnd := func(want time.Time) {
		t.Helper()
		if w.Run(0); !resolver.CAEnd(t.Context(), issuer).Equal(want) {
			t.Errorf("the CA ends at %s, want %s", resolver.CAEnd(t.Context(), issuer), want)
		}
	}
	wantEnd(long.Chain.End())

	distrusts := rotation.Distrusts{Distrusted: rotation.DistrustedRoots{}.With(long.Chain.Root())}
	w.annotate(w.secret(handKept), certletv1.AnnouncementAnnotation, distrusts.Annotation())
	wantEnd(short.Chain.End())
}
