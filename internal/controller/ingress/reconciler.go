// Package ingress makes the Certificates that a frontend asks for with cert-manager's
// annotations. A frontend is an Ingress, a Gateway or a ListenerSet.
package ingress

import (
	"context"
	"errors"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
)

// holderField indexes Certificates by the UIDs of their holders.
const holderField = "frontend"

type reconciler struct {
	cluster       *kube.Cluster
	mode          kube.Mode
	defaultIssuer cmmeta.IssuerReference
}

type pass = kube.Pass[kube.NoMemory]

// New returns the controller, which acts only while certlet is standalone.
// defaultIssuer supplies what a frontend leaves out.
func New(c *kube.Cluster, mode kube.Mode, defaultIssuer cmmeta.IssuerReference) kube.Loop {
	r := &reconciler{cluster: c, mode: mode, defaultIssuer: defaultIssuer}
	c.Index(&cmapi.Certificate{}, holderField, func(crt client.Object) (uids []string) {
		for _, holder := range holders(crt) {
			uids = append(uids, string(holder.UID))
		}
		return uids
	})
	return kube.Controller[kube.NoMemory]{
		Name:    "ingress",
		Workers: 2,
		Feeds: append(r.feeds(ingressKind, &networkingv1.Ingress{}, &networkingv1.IngressList{}),
			kube.Watch(c, &cmapi.Certificate{}, func(crt *cmapi.Certificate, q kube.Queue) {
				for _, holder := range holders(crt) {
					q.Add(kube.Key{Kind: holder.Kind, ObjectKey: client.ObjectKey{Namespace: crt.Namespace, Name: holder.Name}})
				}
			}),
		),
		Reads: []client.Object{&cmapi.Certificate{}},
		// Each has a part of its own, since a Gateway API before 1.5 has no ListenerSet.
		Optional: []kube.Optional{{
			CRD:   kube.GatewayCRD,
			Feeds: r.feeds(gatewayKind, &gatewayv1.Gateway{}, &gatewayv1.GatewayList{}),
		}, {
			CRD:   kube.ListenerSetCRD,
			Feeds: r.feeds(listenerSetKind, &gatewayv1.ListenerSet{}, &gatewayv1.ListenerSetList{}),
			Reads: []client.Object{&gatewayv1.Gateway{}, &corev1.Namespace{}},
		}},
		Reconcile: r.reconcile,
	}.Loop(c)
}

// feeds queues the frontends of one kind.
func (r *reconciler) feeds(kind string, empty client.Object, list client.ObjectList) []kube.Feed {
	return []kube.Feed{
		kube.Watch(r.cluster, empty, func(obj client.Object, q kube.Queue) {
			// The cache keeps only the annotations that certlet may know. A ListenerSet may ask with none.
			if len(obj.GetAnnotations()) > 0 || kind == listenerSetKind {
				q.Add(kube.Key{Kind: kind, ObjectKey: client.ObjectKeyFromObject(obj)})
			}
		}),
		kube.OnModeChange(r.cluster, r.mode, func(ctx context.Context) ([]kube.Key, error) {
			keys, err := r.cluster.Keys(list)(ctx)
			for i := range keys {
				keys[i].Kind = kind
			}
			return keys, err
		}),
	}
}

func (r *reconciler) reconcile(ctx context.Context, pass *pass) error {
	if !r.mode.Standalone() {
		return nil
	}
	f, found, err := r.load(ctx, pass.Key.Kind, func(obj client.Object) (bool, error) { return pass.Load(ctx, obj) })
	if !found || f.object.GetDeletionTimestamp() != nil {
		return err
	}

	p := decide(f, r.defaultIssuer)
	pass.Warn(f.object, p.problems...)
	var failures []error
	for _, wanted := range p.wanted {
		switch err := r.ensure(ctx, pass, f, wanted); {
		case kube.IsRace(err) || apierrors.IsNotFound(err):
			pass.WakeAt(pass.Now.Add(time.Second)) // the other Certificates go on
		case err != nil:
			pass.Warn(f.object, problem.New("CertificateRefused", "Certificate %q cannot be written: %v", wanted.Name, err))
			failures = append(failures, err)
		}
	}
	return errors.Join(append(failures, r.prune(ctx, f))...)
}

// ensure creates or updates one Certificate.
func (r *reconciler) ensure(ctx context.Context, pass *pass, f frontend, wanted *cmapi.Certificate) error {
	current := new(cmapi.Certificate)
	if err := r.cluster.Get(ctx, client.ObjectKeyFromObject(wanted), current); client.IgnoreNotFound(err) != nil {
		return err
	}
	mayWrite := func() bool {
		return pass.MayRepair(kube.AsAskedBy(f.object, wanted.Name), f.object, func() *problem.Problem {
			return problem.New("Contested",
				"Another writer keeps changing or deleting Certificate %q, so certlet repairs it only every %s; make the change on the %s",
				wanted.Name, kube.RepairInterval, f.owner.Kind)
		})
	}
	if current.UID == "" {
		if !mayWrite() {
			return nil
		}
		return r.announce(f, "CreateCertificate", "Created", wanted.Name, r.cluster.Create(ctx, wanted))
	}
	next, notOwned := claim(f, current, wanted)
	pass.Warn(f.object, notOwned)
	if current.DeletionTimestamp != nil || equality.Semantic.DeepEqual(current, next) || !mayWrite() {
		return nil
	}
	return r.update(ctx, f, current, next)
}

func (r *reconciler) update(ctx context.Context, f frontend, current, next *cmapi.Certificate) error {
	patch := client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{})
	return r.announce(f, "UpdateCertificate", "Updated", current.Name, r.cluster.Patch(ctx, next, patch))
}

// prune lets go of the Certificates that the frontend no longer asks for.
func (r *reconciler) prune(ctx context.Context, f frontend) error {
	var held cmapi.CertificateList
	if err := r.cluster.List(ctx, &held, client.InNamespace(f.object.GetNamespace()), client.MatchingFields{holderField: string(f.owner.UID)}); err != nil {
		return err
	}
	for _, crt := range held.Items {
		var err error
		switch partingFrom(f, &crt) {
		case stay:
		case leave:
			err = r.update(ctx, f, &crt, without(&crt, f))
		case discard:
			// The version is a condition too, since an heir may have just been added.
			unchanged := client.Preconditions{UID: &crt.UID, ResourceVersion: &crt.ResourceVersion}
			err = r.announce(f, "DeleteCertificate", "Deleted", crt.Name, r.cluster.Delete(ctx, &crt, unchanged))
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// announce records a write unless it failed, and passes its error on.
func (r *reconciler) announce(f frontend, reason, verb, name string, err error) error {
	if err == nil {
		r.cluster.Events.Normal(f.object, reason, fmt.Sprintf("%s Certificate %q", verb, name))
	}
	return err
}
