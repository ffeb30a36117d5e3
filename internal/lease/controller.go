package lease

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/install"
)

// This file is how a command tells whether a controller is running.

// State is what is known of certlet's controller.
type State string

// The states of the controller.
const (
	// Running means that a process renews the Lease, or that a Deployment which holds none has a pod available.
	Running State = "Running"
	// Stopped means that there is a Deployment or a Lease, and no controller behind it.
	Stopped State = "Stopped"
	// Absent means that there is neither. A controller outside the cluster with
	// --leader-elect=false leaves no trace, and looks the same.
	Absent State = "Absent"
	// Unknown means that the user may not read enough to tell.
	Unknown State = "Unknown"
)

// Controller is what FindController has found.
type Controller struct {
	State State
	// Evidence is a clause that gives the reason for State, such as "nothing renews Lease certlet/certlet".
	Evidence string
	// Namespace is that of the Lease or the Deployment, and empty if there is neither.
	Namespace string
	// Holder is the leader's identity, which begins with its pod's name and "_". It is set only while one leads.
	Holder string
	// Deployment is nil if there is none, or if the user may not read it.
	Deployment *appsv1.Deployment
}

// Flags are those that the Deployment gives the controller. There are none if the Deployment is not known.
func (c Controller) Flags() install.Flags { return install.FlagsOf(c.Deployment) }

// Serves reports whether the controller's --namespaces let it act in namespace. An empty
// namespace stands for a cluster-scoped object.
func (c Controller) Serves(namespace string) bool {
	served := c.Flags().List("namespaces")
	return len(served) == 0 || namespace == "" || namespace == c.Namespace || slices.Contains(served, namespace)
}

const (
	// renewalWatch is more than twice the default time between two renewals, or two tries of a standby.
	renewalWatch = 5 * time.Second
	renewalPoll  = 250 * time.Millisecond
)

// FindController tells whether certlet's controller is running, in whichever namespace.
// It answers at once, unless a Lease looks abandoned while a process may still be behind it.
// This machine's clock may be wrong, so it then watches for a renewal for a few seconds.
// A right that the user lacks is no error. reader must not be a cache.
func FindController(ctx context.Context, reader client.Reader) (Controller, error) {
	t, err := readTraces(ctx, reader)
	if err != nil {
		return Controller{}, err
	}
	found := t.judge(time.Now())
	if found.State != Stopped || !t.mayBeAlive() {
		return found, nil
	}
	err = wait.PollUntilContextTimeout(ctx, renewalPoll, renewalWatch, false, func(context.Context) (bool, error) {
		later, err := readTraces(ctx, reader)
		for i := range later.leases {
			if lease := &later.leases[i]; signOf(lease).holder != "" && signOf(lease) != signOf(t.leaseIn(lease.Namespace)) {
				found = later.ledBy(lease)
			}
		}
		return found.State == Running, err
	})
	if wait.Interrupted(err) {
		err = ctx.Err()
	}
	return found, err
}

// traces are the objects that a controller leaves in the cluster.
type traces struct {
	leases      []coordinationv1.Lease
	deployments []appsv1.Deployment
	// noRightToLease and noRightToDeployment tell that not even those in the default namespace can be read.
	// partial tells that other namespaces cannot be searched.
	noRightToLease, noRightToDeployment, partial bool
}

// readTraces searches other namespaces only if certlet is not installed in its default one,
// since a tenant can make a Lease or a Deployment of any name.
func readTraces(ctx context.Context, reader client.Reader) (t traces, _ error) {
	home := client.ObjectKey{Namespace: install.Name, Name: install.Name}
	var lease coordinationv1.Lease
	var deployment appsv1.Deployment
	leaseErr, deploymentErr := reader.Get(ctx, home, &lease), reader.Get(ctx, home, &deployment)
	if leaseErr == nil {
		t.leases = append(t.leases, lease)
	}
	if deploymentErr == nil {
		t.deployments = append(t.deployments, deployment)
	}
	t.noRightToLease, t.noRightToDeployment = apierrors.IsForbidden(leaseErr), apierrors.IsForbidden(deploymentErr)
	if err := cmp.Or(unexpected(leaseErr), unexpected(deploymentErr)); err != nil {
		return t, err
	}
	if deploymentErr == nil && leaseNamespace(&deployment) == install.Name {
		return t, nil
	}

	named := client.MatchingFields{"metadata.name": install.Name}
	var leases coordinationv1.LeaseList
	var deployments appsv1.DeploymentList
	if leaseErr = reader.List(ctx, &leases, named); leaseErr == nil {
		t.leases = leases.Items
	}
	if deploymentErr == nil {
		t.leases = slices.DeleteFunc(t.leases, func(l coordinationv1.Lease) bool { return l.Namespace != leaseNamespace(&deployment) })
	} else if deploymentErr = reader.List(ctx, &deployments, named); deploymentErr == nil {
		t.deployments = deployments.Items
	}
	t.partial = apierrors.IsForbidden(leaseErr)
	return t, cmp.Or(unexpected(leaseErr), unexpected(deploymentErr))
}

// unexpected is err, unless that only says that there is nothing to read, or no right to.
func unexpected(err error) error {
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	return fmt.Errorf("cannot tell whether certlet is running: %w", err)
}

func (t traces) judge(now time.Time) Controller {
	for i := range t.leases {
		if recentlyRenewed(&t.leases[i], now) {
			return t.ledBy(&t.leases[i])
		}
	}
	for i := range t.deployments {
		if d := &t.deployments[i]; d.Status.AvailableReplicas > 0 && !electsLeader(d) {
			return ofDeployment(d, Running, "has a pod available, and elects no leader")
		}
	}
	switch {
	case len(t.deployments) > 0:
		return t.judgeDeployment(&t.deployments[0])
	case len(t.leases) > 0 && !t.noRightToDeployment:
		namespace := t.leases[0].Namespace
		return Controller{State: Stopped, Namespace: namespace, Evidence: "nothing renews Lease " + namespace + "/" + install.Name}
	case t.noRightToLease || t.noRightToDeployment || t.partial:
		return Controller{State: Unknown, Evidence: "this account may not read its Lease and its Deployment"}
	default:
		return Controller{State: Absent, Evidence: "the cluster has no Deployment and no Lease named " + install.Name}
	}
}

// judgeDeployment is for a Deployment for which no leader has been found.
func (t traces) judgeDeployment(d *appsv1.Deployment) Controller {
	switch {
	case d.Status.AvailableReplicas == 0 && ptr.Deref(d.Spec.Replicas, 1) == 0:
		return ofDeployment(d, Stopped, "is scaled to 0")
	case d.Status.AvailableReplicas == 0:
		return ofDeployment(d, Stopped, "has no pod available")
	case t.noRightToLease || t.partial:
		return ofDeployment(d, Unknown, "has a pod available, but this account may not read its Lease")
	default:
		return ofDeployment(d, Stopped, "has a pod available, but none holds the Lease")
	}
}

func ofDeployment(d *appsv1.Deployment, state State, predicate string) Controller {
	return Controller{State: state, Namespace: d.Namespace, Deployment: d, Evidence: fmt.Sprintf("Deployment %s/%s %s", d.Namespace, d.Name, predicate)}
}

func (t traces) ledBy(lease *coordinationv1.Lease) Controller {
	c := Controller{State: Running, Namespace: lease.Namespace, Holder: signOf(lease).holder}
	c.Evidence = fmt.Sprintf("%q renews Lease %s/%s", c.Holder, lease.Namespace, lease.Name)
	if i := slices.IndexFunc(t.deployments, func(d appsv1.Deployment) bool { return leaseNamespace(&d) == lease.Namespace }); i >= 0 {
		c.Deployment = &t.deployments[i]
	}
	return c
}

// mayBeAlive reports whether a Lease has a holder, or a pod is there to take one.
func (t traces) mayBeAlive() bool {
	return slices.ContainsFunc(t.leases, func(l coordinationv1.Lease) bool { return signOf(&l).holder != "" }) ||
		slices.ContainsFunc(t.deployments, func(d appsv1.Deployment) bool { return d.Status.AvailableReplicas > 0 })
}

func (t traces) leaseIn(namespace string) *coordinationv1.Lease {
	if i := slices.IndexFunc(t.leases, func(l coordinationv1.Lease) bool { return l.Namespace == namespace }); i >= 0 {
		return &t.leases[i]
	}
	return nil
}

// recentlyRenewed takes no renewal from the far future, which would pass for a live one for as long.
func recentlyRenewed(lease *coordinationv1.Lease, now time.Time) bool {
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return signOf(lease).holder != "" && lease.Spec.RenewTime != nil && now.Sub(lease.Spec.RenewTime.Time).Abs() < duration
}

func electsLeader(d *appsv1.Deployment) bool {
	elects, err := strconv.ParseBool(install.FlagsOf(d)["leader-elect"])
	return elects || err != nil
}

func leaseNamespace(d *appsv1.Deployment) string {
	if namespace := install.FlagsOf(d)["controller-namespace"]; namespace != "" && !strings.HasPrefix(namespace, "$(") {
		return namespace
	}
	return d.Namespace
}
