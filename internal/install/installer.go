package install

import (
	"context"
	"fmt"
	"io"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/mode"
)

// An Installer works on one cluster. Whatever stops it half-way, running it
// again finishes the job.
type Installer struct {
	config    *rest.Config
	client    client.Client
	discovery discovery.DiscoveryInterface
	timeout   time.Duration
	progress  io.Writer
}

// New returns an Installer that waits at most timeout for any one thing to start
// or stop, and writes one line to progress for each step.
func New(config *rest.Config, timeout time.Duration, progress io.Writer) (*Installer, error) {
	config = rest.CopyConfig(config)
	config.Timeout = time.Minute // for one request, as in the API server
	c, err := client.New(config, client.Options{Scheme: kube.Scheme()})
	if err != nil {
		return nil, err
	}
	d, err := discovery.NewDiscoveryClientForConfig(config)
	return &Installer{config: config, client: c, discovery: d, timeout: timeout, progress: progress}, err
}

// The marks that start a line of progress.
const (
	markDone    = "✓"
	markWaiting = "…"
	markWarning = "!"
	markPlanned = "-"
)

func (i *Installer) report(mark, text string) { _, _ = fmt.Fprintln(i.progress, mark, text) }

// Current returns the options that the cluster's install was made with, so
// that an upgrade keeps them. The image and the mode are chosen anew each time.
func (i *Installer) Current(ctx context.Context) (Options, error) {
	options := DefaultOptions()
	container, err := i.container(ctx)
	if err != nil {
		return options, err
	}
	options.recall(container.Args)
	var binding rbacv1.ClusterRoleBinding
	err = i.client.Get(ctx, client.ObjectKey{Name: approverName}, &binding)
	if len(binding.Subjects) > 0 && binding.Subjects[0].Kind == rbacv1.ServiceAccountKind {
		options.Approver = binding.Subjects[0].Namespace + "/" + binding.Subjects[0].Name
	}
	return options, client.IgnoreNotFound(err)
}

// container returns the installed controller's container, which is empty before the first install.
func (i *Installer) container(ctx context.Context) (corev1.Container, error) {
	var deployment appsv1.Deployment
	err := i.client.Get(ctx, client.ObjectKey{Namespace: Name, Name: Name}, &deployment)
	for _, container := range deployment.Spec.Template.Spec.Containers {
		if container.Name == Name {
			return container, nil
		}
	}
	return corev1.Container{}, client.IgnoreNotFound(err)
}

// checkManager refuses to touch an install that another tool manages. It goes by the
// labels of ClusterRoles, which a tenant cannot create to block an install.
func (i *Installer) checkManager(ctx context.Context) error {
	roles, err := list(ctx, i.client, clusterRoleKind, client.MatchingLabels{nameLabel: Name}, client.HasLabels{certletv1.ManagedByLabel})
	for _, role := range roles {
		if !isOwn(role) {
			return fmt.Errorf("%s is managed by %s: upgrade or remove certlet with that tool", describe(role), role.GetLabels()[certletv1.ManagedByLabel])
		}
	}
	return err
}

func (i *Installer) findCertManager(ctx context.Context, o Options) (mode.Presence, error) {
	return mode.Detect(ctx, i.client, ParseFlags(o.RunArgs, Name).LeaseNamespaces(), time.Now())
}

func admissionKind(kind string) schema.GroupKind {
	return schema.GroupKind{Group: admissionv1.GroupName, Kind: kind}
}

var clusterRoleKind = schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRole"}

// installed returns what installs of any version have applied, but for CRDs and
// namespaces, in the order in which to remove it. Rights go before the policies that limit them.
func (i *Installer) installed(ctx context.Context) ([]client.Object, error) {
	var found []client.Object
	for _, place := range []struct {
		kind      schema.GroupKind
		namespace string
	}{
		{kind: schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"}, namespace: Name},
		{kind: schema.GroupKind{Group: rbacv1.GroupName, Kind: "RoleBinding"}},
		{kind: schema.GroupKind{Group: rbacv1.GroupName, Kind: "Role"}},
		{kind: schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRoleBinding"}},
		{kind: clusterRoleKind},
		{kind: admissionKind("MutatingAdmissionPolicyBinding")},
		{kind: admissionKind("MutatingAdmissionPolicy")},
		{kind: admissionKind("ValidatingAdmissionPolicyBinding")},
		{kind: admissionKind("ValidatingAdmissionPolicy")},
		{kind: schema.GroupKind{Kind: "ServiceAccount"}, namespace: Name},
	} {
		objects, err := list(ctx, i.client, place.kind, client.MatchingLabels(ownLabels), client.InNamespace(place.namespace))
		if err != nil {
			return nil, err
		}
		found = append(found, objects...)
	}
	return found, nil
}
