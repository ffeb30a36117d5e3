package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

const swapKeystores = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: $NAMESPACE}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NAMESPACE}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets]}]
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: "move", from: "/data/keystore.jks", path: "/data/aside"},
         JSONPatch{op: "move", from: "/data/truststore.jks", path: "/data/keystore.jks"},
         JSONPatch{op: "move", from: "/data/aside", path: "/data/truststore.jks"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: $NAMESPACE}
spec: {policyName: $NAMESPACE}
`

const refuseSecrets = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NAMESPACE}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NAMESPACE}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
  validations: [{expression: "false", messageExpression: '"no Secrets here, and this is refusal " + object.metadata.uid'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NAMESPACE}
spec: {policyName: $NAMESPACE, validationActions: [Deny]}
`

func TestRefusalThatDiffersEachTimeBacksOff(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, refuseSecrets)
	harness.Eventually(t, "the policy to take effect", func() error {
		probe := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "probe"}}
		if err := c.Client.Create(t.Context(), probe, client.DryRunAll); !apierrors.IsInvalid(err) {
			return fmt.Errorf("a Secret gets the answer %w", err)
		}
		return nil
	})

	c.Apply(t, namespace, rotationSelfSigned+rotationLeaf("leaf", "{name: self}"))
	c.WaitEvent(t, "Certificate", namespace, "leaf", "Warning WriteFailed", "this is refusal")
	harness.Must(t, c.CertletWrites(t).To("secrets", namespace, "leaf").AtMost(15))
}

// The policy spoils the keystores, which differ at each encoding. So every repair is a
// change, which brings on the next one with no other writer in between.
func TestFightWithAdmissionIsSlowedAndReported(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, swapKeystores)
	harness.Eventually(t, "the policy to take effect", func() error {
		probe := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "probe"}}
		probe.Data = map[string][]byte{"keystore.jks": []byte("keys"), "truststore.jks": []byte("roots")}
		if err := c.Client.Create(t.Context(), probe, client.DryRunAll); err != nil || string(probe.Data["keystore.jks"]) == "roots" {
			return err
		}
		return errors.New("a Secret's files are not swapped")
	})

	began := time.Now()
	c.Apply(t, namespace, rotationSelfSigned+rotationLeaf("leaf", "{name: self}")+
		"  keystores: {jks: {create: true, password: changeit}}\n")
	c.WaitReady(t, namespace, "leaf")
	harness.Consistently(t, 4*time.Second, "the fight to stay slow", func() error {
		stored := c.CertletWrites(t).To("secrets", namespace, "leaf").Where(func(w harness.Write) bool { return w.Code < 300 })
		return stored.AtMost(9 + int(time.Since(began)/(3*time.Second)))
	})
	c.WaitEvent(t, "Certificate", namespace, "leaf", "Warning Contested")
}
