//go:build upgrade

package upgrade

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// held names the Secrets that cannot be reissued, and the ConfigMaps that take
// no new root, until the upgrade. No flag can stop a rotation in the middle of
// its Switch, or a self-signed one in Trust; a straggler can.
const held = "held"

const holdPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: hold}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [secrets, configmaps], resourceNames: [` + held + `]}
  variables:
    - {name: key, expression: "request.kind.kind == 'Secret' ? 'tls.crt' : 'ca.crt'"}
  validations:
    - expression: "!has(oldObject.data) || object.data[variables.key] == oldObject.data[variables.key]"
      message: held until the upgrade
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: hold}
spec: {policyName: hold, validationActions: [Deny]}`

// hold puts the objects named [held] on hold, until lift is called.
func hold(t *testing.T, cluster *harness.Cluster) (lift func()) {
	t.Helper()
	policy := cluster.Apply(t, "", holdPolicy)
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: held}, Data: map[string]string{"ca.crt": "old"}}
	cluster.Create(t, probe)
	probe.Data["ca.crt"] = "new"
	change := func() error { return cluster.Client.Update(t.Context(), probe.DeepCopy(), client.DryRunAll) }
	harness.Eventually(t, "the hold to take effect", func() error {
		if change() == nil {
			return errors.New("a held ConfigMap can be changed")
		}
		return nil
	})
	return func() {
		cluster.Delete(t, policy[1])
		harness.Eventually(t, "the hold to end", change)
	}
}
