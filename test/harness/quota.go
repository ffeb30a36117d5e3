package harness

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// LeaveNoRoom keeps the namespace of sample from getting further objects of sample's
// kind, until the quota that it returns is deleted. The sample is not stored.
func (c *Cluster) LeaveNoRoom(t T, sample client.Object) *corev1.ResourceQuota {
	t.Helper()
	kind, err := c.Client.GroupVersionKindFor(sample)
	Must(t, err)
	mapping, err := c.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	Must(t, err)
	count := corev1.ResourceName("count/" + mapping.Resource.GroupResource().String())
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: sample.GetNamespace(), Name: "no-room"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{count: resource.MustParse("0")}},
	}
	c.Create(t, quota)
	// Admission reads quotas from a cache, so the quota's status does not prove that it is enforced.
	Eventually(t, "the quota to be enforced", func() error {
		if err := c.Client.Create(background, sample, client.DryRunAll); !strings.Contains(fmt.Sprint(err), "exceeded quota") {
			return errors.Join(errors.New("it is not"), err)
		}
		return nil
	})
	return quota
}
