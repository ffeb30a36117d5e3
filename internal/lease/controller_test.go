package lease

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// installed answers FindController's reads. Its leases are asked for anew each time, so that they can be renewed.
type installed struct {
	leases      []func() coordinationv1.Lease
	deployments []appsv1.Deployment
	forbidden   bool
}

func (c installed) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	if c.forbidden {
		return apierrors.NewForbidden(schema.GroupResource{}, key.Name, errors.New("no"))
	}
	for _, lease := range c.leases {
		if into, ok := obj.(*coordinationv1.Lease); ok && lease().Namespace == key.Namespace {
			*into = lease()
			return nil
		}
	}
	for _, d := range c.deployments {
		if into, ok := obj.(*appsv1.Deployment); ok && d.Namespace == key.Namespace {
			*into = d
			return nil
		}
	}
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

func (c installed) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if c.forbidden {
		return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	}
	switch into := list.(type) {
	case *coordinationv1.LeaseList:
		for _, lease := range c.leases {
			into.Items = append(into.Items, lease())
		}
	case *appsv1.DeploymentList:
		into.Items = c.deployments
	}
	return nil
}

func leaseRenewedAt(namespace string, renewed func() time.Time) []func() coordinationv1.Lease {
	return []func() coordinationv1.Lease{func() coordinationv1.Lease {
		return coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "certlet"},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("pod_1"), LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(renewed()))},
		}
	}}
}

func deployed(namespace string, wanted, available int32, args ...string) []appsv1.Deployment {
	d := appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "certlet"}}
	d.Spec.Replicas, d.Status.AvailableReplicas, d.Spec.Template.Spec.Containers = &wanted, available, []corev1.Container{{Args: args}}
	return []appsv1.Deployment{d}
}

func TestFindController(t *testing.T) {
	longAgo := func() time.Time { return time.Unix(0, 0) }
	slowClock := func() time.Time { return time.Now().Add(-time.Hour).Truncate(2 * time.Second) }
	for name, tc := range map[string]struct {
		cluster  installed
		state    State
		evidence string
	}{
		"a leader":                     {installed{leases: leaseRenewedAt("certlet", time.Now), deployments: deployed("certlet", 1, 1)}, Running, `"pod_1" renews Lease certlet/certlet`},
		"in another namespace":         {installed{leases: leaseRenewedAt("ops", time.Now)}, Running, "Lease ops/certlet"},
		"with its Lease elsewhere":     {installed{leases: leaseRenewedAt("ops", time.Now), deployments: deployed("certlet", 1, 1, "--controller-namespace", "ops")}, Running, "Lease ops/certlet"},
		"with a clock that is behind":  {installed{leases: leaseRenewedAt("certlet", slowClock)}, Running, "renews"},
		"with no election":             {installed{deployments: deployed("ops", 1, 1, "--leader-elect=false")}, Running, "elects no leader"},
		"killed":                       {installed{leases: leaseRenewedAt("certlet", longAgo)}, Stopped, "nothing renews Lease certlet/certlet"},
		"scaled down":                  {installed{deployments: deployed("certlet", 0, 0)}, Stopped, "is scaled to 0"},
		"unable to start":              {installed{deployments: deployed("certlet", 1, 0, "--leader-elect=false")}, Stopped, "has no pod available"},
		"unable to take the Lease":     {installed{deployments: deployed("certlet", 1, 1)}, Stopped, "none holds the Lease"},
		"down beside a tenant's Lease": {installed{leases: leaseRenewedAt("shop", time.Now), deployments: deployed("certlet", 1, 0)}, Stopped, "has no pod available"},
		"not installed":                {installed{}, Absent, "no Deployment and no Lease"},
		"a user with no rights":        {installed{forbidden: true}, Unknown, "may not read"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got, err := FindController(t.Context(), tc.cluster)
				if err != nil || got.State != tc.state || !strings.Contains(got.Evidence, tc.evidence) {
					t.Errorf("got %s (%s) and %v, want %s (%s)", got.State, got.Evidence, err, tc.state, tc.evidence)
				}
			})
		})
	}
}
