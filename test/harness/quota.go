package harness

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LeaveNoRoom keeps a namespace from getting further objects of a resource, such as
// "certificates.cert-manager.io", until the quota that it returns is deleted.
func (c *Cluster) LeaveNoRoom(t T, namespace, groupResource string) *corev1.ResourceQuota {
	t.Helper()
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "no-room"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourceName("count/" + groupResource): resource.MustParse("0")}},
	}
	c.Create(t, quota)
	return Await(t, c, namespace, quota.Name, func(q *corev1.ResourceQuota) error {
		if len(q.Status.Used) == 0 {
			return errors.New("it is not counted yet")
		}
		return nil
	})
}
