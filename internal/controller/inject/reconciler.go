// Package inject keeps the CA bundles of webhook configurations, CRDs,
// APIServices and ConfigMaps in step with the Secrets that they follow.
package inject

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/target"
)

var kinds = append([]target.Kind{target.ConfigMap}, target.Callers...)

// Options are the injector's dependencies and settings.
type Options struct {
	Cluster     *kube.Cluster
	Targets     *target.Store
	Authorities *authority.Store
	Mode        kube.Mode
	// APIServerCA is the PEM for cert-manager.io/inject-apiserver-ca.
	APIServerCA []byte
	// OpenShift turns on OpenShift's spellings of the annotations.
	OpenShift bool
}

type reconciler struct {
	Options
	register *Register
	tracker  kube.Tracker[target.Key]
	damper   kube.Damper[target.Key]
	warnings kube.Warnings[target.Key]
	wordings kube.Wordings[target.Key]
}

// Setup registers the injector, and returns its record of the targets.
func Setup(mgr manager.Manager, options Options) (*Register, error) {
	r, c := &reconciler{Options: options, register: newRegister(options.Targets, options.Mode)}, options.Cluster
	changed := func(key target.Key, q kube.Queue[target.Key]) { q.Add(key) }
	all := func(ctx context.Context) ([]target.Key, error) { return r.Targets.Keys(ctx, kinds) }
	return r.register, kube.Controller[target.Key]{
		Name:      "inject",
		Workers:   4,
		Reconcile: r.reconcile,
		Sources: append(slices.Concat(
			target.Sources(r.Targets, kinds, changed),
			r.tracker.Sources(c, &corev1.Secret{}, &cmapi.Certificate{}, kube.Metadata(&corev1.Service{}),
				&certletv1.CertletIssuer{}, &certletv1.CertletClusterIssuer{})),
			kube.OnModeChange(c, r.Mode, all)),
	}.Register(mgr, c)
}

func (r *reconciler) reconcile(ctx context.Context, key target.Key) (reconcile.Result, error) {
	now := time.Now()
	t, err := r.Targets.Get(ctx, key)
	if err != nil {
		return reconcile.Result{}, err
	}
	if t == nil {
		r.tracker.Forget(key)
		r.register.forget(key)
		r.warnings.Report(r.Cluster.Events, key, nil, nil, now)
		return reconcile.Result{}, nil
	}

	desired, problems, err := r.read(r.tracker.Begin(ctx, key), t)
	if err != nil {
		return reconcile.Result{}, err
	}
	p := decide(t, desired, now)
	repair := r.register.record(t, p)
	var wake time.Time
	if wantsCainjector(t) && !r.Mode.Injecting() {
		problems = r.deferToCainjector(t, p)
	} else if wake, err = r.write(ctx, t, p, repair, now); err != nil {
		if kube.IsRace(err) || apierrors.IsNotFound(err) {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		problems = append(problems, r.wordings.Steady(key, problem.New("InjectionFailed", "The API server refuses the CA bundle: %v", err), now))
	}
	return kube.WakeAt(schedule.Earliest(wake, p.expiry, r.warnings.Report(r.Cluster.Events, key, t.Meta, problems, now)), now), err
}

// read gathers each entry's desiredBundle. An entry with a problem holds up no other.
func (r *reconciler) read(ctx context.Context, t *target.Target) ([]desiredBundle, []*problem.Problem, error) {
	cainjector, certlet := wantsCainjector(t), r.wantsCertlet(t)
	desired := make([]desiredBundle, len(t.Entries))
	if t.Insecure && (cainjector || certlet) {
		return desired, []*problem.Problem{problem.New("InsecureSkipTLSVerify",
			"spec.insecureSkipTLSVerify is true, and the API server allows no caBundle beside it; remove it")}, nil
	}
	var faults []error
	for i, entry := range t.Entries {
		if cainjector {
			faults = append(faults, r.fromCainjectorAnnotations(ctx, t, &desired[i]))
		}
		if certlet {
			faults = append(faults, r.fromCertletAnnotations(ctx, t, entry, &desired[i]))
		}
	}
	var problems []*problem.Problem
	for _, err := range faults {
		if fault := problem.From(err); fault != nil {
			problems = append(problems, fault)
		} else if err != nil && !errors.Is(err, errNotOurs) {
			return nil, nil, err
		}
	}
	return desired, problems, nil
}

// write returns when to try again if it holds the write back.
func (r *reconciler) write(ctx context.Context, t *target.Target, p plan, repair bool, now time.Time) (time.Time, error) {
	if !wantsCainjector(t) && !r.wantsCertlet(t) {
		return time.Time{}, nil
	}
	patch, err := t.Patch(p.bundles())
	if err != nil || patch == nil {
		return time.Time{}, err
	}
	if repair {
		if delay := r.damper.Delay(t.Key, now); delay > 0 {
			if r.damper.Newsworthy(t.Key, now) {
				r.Cluster.Events.Warn(t.Meta, problem.New("Contested",
					"Another writer (%s) keeps overwriting the CA bundle, so certlet repairs it only every %s; take the caBundle out of that tool's manifests",
					cmp.Or(kube.LastWriter(t.Meta, kube.FieldManager), "unknown"), kube.RepairInterval))
			}
			return now.Add(delay), nil
		}
	}
	patched, err := r.Targets.Patch(ctx, t.Key, patch)
	if err != nil {
		return time.Time{}, err
	}
	r.register.record(patched, p.applied())
	log.FromContext(ctx).Info("injected", "repair", repair)
	rotation.Report{Events: r.Cluster.Events, Object: t.Meta}.Dropped(p.dropped)
	return time.Time{}, nil
}

// deferToCainjector lists what is worth saying of a target that is cainjector's.
func (r *reconciler) deferToCainjector(t *target.Target, p plan) []*problem.Problem {
	var problems []*problem.Problem
	if r.wantsCertlet(t) {
		problems = append(problems, problem.New("TwoInjectors",
			"It has cert-manager's inject annotation as well as certlet's, so certlet leaves it to cainjector; remove one of them"))
	}
	if p.distrusted != "" {
		problems = append(problems, problem.New("DistrustedRoot",
			"Its caBundle still holds distrusted root %s, which cainjector never removes; set the caBundle to the Secret's ca.crt, or let certlet inject", p.distrusted))
	}
	return problems
}
