// Package ingress makes the Certificates that an Ingress asks for with
// cert-manager's annotations.
package ingress

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
)

// ingressField indexes Certificates by the name of the Ingress that controls them.
const ingressField = "ingress"

type reconciler struct {
	cluster       *kube.Cluster
	mode          kube.Mode
	defaultIssuer cmmeta.IssuerReference
}

type pass = kube.Pass[kube.NoMemory]

// New returns the controller, which acts only while certlet is standalone.
// defaultIssuer supplies what an Ingress leaves out.
func New(c *kube.Cluster, mode kube.Mode, defaultIssuer cmmeta.IssuerReference) kube.Loop {
	r := &reconciler{cluster: c, mode: mode, defaultIssuer: defaultIssuer}
	c.Index(&cmapi.Certificate{}, ingressField, ingressOf)
	return kube.Controller[kube.NoMemory]{
		Name:    "ingress",
		Workers: 2,
		Feeds: []kube.Feed{
			kube.Watch(c, &networkingv1.Ingress{}, func(ingress *networkingv1.Ingress, q kube.Queue) {
				if asks(ingress.Annotations) {
					kube.Itself(ingress, q)
				}
			}),
			kube.Watch(c, &cmapi.Certificate{}, func(crt *cmapi.Certificate, q kube.Queue) {
				for _, name := range ingressOf(crt) {
					q.Add(kube.NewKey(crt.Namespace, name))
				}
			}),
			kube.OnModeChange(c, mode, c.Keys(&networkingv1.IngressList{})),
		},
		Reads:     []client.Object{&cmapi.Certificate{}},
		Reconcile: r.reconcile,
	}.Loop(c)
}

func ingressOf(crt client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(crt); owner != nil && owner.Kind == ingressKind.Kind {
		return []string{owner.Name}
	}
	return nil
}

func (r *reconciler) reconcile(ctx context.Context, pass *pass) error {
	ingress := new(networkingv1.Ingress)
	if found, err := pass.Load(ctx, ingress); !found {
		return err
	}
	// An Ingress that stops asking keeps its Certificates, as under cert-manager.
	if !asks(ingress.Annotations) || ingress.DeletionTimestamp != nil || !r.mode.Standalone() {
		return nil
	}

	p := decide(ingress, r.defaultIssuer)
	pass.Warn(ingress, p.problems...)
	var failures []error
	for _, wanted := range p.wanted {
		err := r.ensure(ctx, pass, ingress, wanted)
		switch fault := problem.From(err); {
		case fault != nil:
			pass.Warn(ingress, fault)
		case kube.IsRace(err) || apierrors.IsNotFound(err):
			pass.WakeAt(pass.Now.Add(time.Second)) // the other Certificates go on
		case err != nil:
			pass.Warn(ingress, problem.New("CertificateRefused", "Certificate %q cannot be written: %v", wanted.Name, err))
			failures = append(failures, err)
		}
	}
	return errors.Join(append(failures, r.prune(ctx, ingress, p.keep))...)
}

// ensure creates or updates one Certificate.
func (r *reconciler) ensure(ctx context.Context, pass *pass, ingress *networkingv1.Ingress, wanted *cmapi.Certificate) error {
	key, current := client.ObjectKeyFromObject(wanted), new(cmapi.Certificate)
	if err := r.cluster.Get(ctx, key, current); client.IgnoreNotFound(err) != nil {
		return err
	}
	exists, next := current.UID != "", updated(current, wanted)
	if exists && !metav1.IsControlledBy(current, ingress) {
		return problem.New("NotOwned", "Certificate %q %s, so this Ingress leaves it as it is; choose another secretName, or drop the issuer annotation",
			key.Name, whose(current))
	}
	if exists && (current.DeletionTimestamp != nil || equality.Semantic.DeepEqual(current, next)) {
		return nil
	}
	contested := func() *problem.Problem {
		return problem.New("Contested",
			"Another writer keeps changing or deleting Certificate %q, so certlet repairs it only every %s; make the change on the Ingress",
			key.Name, kube.RepairInterval)
	}
	if !pass.MayRepair(kube.AsAskedBy(ingress, key.Name), ingress, contested) {
		return nil
	}

	if !exists {
		return r.announce(ingress, "CreateCertificate", "Created", key.Name, r.cluster.Create(ctx, wanted))
	}
	patch := client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{})
	return r.announce(ingress, "UpdateCertificate", "Updated", key.Name, r.cluster.Patch(ctx, next, patch))
}

func whose(crt *cmapi.Certificate) string {
	if owner := metav1.GetControllerOfNoCopy(crt); owner != nil {
		return fmt.Sprintf("belongs to %s %q", owner.Kind, owner.Name)
	}
	return "was not made for an Ingress"
}

// prune deletes the Ingress's Certificates for Secrets that it no longer names.
func (r *reconciler) prune(ctx context.Context, ingress *networkingv1.Ingress, keep []string) error {
	var owned cmapi.CertificateList
	if err := r.cluster.List(ctx, &owned, client.InNamespace(ingress.Namespace), client.MatchingFields{ingressField: ingress.Name}); err != nil {
		return err
	}
	for _, crt := range owned.Items {
		if slices.Contains(keep, crt.Name) || !metav1.IsControlledBy(&crt, ingress) || crt.DeletionTimestamp != nil {
			continue
		}
		err := r.cluster.Delete(ctx, &crt, client.Preconditions{UID: &crt.UID})
		if client.IgnoreNotFound(r.announce(ingress, "DeleteCertificate", "Deleted", crt.Name, err)) != nil {
			return err
		}
	}
	return nil
}

// announce records a write unless it failed, and passes its error on.
func (r *reconciler) announce(ingress *networkingv1.Ingress, reason, verb, name string, err error) error {
	if err == nil {
		r.cluster.Events.Normal(ingress, reason, fmt.Sprintf("%s Certificate %q", verb, name))
	}
	return err
}
