package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/test/faults"
	"github.com/certlet/certlet/test/harness"
)

// Doctor must find no fault in what certlet itself makes, and must see the fights that it reports.
func TestDoctorBesideCertlet(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	kubelet := startMockKubelet(t, cluster)
	stage := faults.NewStage(t, cluster, kubelet.Node)
	stage.Configuration.Annotations = map[string]string{"certlet.dev/serving-secret": "tls"}
	stage.Webhook().ClientConfig.CABundle = nil
	stage.Register()
	injected := func(c *admissionv1.ValidatingWebhookConfiguration) error {
		if len(c.Webhooks[0].ClientConfig.CABundle) == 0 || slices.Equal(c.Webhooks[0].ClientConfig.CABundle, stage.CA.CertPEM) {
			return fmt.Errorf("%s is not injected", c.Name)
		}
		return nil
	}
	harness.Await(t, cluster, "", stage.Namespace, injected)
	cluster.WaitReady(t, stage.Namespace, "tls")
	kubelet.Run(t, stage.Pod)
	faults.Diagnose(t, cluster, "-n", stage.Namespace).Want(t, stage.Namespace, "", "1 pod serving Secret "+stage.Namespace+"/tls")

	const blows = 10 // more than certlet repairs without slowing down
	for range blows {
		configuration := harness.Await(t, cluster, "", stage.Namespace, injected)
		fight := client.MergeFrom(configuration.DeepCopy())
		configuration.Webhooks[0].ClientConfig.CABundle = stage.CA.CertPEM
		harness.Must(t, cluster.Client.Patch(t.Context(), configuration, fight, client.FieldOwner("rival")))
	}
	harness.Await(t, cluster, "", stage.Namespace, injected)
	cluster.WaitEvent(t, "ValidatingWebhookConfiguration", "", stage.Namespace, "Contested")
	faults.Diagnose(t, cluster, "-n", stage.Namespace).Want(t, stage.Namespace, "warning CompetingManager", "rival")
}

// Two servers read their Secret once: one behind a webhook, and one behind a plain Service.
func TestDoctorThroughADistrust(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	kubelet := startMockKubelet(t, cluster)
	hook, plain := faults.NewStage(t, cluster, kubelet.Node), faults.NewStage(t, cluster, kubelet.Node)
	issuer := cluster.CreatePublisher(t, hook.Namespace+"-ca", certletv1.Publish{ConfigMap: "roots", NamespaceSelector: harness.SelectorOf(plain.Namespace)})
	asks := map[string]string{certletv1.ServingSecretAnnotation: "tls", certletv1.IssuerAnnotation: "CertletClusterIssuer/" + issuer.Name}
	hook.Configuration.Annotations, hook.Webhook().ClientConfig.CABundle = asks, nil
	hook.Register()
	harness.Update(t, cluster, plain.Namespace, "hook", func(s *corev1.Service) { s.Annotations = asks })
	root := cluster.AwaitPublished(t, issuer.Name, plain.Namespace).Data["ca.crt"]
	plain.Pod.Spec.Volumes = append(plain.Pod.Spec.Volumes, corev1.Volume{Name: "roots", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "roots"}},
	}})
	plain.Pod.Spec.Containers[0].VolumeMounts = append(plain.Pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "roots", MountPath: "/roots"})
	for _, stage := range []*faults.Stage{hook, plain} {
		cluster.WaitReady(t, stage.Namespace, "tls")
		kubelet.Run(t, stage.Pod)
	}

	// The pod is older than all that it mounts, and a handshake clears its key pair but not its roots.
	before := faults.Diagnose(t, cluster, "-n", plain.Namespace)
	before.WantCode(t, 0)
	before.Want(t, "certlet/certlet", "", "running")
	before.Want(t, plain.Namespace+"/hook-1", "warning OldPod")
	wantEqual(t, "what is in doubt", fmt.Sprint(before.Results[len(before.Results)-1].Findings[0].Mounts), "[ConfigMap roots]")

	cluster.CLI(t, "rotate", issuer.Name, "--distrust").Must(t)
	roots, err := pki.ParseCertificates([]byte(root))
	harness.Must(t, err)
	fingerprint := pki.ShortFingerprint(roots[0])
	for stage, name := range map[*faults.Stage]string{hook: hook.Namespace, plain: plain.Namespace + "/hook-1"} {
		harness.Eventually(t, "doctor to name the distrust", func() error {
			diagnosis := faults.Diagnose(t, cluster, "-n", stage.Namespace)
			failing := slices.DeleteFunc(diagnosis.Causes(), func(c doctor.Cause) bool { return c.Status != doctor.Failing })
			if len(failing) != 1 || failing[0].Lead.Reason != doctor.Distrusted || !strings.HasSuffix(failing[0].Lead.Object.String(), name) ||
				!strings.Contains(failing[0].Lead.Cause, fingerprint) {
				return fmt.Errorf("got %+v, want one failure of %s that names root %s", failing, name, fingerprint)
			}
			return nil
		})
	}

	cluster.Apply(t, plain.Namespace, `
{apiVersion: v1, kind: ConfigMap, metadata: {name: typo, annotations: {certlet.dev/inject: absent}}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: front}, spec: {tls: [{secretName: left}], rules: [{host: example.com}]}}`)
	plain.Secret.Name, plain.Secret.Annotations = "left", map[string]string{"cert-manager.io/certificate-name": "deleted"}
	cluster.Create(t, plain.Secret)
	after := faults.Diagnose(t, cluster, "-n", plain.Namespace)
	after.Want(t, plain.Namespace+"/typo", "failing BrokenInjection")
	after.Want(t, plain.Namespace+"/left", "warning NotRenewed", "Ingress "+plain.Namespace+"/front")
}
