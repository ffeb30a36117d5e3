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
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
)

// ProblemRecheck is how often a CA that cannot sign is looked at again, in
// case it is only not valid yet.
const ProblemRecheck = time.Minute

// reconciler keeps the Ready condition of Issuers and ClusterIssuers. It is for
// people to read: signing does not wait for it.
type reconciler struct {
	*Resolver
	mode    kube.Mode
	tracker kube.Tracker[client.ObjectKey]
	writes  kube.Writes[client.ObjectKey]
}

// Setup registers the controller, which acts only while certlet is standalone.
func Setup(mgr manager.Manager, resolver *Resolver, mode kube.Mode) error {
	r, c := &reconciler{Resolver: resolver, mode: mode}, resolver.Cluster
	return kube.Controller[client.ObjectKey]{
		Name:      "issuer",
		Workers:   2,
		Reconcile: r.reconcile,
		Sources: append(r.tracker.Sources(c, &corev1.Secret{}),
			kube.Watch(c, &cmapi.Issuer{}, kube.Itself),
			kube.Watch(c, &cmapi.ClusterIssuer{}, kube.Itself),
			kube.OnModeChange(c, mode, c.Keys(&cmapi.IssuerList{})),
			kube.OnModeChange(c, mode, c.Keys(&cmapi.ClusterIssuerList{}))),
	}.Register(mgr, c)
}

func (r *reconciler) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	issuer := newIssuer(key)
	if err := r.Cluster.Get(ctx, key, issuer); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if r.writes.Stale(key, issuer.GetResourceVersion()) {
		return reconcile.Result{}, nil
	}
	if issuer.GetUID() == "" || !r.mode.Standalone() {
		r.tracker.Forget(key)
		r.expiries.set(key, time.Time{})
		return reconcile.Result{}, nil
	}

	now := time.Now()
	signer, err := r.signerOf(r.tracker.Begin(ctx, key), issuer, now)
	fault := problem.From(err)
	if err != nil && fault == nil {
		return reconcile.Result{}, err
	}
	r.expiries.set(key, r.expiryOf(ctx, issuer))
	if conditions := withReady(issuer, fault, now); !equality.Semantic.DeepEqual(conditions, issuer.GetStatus().Conditions) {
		// A CA Secret that is applied with its Issuer is missing for a moment.
		wasReady := slices.ContainsFunc(issuer.GetStatus().Conditions, func(c cmapi.IssuerCondition) bool { return c.Status == cmmeta.ConditionTrue })
		issuer.GetStatus().Conditions = conditions
		if err := r.Cluster.Status().Update(ctx, issuer); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		r.writes.Wrote(key, issuer.GetResourceVersion())
		if fault != nil && wasReady {
			r.Cluster.Events.Warn(issuer, fault)
		}
	}
	switch {
	case fault != nil:
		return reconcile.Result{RequeueAfter: ProblemRecheck}, nil
	case signer.IssuingCA != nil:
		return kube.WakeAt(signer.IssuingCA.Chain.End(), now), nil
	default:
		return reconcile.Result{}, nil
	}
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
