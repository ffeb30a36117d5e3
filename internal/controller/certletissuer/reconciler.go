// Package certletissuer is the controller of CertletIssuers and CertletClusterIssuers.
// It creates and rotates their CAs, and keeps their status. It replaces issuer-lib's
// issuer controller, which has no timer and writes on every pass.
package certletissuer

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/trust"
)

// Options are the controller's dependencies and settings.
type Options struct {
	Cluster     *kube.Cluster
	Authorities *authority.Store
	Resolver    *signer.Resolver
	Surveyor    *trust.Surveyor
	TrustSettle time.Duration
	// PodIdentities lists those that have a pod certificate from a signer which has yet to end.
	PodIdentities func(ctx context.Context, signerName string) ([]podcert.Identity, error)
}

type reconciler struct{ Options }

type pass = kube.Pass[memory]

// New returns the controller, which acts in both modes.
func New(options Options) kube.Loop {
	r, c := &reconciler{options}, options.Cluster
	return kube.Controller[memory]{
		Name:    "authority",
		Workers: 4,
		Feeds: []kube.Feed{
			kube.Watch(c, &certletv1.CertletIssuer{}, kube.Itself),
			kube.Watch(c, &certletv1.CertletClusterIssuer{}, kube.Itself),
			kube.Watch(c, kube.Metadata(&corev1.Secret{}), func(secret *metav1.PartialObjectMetadata, q kube.Queue) {
				if issuer, ok := r.Authorities.IssuerOf(secret); ok {
					q.Add(kube.NewKey(issuer.Namespace, issuer.Name)) // even if the issuer is gone
				}
			}),
		},
		Reads:     []client.Object{&corev1.Secret{}},
		Reconcile: r.reconcile,
	}.Loop(c)
}

// outcome is the state of a CA after a pass, from which the issuer's status is built.
type outcome struct {
	// state is what the CA Secret holds now. It is empty if that is not known.
	state authority.State
	// shown is what the status is to show of the rotation.
	shown progress.Status
	// overdue is a Switch that this pass takes out of the status with leaves left, or nil.
	overdue *rotation.Wait
	// unusable says why the CA in spec.ca is not taken up, or is nil.
	unusable *problem.Problem
	// secretNamespace is that of the CA Secret.
	secretNamespace string
}

func (o outcome) canSign(now time.Time) bool {
	return o.state.Signing.Chain != nil && o.state.Signing.Chain.CheckDates(now) == nil
}

func (r *reconciler) reconcile(ctx context.Context, pass *pass) error {
	issuer := authority.NewIssuer(pass.Key.ObjectKey)
	if found, err := pass.Load(ctx, issuer); err != nil {
		return err
	} else if !found || issuer.GetDeletionTimestamp() != nil {
		return r.withoutIssuer(ctx, pass, issuer)
	}

	o, err := r.updateCA(ctx, pass, issuer)
	o.secretNamespace = r.Authorities.SecretKey(issuer).Namespace
	notReady := problem.From(err)
	switch {
	case kube.IsRace(err):
		return err
	case notReady != nil:
		err = nil
	case err != nil:
		failure := pass.StableMessage(problem.New("CASecretFailed", "CA Secret %s cannot be read or written: %v", r.Authorities.SecretKey(issuer), err))
		if o.canSign(pass.Now) {
			pass.Warn(issuer, failure) // the stored CA still signs, so the issuer stays Ready
		} else {
			notReady = failure
		}
	}

	before, after := *issuer.GetStatus(), statusOf(issuer, o, notReady, pass.Now)
	if equality.Semantic.DeepEqual(before, after) {
		return err
	}
	*issuer.GetStatus() = after
	if err := r.Cluster.Status().Update(ctx, issuer); err != nil {
		return client.IgnoreNotFound(err)
	}
	if notReady != nil {
		r.Cluster.Events.Warn(issuer, notReady)
	}
	if o.overdue != nil {
		r.report(ctx, issuer).MissedDeadlines(*o.overdue)
	}
	return err
}

// updateCA takes the CA one step further, and stores it. A Secret that cannot be
// read is never overwritten: it may hold the only copy of a key.
func (r *reconciler) updateCA(ctx context.Context, pass *pass, issuer authority.Issuer) (outcome, error) {
	now, m := pass.Now, pass.Recall(issuer.GetUID())
	secret, stored, err := r.Authorities.Read(ctx, issuer)
	if err != nil {
		return outcome{}, err
	}
	// A pass that fails leaves the rotation where it was, and must not show it as over.
	unchanged := outcome{state: stored, shown: progress.OfConditions(issuer.GetStatus().Conditions)}
	supply, err := r.readSupply(ctx, pass, m, issuer, stored)
	if err != nil {
		return unchanged, err
	}
	unchanged.unusable = supply.Fault
	state := stored
	var earlier pki.Certificates
	if secret == nil {
		if state, earlier, err = r.newCA(ctx, pass, issuer, supply); err != nil {
			return outcome{}, err
		}
	}
	orphans, err := r.findOrphans(ctx, m, issuer, state, now)
	if err != nil {
		return unchanged, err
	}
	state = state.WithOrphans(issuer, orphans, now).WithRequests(issuer, now).Heeding(supply.Told, now)
	if state, err = state.WithNext(issuer, supply, now); err != nil {
		return outcome{}, err
	}
	if state, err = state.WithCARequest(issuer); err != nil {
		return outcome{}, err
	}

	o, err := r.advance(ctx, pass, issuer, state, secret)
	if err != nil {
		return unchanged, err
	}
	o.unusable = supply.Fault
	if secret == nil {
		r.reportNewCA(ctx, issuer, o.state, earlier)
	}
	r.reportSupplied(ctx, issuer, stored, o.state)
	pass.Warn(issuer, supply.Fault, expiring(o.state.Signing, now), o.state.UnmetRequest(issuer))
	pass.Warn(issuer, rotation.DistrustAnnotationIn(issuer.GetAnnotations()).Fault(o.state.History().Distrusts(), o.state.Signing.Chain))
	pass.WakeAt(m.searched(o.state.Signing.Root(), now), o.state.NextRotation(), nextWarning(o.state.Signing, now))
	return o, r.tie(ctx, pass, issuer)
}

// advance takes the CA's rotation as far as it can go now, and stores the result over secret, which may be nil.
func (r *reconciler) advance(ctx context.Context, pass *pass, issuer authority.Issuer, state authority.State, secret *corev1.Secret) (outcome, error) {
	now, reporter := pass.Now, &pass.Recall(issuer.GetUID()).reporter
	previous := progress.OfConditions(issuer.GetStatus().Conditions)
	current := state.Rotation(issuer, r.TrustSettle, now)
	current.WasRotating = previous.Waiting != nil
	result := r.Surveyor.Advance(ctx, trust.OfCA(r.Authorities.SecretKey(issuer)), current, now)
	state = state.After(result, now)

	wrote, err := r.Authorities.Write(ctx, issuer, state, secret)
	if err != nil {
		return outcome{}, err
	}
	if wrote {
		r.report(ctx, issuer).Steps(result, string(state.RotationCause(issuer, now)))
		reporter.Stored(result, now)
	}
	o := outcome{state: state}
	// An overdue Switch changes nothing in the CA Secret, and is in every later Result. It
	// is reported only by the pass that takes Rotating=Switch out of the status.
	if result.OverdueSwitch != nil && previous.Waiting != nil && previous.Waiting.Step == rotation.Switch {
		o.overdue = result.OverdueSwitch
		reporter.Ended(*o.overdue, now)
	}
	shown, wake := reporter.Status(issuer.GetNamespace(), previous, result.Waiting, now)
	o.shown = shown
	r.report(ctx, issuer).Waiting(result.Waiting)
	pass.Warn(issuer, result.Waiting.Fault(issuer.GetNamespace(), now))
	pass.WakeAt(result.Wake, wake)
	return o, nil
}

func (r *reconciler) report(ctx context.Context, issuer authority.Issuer) rotation.Report {
	return rotation.Report{Events: r.Cluster.Events, Log: log.FromContext(ctx).WithValues("issuer", authority.Describe(issuer)), Object: issuer}
}
