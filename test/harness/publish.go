package harness

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// CreatePublisher creates a cluster issuer that publishes, and deletes it when t ends.
func (c *Cluster) CreatePublisher(t T, name string, publish certletv1.Publish) *certletv1.CertletClusterIssuer {
	t.Helper()
	issuer := &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: certletv1.IssuerSpec{Publish: &publish}}
	c.Create(t, issuer)
	c.DeleteAtEnd(t, issuer)
	return issuer
}

// SelectorOf selects namespaces by name.
func SelectorOf(namespaces ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: namespaces},
	}}
}

// AwaitPublished waits until the issuer owns its ConfigMap in a namespace, with just the roots
// of its status.caBundle in ca.crt.
func (c *Cluster) AwaitPublished(t T, issuerName, namespace string) *corev1.ConfigMap {
	t.Helper()
	var configMap *corev1.ConfigMap
	Eventually(t, issuerName+" to publish in "+namespace, func() error {
		issuer := Get[certletv1.CertletClusterIssuer](t, c, "", issuerName)
		configMap = new(corev1.ConfigMap)
		if err := c.Lookup(namespace, issuer.Spec.Publish.ConfigMap, configMap); err != nil {
			return err
		}
		if owners := configMap.OwnerReferences; len(owners) != 1 || owners[0].UID != issuer.UID {
			return fmt.Errorf("its owners are %v", owners)
		}
		want, _ := ParseCertificates(issuer.Status.CABundle)
		got, err := ParseCertificates([]byte(configMap.Data["ca.crt"]))
		if err != nil || len(got) == 0 || len(got) != len(want) {
			return errors.Join(err, fmt.Errorf("it has %d roots, and the issuer %d", len(got), len(want)))
		}
		for _, root := range want {
			if !slices.ContainsFunc(got, root.Equal) {
				return errors.New("it lacks one of the issuer's roots")
			}
		}
		return nil
	})
	return configMap
}
