package deletesecret_test

import (
	"slices"
	"strconv"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/controller/deletesecret"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/test/sim"
)

type plugin struct{ kube.Mode }

func (plugin) Standalone() bool { return false }
func (plugin) OnChange(func())  {}

func (plugin) Ready() <-chan struct{} {
	ready := make(chan struct{})
	close(ready)
	return ready
}

func TestQuickEditsAreAFightOnlyOnTheSecret(t *testing.T) {
	c := sim.New(t, func(c *kube.Cluster) []kube.Loop {
		return []kube.Loop{deletesecret.New(c, tlssecret.NewStore(c), plugin{})}
	})
	crt := &cmapi.Certificate{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop"}, Spec: cmapi.CertificateSpec{SecretName: "tls"}}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: "tls",
		Labels:      map[string]string{cmapi.PartOfCertManagerControllerLabelKey: "true"},
		Annotations: map[string]string{cmapi.CertificateNameKey: crt.Name},
	}}
	contested := func() bool {
		return slices.ContainsFunc(c.Events, func(e sim.Event) bool { return e.Reason == "Contested" })
	}
	c.Create(crt, secret)

	for i := range 21 {
		owned := i%2 == 0
		c.Edit(crt, func() {
			crt.Annotations = map[string]string{certletv1.DeleteSecretAnnotation: strconv.FormatBool(owned)}
		})
		c.Run(0)
		if c.Read(secret); kube.HasOwner(secret.OwnerReferences, crt.UID) != owned || contested() {
			t.Fatalf("after edit %d of the Certificate the owners are %v, and the Events %+v", i, secret.OwnerReferences, c.Events)
		}
	}
	for range 20 {
		c.Edit(secret, func() { secret.OwnerReferences = nil })
		c.Run(0)
	}
	if !contested() {
		t.Error("the fight over the Secret is not reported")
	}
}
