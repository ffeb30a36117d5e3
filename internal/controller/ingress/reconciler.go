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
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/schedule"
)

// ingressField indexes Certificates by the name of the Ingress that controls them.
const ingressField = "ingress"

type reconciler struct {
	cluster       *kube.Cluster
	mode          kube.Mode
	defaultIssuer cmmeta.IssuerReference
	tracker       kube.Tracker[client.ObjectKey]
	damper        kube.Damper[client.ObjectKey]
	warnings      kube.Warnings[client.ObjectKey]
}

// Setup registers the controller, which acts only while certlet is standalone.
// defaultIssuer supplies what an Ingress leaves out.
func Setup(mgr manager.Manager, c *kube.Cluster, mode kube.Mode, defaultIssuer cmmeta.IssuerReference) error {
	r := &reconciler{cluster: c, mode: mode, defaultIssuer: defaultIssuer}
	c.Index(&cmapi.Certificate{}, ingressField, ingressOf)
	return kube.Controller[client.ObjectKey]{
		Name:      "ingress",
		Workers:   2,
		Reconcile: r.reconcile,
		Sources: append(r.tracker.Sources(c, &cmapi.Certificate{}),
			kube.Watch(c, &networkingv1.Ingress{}, func(ingress *networkingv1.Ingress, q kube.Queue[client.ObjectKey]) {
				if asks(ingress.Annotations) {
					kube.Itself(ingress, q)
				}
			}),
			kube.Watch(c, &cmapi.Certificate{}, func(crt *cmapi.Certificate, q kube.Queue[client.ObjectKey]) {
				for _, name := range ingressOf(crt) {
					q.Add(client.ObjectKey{Namespace: crt.Namespace, Name: name})
				}
			}),
			kube.OnModeChange(c, mode, c.Keys(&networkingv1.IngressList{}))),
	}.Register(mgr, c)
}

func ingressOf(crt client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(crt); owner != nil && owner.Kind == ingressKind.Kind {
		return []string{owner.Name}
	}
	return nil
}

func (r *reconciler) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	now, ingress := time.Now(), new(networkingv1.Ingress)
	if err := r.cluster.Get(ctx, key, ingress); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	// An Ingress that stops asking keeps its Certificates, as under cert-manager.
	if !asks(ingress.Annotations) || ingress.DeletionTimestamp != nil || !r.mode.Standalone() {
		r.tracker.Forget(key)
		r.warnings.Report(r.cluster.Events, key, nil, nil, now)
		return reconcile.Result{}, nil
	}
	ctx = r.tracker.Begin(ctx, key)

	p := decide(ingress, r.defaultIssuer)
	var wake time.Time
	var failures []error
	for _, wanted := range p.wanted {
		later, err := r.ensure(ctx, ingress, wanted, now)
		wake = schedule.Earliest(wake, later)
		switch fault := problem.From(err); {
		case fault != nil:
			p.problems = append(p.problems, fault)
		case kube.IsRace(err) || apierrors.IsNotFound(err):
			wake = now.Add(time.Second)
		case err != nil:
			p.problems = append(p.problems, problem.New("CertificateRefused", "Certificate %q cannot be written: %v", wanted.Name, err))
			failures = append(failures, err)
		}
	}
	failures = append(failures, r.prune(ctx, ingress, p.keep))
	wake = schedule.Earliest(wake, r.warnings.Report(r.cluster.Events, key, ingress, p.problems, now))
	return kube.WakeAt(wake, now), errors.Join(failures...)
}

// ensure returns when to try again if it holds a write back.
func (r *reconciler) ensure(ctx context.Context, ingress *networkingv1.Ingress, wanted *cmapi.Certificate, now time.Time) (time.Time, error) {
	key, current := client.ObjectKeyFromObject(wanted), new(cmapi.Certificate)
	if err := r.cluster.Get(ctx, key, current); client.IgnoreNotFound(err) != nil {
		return time.Time{}, err
	}
	exists, next := current.UID != "", updated(current, wanted)
	if exists && !metav1.IsControlledBy(current, ingress) {
		return time.Time{}, problem.New("NotOwned", "Certificate %q %s, so this Ingress leaves it as it is; choose another secretName, or drop the issuer annotation",
			key.Name, whose(current))
	}
	if exists && (current.DeletionTimestamp != nil || equality.Semantic.DeepEqual(current, next)) {
		return time.Time{}, nil
	}
	if delay := r.damper.Delay(key, now); delay > 0 {
		if r.damper.Newsworthy(key, now) {
			r.cluster.Events.Warn(ingress, problem.New("Contested",
				"Another writer keeps changing or deleting Certificate %q, so certlet repairs it only every %s; make the change on the Ingress",
				key.Name, kube.RepairInterval))
		}
		return now.Add(delay), nil
	}

	if !exists {
		return time.Time{}, r.announce(ingress, "CreateCertificate", "Created", key.Name, r.cluster.Create(ctx, wanted))
	}
	patch := client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{})
	return time.Time{}, r.announce(ingress, "UpdateCertificate", "Updated", key.Name, r.cluster.Patch(ctx, next, patch))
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
