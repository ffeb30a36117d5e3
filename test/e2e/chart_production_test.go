package e2e

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// criticalPodsNeedAQuota is the rule of GKE's API servers.
const criticalPodsNeedAQuota = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ResourceQuota
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: ResourceQuotaConfiguration
      limitedResources:
        - resource: pods
          matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}]
`

func TestProductionValuesStartAPod(t *testing.T) {
	t.Parallel()
	files := &harness.Cluster{Dir: t.TempDir()}
	cluster := harness.StartCluster(t, harness.Options{
		APIServerArgs: []string{"--admission-control-config-file=" + files.WriteFile(t, "admission.yaml", []byte(criticalPodsNeedAQuota))},
	})
	cluster.InstallChart(t, harness.Checkout, "--values="+files.WriteFile(t, "values.yaml", exampleWith(t, "system-cluster-critical")),
		"--set=serviceMonitor.enabled=false,prometheusRule.enabled=false") // there is no Prometheus Operator

	createPod := func() error {
		template := harness.Get[appsv1.Deployment](t, cluster, "certlet", "certlet").Spec.Template
		return cluster.Client.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: "probe"}, Spec: template.Spec}, client.DryRunAll)
	}
	harness.Eventually(t, "a pod to be admitted", createPod)
	cluster.Delete(t, harness.Get[corev1.ResourceQuota](t, cluster, "certlet", "certlet"))
	harness.Eventually(t, "a pod to be refused without the quota", func() error {
		if err := createPod(); err == nil || !strings.Contains(err.Error(), "insufficient quota") {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})

	awaitGuard(t, cluster, cluster.MutatingPolicyVersion == "v1")
	if cluster.MutatingPolicyVersion != "" {
		cluster.InstallChart(t, harness.Checkout, "--set=guard.enabled=true")
		awaitGuard(t, cluster, true)
	}
}
