//go:build stress

package stress

import (
	"fmt"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/test/harness"
)

const defaultSigner = "certletclusterissuers.certlet.dev/default"

func TestDistrustNamesPodsAfterARestart(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		installArgs []string
		named       []string
	}{
		"with no right to pods": {named: []string{"finished", "gone", "running"}},
		"with --restarts":       {installArgs: []string{"--restarts"}, named: []string{"running"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, harness.Options{NoControllers: true, InstallArgs: tc.installArgs, RunArgs: []string{"--trust-settle=2s", "--leader-elect=false"}})
			namespace := c.Namespace(t)
			c.Create(t, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "app"}})
			pods := map[string]harness.Pod{}
			var requests []*harness.PodRequest
			for _, name := range []string{"finished", "gone", "refreshed", "running"} {
				pod := &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
					Spec:       corev1.PodSpec{ServiceAccountName: "app", Containers: []corev1.Container{{Name: "app", Image: "app"}}},
				}
				c.Create(t, pod)
				pods[name] = harness.Pod{Namespace: namespace, Name: name, UID: pod.UID, SignerName: defaultSigner}
				requests = append(requests, c.RequestFor(t, pods[name]))
			}
			harness.Await(t, c, "certlet", podcert.RecordName(defaultSigner), func(record *corev1.Secret) error {
				if text := string(record.Data["pods.json"]); strings.Count(text, namespace+"/") != len(pods) {
					return fmt.Errorf("it holds %s", text)
				}
				return nil
			})
			c.Certlet.Kill()
			for _, request := range requests {
				c.Delete(t, request.PodCertificateRequest)
			}
			c.Delete(t, harness.Get[corev1.Pod](t, c, namespace, "gone"))
			harness.UpdateStatus(t, c, namespace, "finished", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
			c.Certlet.Start(t)

			old := harness.Roots(t, harness.Get[certletv1.CertletClusterIssuer](t, c, "", "default").Status.CABundle)[0]
			c.CLI(t, "rotate", "default", "--distrust").Must(t)
			c.WaitEvent(t, certletv1.ClusterIssuerKind, "", "default", "RotationSwitch")
			refreshed := c.RequestFor(t, pods["refreshed"]).Files(t)

			prefix := "Pod/" + namespace + "/"
			c.WaitEvent(t, certletv1.ClusterIssuerKind, "", "default", "Warning RotationDeadline", "Retire", ": "+prefix+strings.Join(tc.named, "; "+prefix)+". ")
			bundle := harness.Await(t, c, "", podcert.BundleName("default"), func(bundle *certificatesv1.ClusterTrustBundle) error {
				return without(old, []byte(bundle.Spec.TrustBundle))
			})
			harness.Must(t, harness.Verify(refreshed[corev1.TLSCertKey], []byte(bundle.Spec.TrustBundle), ""))
		})
	}
}

func TestSigningStartsAfterAnUpgradeOfKubernetes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{NoControllers: true, NoMutatingPolicies: true, Release: "1.34", RunArgs: []string{"--leader-elect=false"}})
	namespace, process := c.Namespace(t), c.Certlet.Process
	c.Apply(t, "", "{apiVersion: certlet.dev/v1, kind: CertletClusterIssuer, metadata: {name: default}}")
	const twoLooks = 12 * time.Second // certlet asks every ten seconds
	unwatched := func() error {
		for line := range strings.Lines(c.Certlet.Log()) {
			if lower := strings.ToLower(line); strings.Contains(lower, "podcertificate") || strings.Contains(lower, "trustbundle") {
				return fmt.Errorf("certlet has logged %s", line)
			}
		}
		for line := range strings.Lines(c.Certlet.Metrics(t)) {
			if strings.Contains(line, "controller_sync_call_count") && strings.Contains(line, "trust-bundle") && !strings.HasSuffix(line, " 0\n") {
				return fmt.Errorf("its metrics have %s", line)
			}
		}
		return nil
	}
	harness.Consistently(t, twoLooks, "certlet watches nothing that 1.34 lacks", unwatched)

	c.UpgradeAPIServer(t)
	request := c.RequestFor(t, harness.Pod{Namespace: namespace, Name: "web", SignerName: defaultSigner})
	harness.Consistently(t, twoLooks, "certlet watches nothing that it has no right to", unwatched)

	c.Install(t)
	installed := time.Now()
	files := request.Files(t)
	t.Logf("signed %s after the install", time.Since(installed).Round(time.Second))
	bundle := harness.Await[certificatesv1.ClusterTrustBundle](t, c, "", podcert.BundleName("default"), nil)
	harness.Must(t, harness.Verify(files[corev1.TLSCertKey], []byte(bundle.Spec.TrustBundle), ""))
	if process.Exited() {
		t.Error("certlet has exited")
	}
	if unwatched() == nil {
		t.Error("the metrics do not show the watch that has started, so they prove nothing above")
	}
}
