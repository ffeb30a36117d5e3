package gather

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/mode"
)

// survey is one reading of a cluster, or of one namespace and what that depends on.
type survey struct {
	*clusterReader
	// namespace is empty for the whole cluster.
	namespace string
	kinds     listing
	found     doctor.Cluster

	// listedIssuers holds every issuer of the kinds that listedKinds has.
	listedIssuers map[doctor.Object]doctor.Issuer
	listedKinds   map[string]bool
	// notedIssuers are those in found.
	notedIssuers map[doctor.Object]bool
}

// Cluster reads certlet's controller, every target and what stands behind it, and the objects that
// make, hold and mount TLS material. With a namespace it keeps to what concerns that namespace.
// Without one it also tries certlet's admission policies.
func Cluster(ctx context.Context, config *rest.Config, namespace string, now time.Time) (doctor.Cluster, error) {
	r, err := newClusterReader(config)
	if err != nil {
		return doctor.Cluster{}, err
	}
	s := &survey{
		clusterReader: r, namespace: namespace, kinds: listing{namespace: namespace},
		listedIssuers: map[doctor.Object]doctor.Issuer{}, listedKinds: map[string]bool{}, notedIssuers: map[doctor.Object]bool{},
	}
	// A misspelt namespace has no faults, and must not pass for healthy.
	if namespace != "" && apierrors.IsNotFound(r.client.Get(ctx, client.ObjectKey{Name: namespace}, &corev1.Namespace{})) {
		return doctor.Cluster{}, fmt.Errorf("there is no namespace %q: check --namespace", namespace)
	}
	targets := s.listTargets(ctx)
	s.readIssuers(ctx)
	s.readCertificates(ctx)
	workloads := s.listWorkloads(ctx)
	if err := s.kinds.err(); err != nil {
		return doctor.Cluster{}, err
	}

	s.readController(ctx, now)
	s.readSecrets(ctx, workloads)
	s.readConfigMaps(ctx, workloads)
	s.probeWorkloads(ctx, workloads)
	s.readTargets(ctx, targets, now)
	if namespace == "" {
		s.readPolicies(ctx, targets)
	}
	s.found.Unlisted = s.kinds.unlisted
	if err := s.kinds.err(); err != nil {
		return doctor.Cluster{}, err
	}
	return s.found, ctx.Err()
}

func (s *survey) scope() client.InNamespace { return client.InNamespace(s.namespace) }

// leavesOut records a refusal that is to be expected, and so must not change the exit code.
func (s *survey) leavesOut(action string, err error) bool {
	if !apierrors.IsForbidden(err) {
		return false
	}
	s.found.LeftOut = append(s.found.LeftOut, action)
	return true
}

// tryOptional is listing.try for a right that jobs which run doctor under an earlier release's role lack.
func (s *survey) tryOptional(kind, resource string, list func() error) {
	if s.kinds.fatal != nil {
		return
	}
	if err := list(); !s.leavesOut("list "+resource, err) {
		s.kinds.try(kind, resource, func() error { return err })
	}
}

// tryOutside is listing.try for what is not in the surveyed namespace, and which its tenant may not read.
func (s *survey) tryOutside(kind, resource string, list func() error) {
	if s.namespace == "" {
		s.kinds.try(kind, resource, list)
	} else {
		s.tryOptional(kind, resource, list)
	}
}

func (s *survey) readController(ctx context.Context, now time.Time) {
	c := &s.found.Controller
	var err error
	c.Controller, err = lease.FindController(ctx, s.client)
	switch {
	case err != nil:
		c.Gaps = append(c.Gaps, *gap("look for certlet's controller", "", err))
	case c.State == lease.Unknown:
		s.found.LeftOut = append(s.found.LeftOut, "get and list the leases and deployments that show whether certlet is running")
	case c.Deployment != nil:
		err := each(ctx, s.client, &corev1.PodList{}, func(pod *corev1.Pod) {
			if alive(pod) {
				c.Pods = append(c.Pods, *pod)
			}
		}, client.InNamespace(c.Deployment.Namespace), client.MatchingLabels(c.Deployment.Spec.Selector.MatchLabels))
		if action := "list certlet's pods"; err != nil && (s.namespace == "" || !s.leavesOut(action, err)) {
			c.Gaps = append(c.Gaps, *gap(action, "list pods in "+c.Deployment.Namespace, err))
		}
	}
	presence, err := mode.Detect(ctx, s.client, c.Flags().LeaseNamespaces(), now)
	c.NoCertManager = err == nil && !presence.Installed()
}

// readPolicies takes the objects of found.Targets.
func (s *survey) readPolicies(ctx context.Context, targets []client.Object) {
	var injected []client.Object
	for i, t := range s.found.Targets {
		// The guard ignores OpenShift's annotation and a value that is empty or malformed, and would seem to be idle.
		if asked := t.Injection; asked != nil && asked.Invalid == nil && asked.Value != "" && asked.Annotation != certletv1.OpenShiftInjectAnnotation {
			injected = append(injected, targets[i])
		}
	}
	s.found.Policies = s.policies(ctx, injected)
	s.found.Policies.Lapsed = s.lapses(ctx, (*gaps)(&s.found.Policies.Gaps))
	// Only advice, so a user who may not read ClusterRoles is not told of a gap.
	s.found.NoPodCertificateRights, _ = install.LacksPodCertificateRights(ctx, s.client, s.mapper)
}

// inParallel calls read for each index below n, and returns the first error once all have ended.
func inParallel(n int, read func(i int) error) error {
	var workers errgroup.Group
	workers.SetLimit(concurrency)
	for i := range n {
		workers.Go(func() error { return read(i) })
	}
	return workers.Wait()
}
