package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

func TestCASecretGoesWithItsIssuerAndComesBackFromABackup(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	// createIssuer returns once the CA is tied to the new issuer.
	createIssuer := func() []byte {
		c.Apply(t, namespace, rotationOwnIssuer)
		c.Kubectl(t, "wait", "-n", namespace, "--for=condition=Ready", "--timeout="+harness.Patience.String(), "certletissuer/own").Must(t)
		return harness.Get[certletv1.CertletIssuer](t, c, namespace, "own").Status.CABundle
	}
	roots := createIssuer()
	ca, tie := harness.Get[corev1.Secret](t, c, namespace, "certlet-ca-own"), harness.Get[corev1.Secret](t, c, namespace, "certlet-tie-own")
	wantEqual(t, "the number of owners", len(ca.OwnerReferences), 0)
	saved := c.Kubectl(t, "get", "-n", namespace, "secret", ca.Name, "-o", "yaml").Must(t)

	c.Kubectl(t, "delete", "-n", namespace, "certletissuer/own").Must(t)
	c.WaitGone(t, ca, tie)
	c.Kubectl(t, "create", "-f", c.WriteFile(t, namespace+".yaml", []byte(saved))).Must(t)
	wantEqual(t, "the roots after a restore", createIssuer(), roots)

	c.Kubectl(t, "delete", "-n", namespace, "--cascade=orphan", "certletissuer/own").Must(t)
	c.WaitGone(t, tie)
	wantEqual(t, "the roots after --cascade=orphan", createIssuer(), roots)
}

func TestGuardRestoresACASecretWithoutItsStaleOwner(t *testing.T) {
	t.Parallel()
	cluster := judges(t)
	namespace := judgedBy(t, cluster)
	for secretType, wantOwners := range map[corev1.SecretType]int{certletv1.AuthoritySecretType: 0, certletv1.TieSecretType: 1} {
		restored := &corev1.Secret{Type: secretType, ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, GenerateName: "restored-", Labels: map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "certlet.dev/v1", Kind: certletv1.IssuerKind, Name: "own", UID: "gone"}},
		}}
		cluster.Create(t, restored)
		wantEqual(t, "the number of owners of a "+string(secretType), len(restored.OwnerReferences), wantOwners)
	}
}
