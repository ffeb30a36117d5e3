package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/google/go-cmp/cmp"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/test/harness"
)

// kustomizeExample builds the documented kustomization that holds part, beside the checkout.
func kustomizeExample(t *testing.T, part string) manifests {
	t.Helper()
	directory := t.TempDir()
	harness.Must(t, os.Symlink(harness.Root(), filepath.Join(directory, "certlet")))
	harness.Must(t, os.WriteFile(filepath.Join(directory, "kustomization.yaml"), exampleWith(t, part), 0o600))
	return manifestsOf(harness.Decode(t, harness.Exec(t, exec.Command(harness.Tool(t, "kubectl"), "kustomize", directory)).Must(t)))
}

func TestDocumentedKustomizationEqualsTheInstaller(t *testing.T) {
	t.Parallel()
	options := install.DefaultOptions()
	options.Mode, options.Restarts = mode.Auto, true
	want, err := install.Render(options, install.Served{MutatingPolicyVersion: "v1", PodCertificates: true})
	harness.Must(t, err)
	if diff := cmp.Diff(manifestsOf(want), kustomizeExample(t, "config/addons/pod-certificates"), sameWords); diff != "" {
		t.Errorf("-certlet install +kustomize:\n%.4000s", diff)
	}
}

// The steps share a cluster, and each builds on the one before.
func TestDeployFileAndSamples(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true, NoMutatingPolicies: true})
	certlet := cluster.NewCertlet(t)
	apply := func(t *testing.T, path string) harness.Result {
		return cluster.Kubectl(t, "apply", "--server-side", "-f", filepath.Join(harness.Root(), path))
	}
	steps(t, step{"the controller brings cert-manager's CRDs, and the samples work", func(t *testing.T) {
		apply(t, "deploy/standalone.yaml").Must(t)
		// The CRDs are there once a replica is ready, even one that does not lead.
		lease := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: "certlet"},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("an older replica"), LeaseDurationSeconds: new(int32(3600))},
		}
		cluster.Create(t, lease)
		certlet.Start(t)
		cluster.Kubectl(t, "get", "crd", "certificates.cert-manager.io", "issuers.cert-manager.io").Must(t)
		cluster.Delete(t, lease)
		harness.Eventually(t, "the samples to apply", func() error {
			if result := apply(t, "config/samples"); result.Code != 0 {
				return errors.New(result.String())
			}
			return nil
		})
		cluster.WaitReady(t, "default", "database")
		secret := cluster.WaitReady(t, "default", "widget-webhook")
		harness.Await(t, cluster, "", "widget-webhook", func(c *admissionregistrationv1.ValidatingWebhookConfiguration) error {
			return harness.Verify(secret.Data["tls.crt"], c.Webhooks[0].ClientConfig.CABundle, "widget-webhook.default.svc")
		})
	}}, step{"certlet install takes over, and Roles are enough", func(t *testing.T) {
		certlet.Stop(t)
		wantOutput(t, cluster.CLI(t, "install", "--wait=false", "--namespaces=default"), 0, "no caBundle guard", "4 removed")
		earlier := len(certlet.Log())
		certlet.Start(t)
		for _, name := range []string{"database", "widget-webhook"} {
			secretName := harness.Get[cmapi.Certificate](t, cluster, "default", name).Spec.SecretName
			cluster.Delete(t, harness.Get[corev1.Secret](t, cluster, "default", secretName))
			harness.Await[corev1.Secret](t, cluster, "default", secretName, nil)
		}
		if log := certlet.Log()[earlier:]; strings.Contains(log, "forbidden") {
			t.Errorf("certlet asked for more than its Roles give:\n%s", log)
		}
	}})
}
