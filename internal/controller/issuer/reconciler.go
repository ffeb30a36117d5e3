// Package issuer keeps the Ready condition of cert-manager's Issuers and ClusterIssuers.
// The condition is for people to read: signing does not wait for it.
package issuer

import (
	"context"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/metrics"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/signer"
)

type reconciler struct {
	*signer.Resolver
	mode     kube.Mode
	expiries *metrics.Expiries
}

// New returns the controller, which acts only while certlet is standalone.
// It keeps expiries up to date.
func New(resolver *signer.Resolver, mode kube.Mode, expiries *metrics.Expiries) kube.Loop {
	r, c := &reconciler{Resolver: resolver, mode: mode, expiries: expiries}, resolver.Cluster
	return kube.Controller[kube.NoMemory]{
		Name:    "issuer",
		Workers: 2,
		Feeds: []kube.Feed{
			kube.Watch(c, &cmapi.Issuer{}, kube.Itself),
			kube.Watch(c, &cmapi.ClusterIssuer{}, kube.Itself),
			kube.OnModeChange(c, mode, c.Keys(&cmapi.IssuerList{})),
			kube.OnModeChange(c, mode, c.Keys(&cmapi.ClusterIssuerList{})),
		},
		Reads:     []client.Object{&corev1.Secret{}},
		Reconcile: r.reconcile,
	}.Loop(c)
}

func (r *reconciler) reconcile(ctx context.Context, pass *kube.Pass[kube.NoMemory]) error {
	key := pass.Key.ObjectKey
	issuer := signer.NewIssuer(key)
	found, err := pass.Load(ctx, issuer)
	if err != nil {
		return err
	}
	if !found || !r.mode.Standalone() {
		r.expiries.Set(key, time.Time{})
		return nil
	}

	s, err := r.ForIssuer(ctx, issuer, pass.Now)
	fault := problem.From(err)
	switch {
	case fault != nil:
		pass.WakeAt(pass.Now.Add(signer.Recheck))
	case err != nil:
		return err
	case s.CA != nil:
		pass.WakeAt(s.CA.Until)
		pass.Warn(issuer, s.Unread)
	}
	r.expiries.Set(key, r.CAEnd(ctx, issuer))

	status := issuer.GetStatus()
	conditions := withReady(issuer, fault, pass.Now)
	if equality.Semantic.DeepEqual(conditions, status.Conditions) {
		return nil
	}
	wasReady := slices.ContainsFunc(status.Conditions, func(c cmapi.IssuerCondition) bool { return c.Status == cmmeta.ConditionTrue })
	status.Conditions = conditions
	if err := r.Cluster.Status().Update(ctx, issuer); err != nil {
		return client.IgnoreNotFound(err)
	}
	// A new Issuer gets no Warning: a CA Secret that is applied with it is missing for a moment.
	if fault != nil && wasReady {
		r.Cluster.Events.Warn(issuer, fault)
	}
	return nil
}

// withReady returns the issuer's conditions with Ready as cert-manager sets it.
func withReady(issuer cmapi.GenericIssuer, fault *problem.Problem, now time.Time) []cmapi.IssuerCondition {
	ready := cmapi.IssuerCondition{
		Type: cmapi.IssuerConditionReady, Status: cmmeta.ConditionTrue, Reason: "IsReady",
		ObservedGeneration: issuer.GetGeneration(), LastTransitionTime: &metav1.Time{Time: now},
	}
	if fault != nil {
		ready.Status, ready.Reason, ready.Message = cmmeta.ConditionFalse, fault.Reason, fault.Message
	} else if issuer.GetSpec().CA != nil {
		ready.Reason, ready.Message = "KeyPairVerified", "Signing CA verified"
	}
	conditions := slices.Clone(issuer.GetStatus().Conditions)
	i := slices.IndexFunc(conditions, func(c cmapi.IssuerCondition) bool { return c.Type == ready.Type })
	if i < 0 {
		return append(conditions, ready)
	}
	if conditions[i].Status == ready.Status {
		ready.LastTransitionTime = conditions[i].LastTransitionTime
	}
	conditions[i] = ready
	return conditions
}
