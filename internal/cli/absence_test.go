package cli

import (
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/mode"
)

func TestWhoIsMissingForARenewal(t *testing.T) {
	certlet := func(replicas int32, args ...string) client.Object {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: "certlet"}}
		d.Spec.Replicas, d.Status.AvailableReplicas = &replicas, replicas
		d.Spec.Template.Spec.Containers = []corev1.Container{{Args: append(args, "--leader-elect=false")}}
		return d
	}
	webhook := &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "cert-manager-webhook"}, Webhooks: []admissionv1.ValidatingWebhook{{Name: mode.WebhookName}},
	}
	leader := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: mode.ControllerLease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("pod"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NewMicroTime(time.Now()))},
	}
	leaderElsewhere := leader.DeepCopy()
	leaderElsewhere.Namespace = "pki"
	const stored = ". The request is stored, and waits for a controller."
	const noCertManager = "Warning: cert-manager renews this cluster's Certificates, and its controller holds no Lease in kube-system or cert-manager" + stored
	for name, tc := range map[string]struct {
		objects []client.Object
		want    string
	}{
		"standalone":                 {[]client.Object{certlet(1)}, ""},
		"among the namespaces":       {[]client.Object{certlet(1, "--namespaces=a", "--namespaces=b,shop")}, ""},
		"only cert-manager runs":     {[]client.Object{certlet(0), webhook, leader}, ""},
		"its Lease is elsewhere":     {[]client.Object{certlet(1, "--cert-manager-lease-namespaces=pki"), webhook, leaderElsewhere}, ""},
		"forced to be standalone":    {[]client.Object{certlet(1, "--mode=standalone"), webhook}, ""},
		"scaled down":                {[]client.Object{certlet(0)}, "Warning: certlet is not running: Deployment certlet/certlet is scaled to 0" + stored},
		"not among the namespaces":   {[]client.Object{certlet(1, "--namespaces=a,b")}, `Warning: certlet does not serve namespace "shop": its --namespaces are a, b` + stored},
		"cert-manager is down":       {[]client.Object{certlet(1), webhook}, noCertManager},
		"a plugin with nothing else": {[]client.Object{certlet(1, "--mode=plugin")}, noCertManager},
	} {
		got := ""
		if missing := renewerAbsence(t.Context(), fake.NewClientBuilder().WithScheme(kube.Scheme()).WithObjects(tc.objects...).Build(), "shop"); missing != nil {
			got = missing.warning()
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
